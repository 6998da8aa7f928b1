package security

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
)

const teamSecret = "only-for-the-team"

// teamStack has a secret in a resource, and an output.
const teamStack = `
-- main.tf --
variable "size" { default = 1 }
resource "terraform_data" "db" { input = "` + teamSecret + `-${var.size}" }
output "address" { value = "db.example" }
`

// as gives a project's folder to a user, on a stack.
func (f *fleet) as(user string, p *harness.Project) *harness.Project {
	other := *p
	other.Env = slices.Concat(p.Env, f.keys.Settings(wire.Client, user))
	return &other
}

// stack is a folder of ann's for the stack of that name.
func (f *fleet) stack(name, files string) *harness.Project {
	p := f.project(files)
	p.Write("flotilla.hcl", `stack = "`+name+`"`)
	return p
}

// accessFile writes one, and returns its path and its variable.
func (f *fleet) accessFile(content string) (path, variable string) {
	path = filepath.Join(f.TempDir(), "access.hcl")
	check(f, os.WriteFile(path, []byte(content), 0o644))
	return path, "FLOTILLA_ACCESS_FILE=" + path
}

// upkeep runs the coordinator's command to its end.
func (f *fleet) upkeep(args ...string) harness.Result {
	return harness.Start(f, f.TempDir(), f.environ(wire.Coordinator), harness.Binary(f, harness.Coordinator), args...).Wait()
}

func (f *fleet) trail(export harness.Result) (entries []journal.Audit) {
	f.Helper()
	for line := range strings.Lines(export.OK().Omits(teamSecret).Stdout) {
		var entry journal.Audit
		check(f, json.Unmarshal([]byte(line), &entry))
		entries = append(entries, entry)
	}
	return entries
}

func (f *fleet) audited(entries []journal.Audit, user string, action journal.AuditAction) {
	f.Helper()
	if !slices.ContainsFunc(entries, func(e journal.Audit) bool { return e.User == user && e.Action == action && !e.Time.IsZero() }) {
		f.Errorf("the trail lacks %s by %q: %v", action, user, entries)
	}
}

func runsOf(p *harness.Project) (runs []journal.Run) {
	p.Flotilla("runs", "-json").OK().JSON(&runs)
	return runs
}

func lastRun(p *harness.Project) journal.Run {
	runs := runsOf(p)
	return runs[len(runs)-1]
}
