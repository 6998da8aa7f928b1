//go:build realtools && unix

package backends

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// stack keeps an apply at work, and so its lock, for as long as the file in var.gate exists.
const stack = `
variable "size" {}
variable "gate" { default = "" }

resource "terraform_data" "thing" {
  count = var.size
  input = "${terraform.workspace} ${count.index}"
}

resource "terraform_data" "gate" {
  count = var.gate == "" ? 0 : 1
  provisioner "local-exec" {
    command = "touch '${var.gate}.reached'; while [ -e '${var.gate}' ]; do sleep 0.2; done"
  }
}

output "size" { value = "size ${length(terraform_data.thing)}" }
`

// tool is OpenTofu or Flotilla in a folder.
type tool struct {
	*harness.Project
	t       *testing.T
	program string
}

func (u tool) start(args ...string) *harness.Process {
	return harness.Start(u.t, u.Dir, u.Env, u.program, args...)
}

func (u tool) run(args ...string) harness.Result {
	u.t.Helper()
	return u.start(args...).Wait()
}

func size(n int) string { return fmt.Sprint("-var=size=", n) }

func (u tool) apply(n int) harness.Result {
	u.t.Helper()
	return u.run("apply", "-no-color", "-auto-approve", size(n))
}

func (u tool) plan(n int) harness.Result {
	u.t.Helper()
	return u.run("plan", "-no-color", "-detailed-exitcode", size(n))
}

// team has a folder for each tool, which the other tool has initialized.
type team struct {
	*servers.Server
	t              *testing.T
	tofu, flotilla tool
}

func newTeam(t *testing.T, s *servers.Server, env ...string) team {
	folder := func() *harness.Project { return harness.NewProject(t, s.Block()+stack, append(env, s.Env...)...) }
	m := team{s, t, tool{folder(), t, harness.Tofu(t)}, tool{folder(), t, harness.Binary(t, harness.Flotilla)}}
	m.flotilla.Tofu("init", "-input=false").OK()
	m.tofu.Flotilla("init", "-input=false").OK()
	if diff := cmp.Diff(initRecord(t, m.flotilla.Project), initRecord(t, m.tofu.Project)); diff != "" {
		t.Errorf("the record of init differs (-OpenTofu +Flotilla):\n%s", diff)
	}
	return m
}

func initRecord(t *testing.T, p *harness.Project) any {
	var record struct{ Backend any }
	check(t, json.Unmarshal([]byte(p.Read(".terraform/terraform.tfstate")), &record))
	return record.Backend
}

func TestTurnsWithOpenTofu(t *testing.T) {
	t.Parallel()
	moto := servers.Moto(t)
	both := withTable(moto).With("encrypt", true).With("max_retries", 3).With("state_tags", object{"team": "a"})
	for _, c := range []struct {
		name    string
		start   func(testing.TB) *servers.Server
		onFleet bool
	}{
		{"s3 file", at(moto, "file"), false},
		{"s3 table", at(onlyTable(moto), "table"), false},
		{"s3 both", at(both, "both"), false},
		{"s3 file on a fleet", at(moto, "fleet-file"), true},
		{"s3 table on a fleet", at(onlyTable(moto), "fleet-table"), true},
		{"gcs", servers.GCS, false},
		{"azurerm", servers.Azurite, false},
		{"http", servers.HTTP, false},
		{"pg", servers.Postgres, false},
		{"cloud", servers.Cloud, false},
		{"remote", servers.Remote, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var env []string
			if c.onFleet {
				env = append(env, harness.StartFleet(t, harness.FleetOptions{}).Env())
			}
			m := newTeam(t, c.start(t), env...)
			m.applies()
			if m.Type != "http" && m.Type != "cloud" && m.Type != "remote" {
				m.workspaces()
			}
			m.remoteState(env)
			m.locks(m.tofu, m.flotilla, 4)
			m.locks(m.flotilla, m.tofu, 5)
			m.encrypted(5)
		})
	}
	t.Run("key providers", func(t *testing.T) {
		t.Parallel()
		turnsOnKeyProviders(t, moto)
	})
}

func at(s *servers.Server, key string) func(testing.TB) *servers.Server {
	return func(testing.TB) *servers.Server { return s.With("key", key+".tfstate") }
}

func (m team) applies() {
	m.flotilla.apply(1).OK().Says("1 added")
	m.tofu.plan(1).OK()
	m.tofu.apply(2).OK().Says("1 added")
	m.flotilla.plan(2).OK()
	m.flotilla.apply(3).OK().Says("1 added")
	m.tofu.run("output", "size").OK().Says("size 3")
}

// workspaces has each tool use, and then delete, a workspace that the other has made.
func (m team) workspaces() {
	m.flotilla.run("workspace", "new", "blue").OK()
	m.tofu.run("workspace", "select", "blue").OK()
	m.tofu.apply(1).OK().Says("1 added")
	m.flotilla.plan(1).OK()
	m.tofu.run("workspace", "new", "green").OK()
	m.flotilla.run("workspace", "select", "default").OK()
	m.tofu.run("workspace", "delete", "-force", "blue").OK()
	m.flotilla.run("workspace", "list").OK().Says("* default green").Omits("blue")
	m.tofu.run("workspace", "select", "default").OK()
	m.flotilla.run("workspace", "delete", "green").OK()
	m.tofu.run("workspace", "list").OK().Omits("green", "flotilla")
}

func (m team) remoteState(env []string) {
	backend := m.Type
	if backend == "cloud" {
		backend = "remote"
	}
	reader := harness.NewProject(m.t, fmt.Sprintf(`
data "terraform_remote_state" "app" {
  backend = %q
  config  = %s
}
output "theirs" { value = data.terraform_remote_state.app.outputs.size }
`, backend, m.Config()), append(env, m.Env...)...)
	if len(env) > 0 {
		reader.Write("flotilla.hcl", `stack = "reader"`)
	}
	reader.Flotilla("plan", "-no-color").OK().Says(`"size 3"`)
}

var lockID = regexp.MustCompile(`lock ID: "(\S+)"|\bID: +(\S+)`)

// locks has one tool die with the lock, which the other first respects and then forces.
func (m team) locks(holder, other tool, next int) {
	holder.Write("gate", "")
	applying := holder.start("apply", "-auto-approve", size(next-1), "-var=gate="+holder.Path("gate"))
	harness.Eventually(m.t, "the apply to start", func() bool { return holder.Exists("gate.reached") || applying.Exited() })
	refused := other.apply(next).Exits(1).Says("Error acquiring the state lock")
	id := lockID.FindStringSubmatch(refused.Stderr)
	if id == nil {
		m.t.Fatalf("no lock is named by %s", refused)
	}
	force := func() { other.run("force-unlock", "-force", id[1]+id[2]).OK() }
	if m.Type == "pg" && other == m.flotilla {
		// The lock ends with its holder, and only Flotilla can end it before.
		force()
		wantHolder(m.t, m.State(m.t, "default"), "")
	}
	applying.Kill()
	check(m.t, os.Remove(holder.Path("gate")))
	if m.Type != "pg" {
		force()
	}
	other.run("apply", "-no-color", "-auto-approve", "-lock-timeout=1m", size(next)).OK().Says("1 added")
	if holder == m.flotilla && m.Type != "http" && m.Type != "cloud" && m.Type != "remote" {
		// Only its journal had the gate, so OpenTofu could not delete that.
		holder.plan(next).Exits(2).Says("0 to add, 0 to change, 1 to destroy", "1 pending create")
		holder.run("state", "resolve", "-all", "-retry").OK()
		holder.apply(next).OK().Says("1 destroyed")
		other.plan(next).OK()
	}
	holder.plan(next).OK()
}

// What -backend-config gives is in the record, but not in its hash.
func TestPartialBackendWithOpenTofu(t *testing.T) {
	t.Parallel()
	s := servers.S3(t)
	flags := []string{"init", "-input=false", "-backend-config=key=given.tfstate", "-backend-config=dynamodb_table=" + servers.Table}
	ours := harness.NewProject(t, s.With("key", nil).Block()+stack, s.Env...)
	theirs := harness.NewProject(t, s.With("key", nil).Block()+stack, s.Env...)
	ours.Flotilla(flags...).OK()
	theirs.Tofu(flags...).OK()
	if diff := cmp.Diff(initRecord(t, theirs), initRecord(t, ours)); diff != "" {
		t.Errorf("the record of init differs (-OpenTofu +Flotilla):\n%s", diff)
	}
}

func TestOpenTofuAfterDeathBeforeTheDigest(t *testing.T) {
	t.Parallel()
	s := quick(onlyTable(servers.S3(t)))
	m := newTeam(t, s)
	m.tofu.apply(1).OK()
	dying := s.State(t, "default")
	found := read(t, dying)
	died := cutOff(s, 2)
	_, err := dying.Write(t.Context(), append(found.Data, '\n'), found.Version)
	check(t, err)
	if !died() {
		t.Fatal("the digest was written")
	}
	m.tofu.plan(1).OK()
}
