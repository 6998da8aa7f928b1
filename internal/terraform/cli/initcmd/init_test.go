package initcmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
)

// absentFleet stands for a fleet that is named, if true, and cannot be reached.
type absentFleet bool

func (absentFleet) AddFlags(*flag.FlagSet, func(string) string) {}

func (f absentFleet) Fleet() bool { return bool(f) }

func (absentFleet) Open(context.Context, *command.Env) (engine.Client, error) {
	return nil, errors.New("no fleet answers")
}

type shell struct {
	*testing.T
	dir   string
	env   []string
	fleet absentFleet
}

// newRegistry holds the providers acme/widget and acme/old, and the module acme/net/widget.
func newRegistry(t *testing.T) *registrytest.Server {
	server := registrytest.Start(t)
	usual := http.DefaultTransport
	http.DefaultTransport = server.Client().Transport
	t.Cleanup(func() { http.DefaultTransport = usual })
	server.AddProvider("acme/widget", "1.0.0")
	server.AddProvider("acme/widget", "2.0.0")
	server.AddProvider("acme/old", "0.1.0")
	server.Put("/files/net.zip", registrytest.Zip(t, map[string]string{
		"main.tf":     `module "sub" { source = "./sub" }`,
		"sub/main.tf": "terraform {\n required_providers {\n widget = { source = \"acme/widget\", version = \"<2, ~>1\" }\n }\n}",
	}))
	server.AddModule("acme/net/widget", "1.0.0", "/files/net.zip")
	return server
}

func newShell(t *testing.T, server *registrytest.Server, files map[string]string) *shell {
	home := t.TempDir()
	s := &shell{T: t, dir: t.TempDir(), env: []string{"HOME=" + home, "XDG_DATA_DIRS=" + home, "SSL_CERT_FILE=" + server.CertFile()}}
	registrytest.WriteFiles(t, home, map[string]string{".tofurc": server.HostBlock(cliconfig.OpenTofuRegistry)})
	s.write(files)
	return s
}

func (s *shell) write(files map[string]string) { registrytest.WriteFiles(s, s.dir, files) }

func (s *shell) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(content)
}

// run checks a command's exit code, and that its output holds want.
func (s *shell) run(line string, code int, want string) string {
	s.Helper()
	var out bytes.Buffer
	env := &command.Env{Dir: s.dir, StartDir: s.dir, Environ: s.env, Connector: s.fleet}
	env.UI = terminal.New(strings.NewReader(""), &out, &out, env.Getenv)
	c, args := command.Find(Commands(nil), strings.Fields(line))
	if got := c.Execute(s.Context(), env, args); got != code || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
		s.Fatalf("%s exits %d, want %d and %q:\n%s", line, got, code, want, &out)
	}
	return out.String()
}

func stateOf(provider string) string {
	return fmt.Sprintf(`{"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "l", "resources": [{"mode": "managed",
		"type": "old_thing", "name": "a", "provider": "provider[\"%s\"]", "instances": [{"attributes": {"id": "a"}}]}]}`, provider)
}

const callsNet = `
variable "name" { default = "net" }
module "net" { source = "acme/${var.name}/widget" }
`

func TestInitFollowsModulesAndTheState(t *testing.T) {
	s := newShell(t, newRegistry(t), map[string]string{"main.tf": callsNet, "terraform.tfstate": stateOf("registry.terraform.io/acme/old")})
	s.run("init -get=false", 1, "Module not installed")
	s.run("init -var name=other", 1, "main.tf line 3")
	s.run("get", 0, "- net.sub in .terraform/modules/net/sub")
	s.run("init -lockfile=readonly", 1, "read-only")
	s.run("init -input=false", 0, "Installed acme/widget v1.0.0 (signed")
	if lock := s.read(".terraform.lock.hcl"); !strings.Contains(lock, `"registry.opentofu.org/acme/old"`) {
		t.Errorf("the state's provider is not locked:\n%s", lock)
	}
	s.run("init -lockfile=readonly -get=false", 0, "Using previously-installed acme/widget")
	s.run("init -backend=false", 0, "has made some changes")
	if lock := s.read(".terraform.lock.hcl"); strings.Contains(lock, "acme/old") {
		t.Errorf("a provider that nothing needs is still locked:\n%s", lock)
	}
}

func TestJSON(t *testing.T) {
	s := newShell(t, newRegistry(t), map[string]string{"main.tf": callsNet})
	out := s.run("init -json -var name=other", 1, `"severity":"error"`) + s.run("init -json", 0, "successfully initialized")
	for line := range strings.Lines(out) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestAnEmptyFolderAndFromModule(t *testing.T) {
	s := newShell(t, newRegistry(t), nil)
	s.run("init", 0, "empty directory")
	s.run("init -from-module=acme/net/widget", 0, "Installed acme/widget")
	s.run("init -from-module=acme/net/widget", 1, "non-empty")
}

func TestPluginDirReplacesTheRegistry(t *testing.T) {
	server := newRegistry(t)
	s := newShell(t, server, map[string]string{"main.tf": callsNet})
	s.run("init -plugin-dir=plugins", 1, "not found in any of these places")
	if server.Hits("acme/widget/versions") > 0 {
		t.Error("the registry was asked")
	}
}

func TestAFleetThatIsDownOnlyWarns(t *testing.T) {
	s := newShell(t, newRegistry(t), map[string]string{"main.tf": callsNet, "flotilla.hcl": `stack = "a"`})
	s.fleet = true
	s.run("init", 0, "no fleet answers")
}

func backend(block string) map[string]string {
	return map[string]string{"backend.tf": "terraform {\n backend " + block + "\n}"}
}

func TestAMovedBackendNeverLeavesItsStateUnnoticed(t *testing.T) {
	state := stateOf("registry.opentofu.org/acme/old")
	s := newShell(t, newRegistry(t), map[string]string{"terraform.tfstate": state, "taken.tfstate": "{}", "settings": `path = "b/state"`})
	s.write(backend(`"local" {}`))
	s.run("init", 0, "Installed acme/old")
	s.run("init -backend-config=colour=red", 1, `no argument "colour"`)
	s.run("init -backend-config=settings", 1, "-migrate-state")
	s.run("init -backend-config=path=taken.tfstate -migrate-state", 1, "-force-copy")
	s.run("init -backend-config=settings -migrate-state", 0, "successfully")
	s.run("init", 0, "previously-installed acme/old")
	if s.read("b/state") != state || s.read("taken.tfstate") != "{}" || !strings.Contains(s.read(".terraform/terraform.tfstate"), "b/state") {
		t.Error("the state was not copied to b/state alone, or the setting was forgotten")
	}
	s.write(backend(`"s3" {}`))
	s.run("init", 1, "Backend configuration changed")
	s.write(backend(`"consul" {}`))
	s.run("init", 1, `no backend "consul"`)
}
