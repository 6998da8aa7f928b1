//go:build realtools && linux

package farm

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// clouds are the simulated cloud, for Terraform, and the toy one, for Pulumi.
type clouds struct {
	sim     *simcloud.Cloud
	program string
	// workerEnv leads a worker to the clouds and their providers.
	workerEnv []string
}

// startClouds fills dir with plugins. Workers will see it at mount, and keep the toy cloud at toy.
func startClouds(t *testing.T, dir, mount, toy string) *clouds {
	c := &clouds{sim: simcloud.Start(t), program: harness.Binary(t, harness.ScriptedPulumi)}
	listener, err := net.Listen("tcp", hostAddress+":0")
	check(t, err)
	server := &http.Server{Handler: c.sim.Handler(), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	toyProvider := harness.Binary(t, harness.ToyProvider)
	run(t, "cp", "-r", filepath.Join(harness.Mirror(t), "registry.opentofu.org"), c.program, toyProvider, dir)
	check(t, os.WriteFile(filepath.Join(dir, "tofurc"), fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}\n", mount), 0o644))
	run(t, "chmod", "-R", "a+rX", dir)
	c.workerEnv = []string{
		"TF_CLI_CONFIG_FILE=" + mount + "/tofurc", simcloud.EnvURL + "=http://" + listener.Addr().String(),
		"PATH=/usr/local/bin:/bin:" + mount, "TOY_CLOUD=" + toy,
	}
	return c
}

// pulumi is a project whose program follows a script.
func (c *clouds) pulumi(t *testing.T, script string, env ...string) *harness.Project {
	p := harness.NewProject(t, "-- program.txt --\n"+script, append(env, "PULUMI_STACK=dev", "PULUMI_HOME="+t.TempDir(), "PULUMI_CONFIG_PASSPHRASE=correct horse")...)
	p.Write("Pulumi.yaml", fmt.Sprintf("name: demo\nruntime: {name: go, options: {binary: %q}}\n", c.program))
	p.Flotilla("stack", "select", "--create", "dev").OK()
	return p
}

// things is a stack of n objects, made by so many provider processes.
func things(stack string, n, processes int) string {
	return fmt.Sprintf(`
resource "sim_thing" "a" {
  count = %d
  name  = "%s-${count.index}"
}
-- flotilla.hcl --
stack = %[2]q
provider "sim" { processes = %d }
`, n, stack, processes)
}

// settled checks that a stack's n objects were each made once, and are all in its state.
func settled(t *testing.T, p *harness.Project, cloud *simcloud.Cloud, stack string, n int) {
	t.Helper()
	creates := cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Create, Name: stack + "-*"})
	if listed := p.Flotilla("state", "list").OK().Lines(); len(creates) != n || len(creates.MadeTwice()) > 0 || len(listed) != n {
		t.Errorf("want %d objects; the state has %d, after these calls:\n%s", n, len(listed), creates)
	}
	p.Flotilla("state", "pending").OK().Omits("sim_thing")
	p.Flotilla("plan", "-detailed-exitcode").OK()
}
