package pulumi

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// clone is a scripted project in which no stack has been made or chosen.
func clone(t *testing.T, c cloud, program string, env ...string) stack {
	return newClone(t, c, "-- Pulumi.yaml --\n"+scripted(t), append(env, "PULUMI_STACK=")...).with(program)
}

func TestOrganizationsHaveStacksOfTheirOwn(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{c.env()}})
	one := clone(t, c, "thing team1-db\nexport owner organization:", fleet.Env())
	two := clone(t, c, "thing team2-db\nexport owner organization:", fleet.Env())
	one.Flotilla("stack", "init", "team1/demo/prod").OK()
	one.up().OK()

	for _, name := range []string{"team2/demo/prod", "team2/prod", "prod", "demo/prod"} {
		two.up("-s", name).Exits(1).Says("no stack named", "has: team1/demo/prod")
	}
	two.Flotilla("stack", "select", "--create", "team2/prod").OK()
	two.up().OK()
	c.has("team1-db-1", "team2-db-1")
	if got := one.output("owner") + " " + two.output("owner"); got != "team1 team2" {
		t.Errorf("the programs saw the organizations %s", got)
	}
	one.Flotilla("stack", "ls").OK().Says("* team1/demo/prod", "  team2/demo/prod")
	one.Flotilla("state", "list", "-s", "team2/prod").OK().Says("team2-db").Omits("team1-db")
	one.Flotilla("state", "history").OK().Says("stack init")

	two.Flotilla("stack", "init", "team2/app").OK()
	two.with("stackref own prod\nstackref other team1/prod\nexport own @own.owner\nexport other @other.owner").up().OK().
		Says(`own: "team2"`, `other: "team1"`)

	two.Env = append(two.Env, "PULUMI_DEFAULT_ORGANIZATION=team2")
	two.Flotilla("destroy", "--yes", "-s", "prod").OK()
	two.Flotilla("stack", "rm", "prod").OK()
	two.Flotilla("stack", "ls").OK().Says("team1/demo/prod").Omits("team2/demo/prod")
	c.has("team1-db-1")
}

func TestATypoOrAFreshCloneMakesNoStack(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	s := clone(t, c, "thing vpc")
	s.up().Exits(1).Says("no stack named 'dev'", "flotilla stack init dev")
	s.Flotilla("stack", "init", "dev").OK()
	s.Flotilla("stack", "init", "dev").Exits(1).Says("already exists")
	s.up().OK()
	for _, command := range [][]string{
		{"up", "--yes"}, {"preview"}, {"destroy", "--yes"}, {"import", "--yes", "toy:index:Thing", "x", "vpc-1"}, {"stack", "output"},
		{"stack", "export"}, {"stack", "select"}, {"stack", "rm"}, {"config", "set", "k", "v"}, {"state", "pending"},
	} {
		s.Flotilla(append(command, "-stack", "dve")...).Exits(1).Says("no stack named 'dve'", "has: dev")
	}

	if entries := must(os.ReadDir(s.Dir)); len(entries) != 3 {
		t.Errorf("the folder should have only the project, the program and the policy: %v", entries)
	}

	fresh := clone(t, c, "thing vpc")
	fresh.up("-s", "dev").Exits(1).Says("no stack named 'dev'", "flotilla stack import")
	fresh.Write("flotilla.hcl", `stack = "dev"`)
	fresh.Flotilla("stack", "select", "--create", "dev").Exits(1).Says("no fleet is named")
	fresh.Write("state.json", s.Flotilla("stack", "export").OK().Stdout)
	fresh.Flotilla("stack", "import", "state.json").OK()
	fresh.unchanged()
	c.has("vpc-1")
}

func TestNoStackIsMadeBesidePulumis(t *testing.T) {
	t.Parallel()
	// Nobody is logged in, but Pulumi has been used with a backend in the home folder.
	s := clone(t, newCloud(t), "thing vpc")
	deployWithPulumi := func(name string) {
		stacks := filepath.Join(s.Home, ".pulumi", "stacks", "demo")
		checkpoint := `{"version": 3, "checkpoint": {"latest": {"resources": [{"urn": "` + thingURN("vpc") + `"}]}}}`
		must(0, os.MkdirAll(stacks, 0o700))
		must(0, os.WriteFile(filepath.Join(stacks, name+".json"), []byte(checkpoint), 0o600))
	}
	deployWithPulumi("dev")
	s.up().Exits(1).Says("no stack named 'dev'", "Pulumi keeps a state", "flotilla login file://")
	s.Flotilla("stack", "init", "dev").Exits(1).Says("Pulumi keeps a state", "-force")

	s.Flotilla("stack", "init", "later").OK()
	deployWithPulumi("later")
	s.up().Exits(1).Says("Pulumi manages the stack later")
	s.has()

	s.Flotilla("stack", "init", "-force", "dev").OK()
	s.up().OK()
	s.has("vpc-1")

	s.Env = append(s.Env, "PULUMI_BACKEND_URL=postgres://me:hunter2@127.0.0.1/state")
	s.Flotilla("stack", "init", "prod").Exits(1).Says("pulumi stack ls", "-force").Omits("hunter2")
	s.Env = append(s.Env, "PULUMI_BACKEND_URL=", "PULUMI_ACCESS_TOKEN=unused")
	for _, command := range [][]string{{"stack", "init", "prod"}, {"up", "--yes", "-s", "prod"}, {"login"}} {
		s.Flotilla(command...).Exits(1).Says("Pulumi Cloud", "pulumi stack export", "flotilla stack import")
	}
	s.unchanged()
	clone(t, s.cloud, "", "PULUMI_ACCESS_TOKEN=unused").Flotilla("stack", "ls").Exits(1).Says("Pulumi Cloud")
}
