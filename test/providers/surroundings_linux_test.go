package providers

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestAProvidersHelperOutlivesIt(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, at place) {
		p, _ := at.project(t, `
data "simsdk_command" "tunnel" { command = "sleep 600 >/dev/null 2>&1 & echo $! $PPID" }
locals { pids = split(" ", data.simsdk_command.tunnel.output) }
resource "terraform_data" "use" {
  provisioner "local-exec" {
    command = <<-END
      echo ${local.pids[0]} >pid
      while kill -0 ${local.pids[1]} 2>/dev/null; do sleep 0.02; done
      grep -q 'State:.[SR]' /proc/${local.pids[0]}/status
    END
  }
}`)
		p.Flotilla("apply", "-auto-approve").OK()
		tunnel := awaitPID(t, p.Path("pid"))
		if at.fleet != nil {
			awaitEnd(t, "a helper on a worker", tunnel)
			return
		}
		if !alive(tunnel) {
			t.Fatal("a helper on the user's machine ended with the run")
		}
		_ = syscall.Kill(tunnel, syscall.SIGKILL)
	})
}

// The inner engine must work, and so must any plugin that is started with what a
// provider's child inherits, as OpenTofu starts its own.
func TestAProviderCanRunAnotherEngine(t *testing.T) {
	t.Parallel()
	inner, _ := place{}.project(t, `resource "simsdk_thing" "a" { name = "a" }`)
	p, _ := place{}.project(t, fmt.Sprintf(`
data "simsdk_command" "engine" { command = "%s -chdir=%s plan | grep 'to add'" }
data "simsdk_command" "plugin" { command = "env | grep ^PLUGIN_ | cut -d= -f1 | sort | paste -s" }
output "engine" { value = data.simsdk_command.engine.output }
output "inherited" { value = data.simsdk_command.plugin.output }
`, harness.Binary(t, harness.Flotilla), inner.Dir))
	p.Env = append(p.Env, "PLUGIN_CLIENT_CERT=of an outer engine", "PLUGIN_UNIX_SOCKET_DIR="+filepath.Join(p.Dir, "gone"))
	for umask, inherited := range map[string]string{
		"022": `"PLUGIN_PROTOCOL_VERSIONS"`,
		// Other users could reach the socket, so TLS guards it.
		"002": `"PLUGIN_CLIENT_CERT\tPLUGIN_PROTOCOL_VERSIONS"`,
	} {
		p.Exec("sh", "-c", "umask "+umask+"; exec "+harness.Binary(t, harness.Flotilla)+" plan").OK().Says("1 to add", "inherited = "+inherited)
	}
}
