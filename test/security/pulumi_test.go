package security

import (
	"fmt"
	"testing"

	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// pulumiProject is a folder of ann's with a scripted program, whose provider runs on her machine.
func (f *fleet) pulumiProject(stack, program string) *harness.Project {
	harness.Binary(f, harness.ToyProvider)
	files := fmt.Sprintf("-- Pulumi.yaml --\nname: demo\nruntime: {name: go, options: {binary: %q}}\n", harness.Binary(f, harness.ScriptedPulumi))
	env := append(f.keys.Settings(wire.Client, "ann"), "FLOTILLA_NATS_URL="+f.natsURL,
		"TOY_CLOUD="+f.TempDir(), "PULUMI_STACK="+stack, "PULUMI_HOME="+f.TempDir(), "PULUMI_CONFIG_PASSPHRASE=correct horse")
	p := harness.NewProject(f, files, env...)
	p.Write("flotilla.hcl", `provider "toy" { pool = "local" }`)
	p.Write("program.txt", program)
	return p
}

func TestAnUpdateIsHeldToItsApprovedPreview(t *testing.T) {
	f, _, _ := startProtected(t)
	const program = "thing a value=one\nthing b needs=@a.id\n"
	ann := f.pulumiProject("web-prod", program)
	approved := func(meanwhile string, args ...string) harness.Result {
		t.Helper()
		process, run := submit(ann, args...)
		ann.Write("program.txt", meanwhile)
		f.as("bob", ann).Flotilla("approve", run).OK()
		return process.Wait()
	}
	approved(program, "stack", "init", "web-prod").OK()
	approved(program, "up", "--yes", "--skip-preview").OK().Says("will be created", "3 created")

	const differs = "differs from the approved preview"
	ann.Edit("program.txt", "one", "two")
	approved("thing a value=three\nthing b needs=@a.id\n", "up", "--yes").Exits(1).Says(differs)
	ann.Write("program.txt", program)
	approved(program+"thing c\n", "up", "--yes").Exits(1).Says(differs)
	ann.Write("program.txt", program)
	ann.Flotilla("preview", "--expect-no-changes").OK()
}

func TestAStackReferenceNeedsTheRightToOutputs(t *testing.T) {
	f := startServers(t, "sue")
	_, variable := f.accessFile(`
team "all" {
  users  = ["ann"]
  stacks = ["*"]
  may    = "apply"
}
team "users" {
  users  = ["bob", "sue"]
  stacks = ["*/app"]
  may    = "apply"
}
team "clients" {
  users  = ["sue"]
  stacks = ["*/net"]
  may    = "outputs"
}`)
	f.start(wire.Coordinator, variable)
	net := f.pulumiProject("net", "thing a value="+teamSecret+"\nexport id @a.id")
	net.Flotilla("stack", "init", "net").OK()
	net.Flotilla("up", "--yes").OK()
	f.as("sue", net).Flotilla("stack", "output").OK().Says("a-1")
	f.as("sue", net).Flotilla("stack", "export").Exits(1).Says("access refused").Omits(teamSecret)

	app := f.pulumiProject("app", "stackref net net\nexport seen @net.id")
	app.Flotilla("stack", "init", "app").OK()
	f.as("bob", app).Flotilla("up", "--yes").Exits(1).Says("access refused").Omits("a-1")
	f.as("sue", app).Flotilla("up", "--yes").OK().Says("a-1")
}
