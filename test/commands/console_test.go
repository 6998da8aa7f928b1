package commands

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestConsole(t *testing.T) { runConsole(t, harness.Binary(t, harness.Flotilla)) }

func runConsole(t *testing.T, program string) {
	t.Parallel()
	files, err := os.ReadFile("testdata/tofu/console.txt")
	if err != nil {
		t.Fatal(err)
	}
	p := harness.NewProject(t, string(files), simcloud.Start(t).Env())
	console := func(input string) harness.Result {
		p.Write("input", input)
		return p.Exec("sh", "-c", `"$0" console -no-color < input`, program)
	}
	p.Exec(program, "init").OK()
	p.Exec(program, "apply", "-auto-approve", "-var=unset=once").OK()
	p.Write("new.tf", `resource "sim_thing" "new" { name = "new" }`)
	state := p.Read("terraform.tfstate")

	got := console(p.Read("input")).OK().Stdout
	if diff := cmp.Diff(p.Read("output"), got); diff != "" {
		t.Errorf("-want +got:\n%s\n%s", diff, got)
	}
	console("40 + 2\r\nvar.none\r\n50 + 3\r\n").Exits(1).Says("42", "undeclared input variable").Omits("53")
	console("tonumber(var.secret)").Exits(1).Omits("hunter2")
	console("[type(1)]").Exits(1).Says("Invalid use of type function")
	if p.Read("terraform.tfstate") != state {
		t.Error("the state has changed")
	}
}
