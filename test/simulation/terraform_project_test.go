package simulation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/test/differential/generate"
)

// terraformProject is two rounds of one of the differential suite's scenarios, with a
// file of resources that take values from outside.
type terraformProject struct {
	scenario *txtar.Archive
	inputs   [rounds]job.Input
}

func newTerraformProject(seed uint64) project {
	rng := rand.New(rand.NewPCG(seed, 3))
	p := &terraformProject{scenario: smallScenario(rng)}
	providers := map[string]install.Selection{}
	for _, name := range []string{"hashicorp/sim", "hashicorp/simsdk"} {
		source := must(addrs.ParseProvider(name)).String()
		providers[source] = install.Selection{Source: source, Version: "1.0.0"}
	}
	users := usersOfTheOutside(rng)
	for round, folder := range []string{"", fmt.Sprint(2+rng.IntN(3), "/")} {
		bundle := config.Bundle{Version: 1, Dirs: map[string][]config.File{}, Calls: map[string]config.Origin{}}
		p.addModule(bundle, folder, ".", "")
		bundle.Dirs["."] = append(bundle.Dirs["."], config.File{Name: "outside.tf", Data: fmt.Append(nil, fmt.Sprintf(anchor, round), users)})
		p.inputs[round] = job.Input{Operation: job.Apply, Bundle: bundle, Providers: providers, Dir: "/project"}
	}
	if rng.IntN(6) == 0 {
		p.inputs[1].Mode = plan.Destroy
	}
	return p
}

// smallScenario has few blocks, since many short schedules find more than a few long ones.
func smallScenario(rng *rand.Rand) *txtar.Archive {
	for {
		text := generate.Scenario(rng.Uint64(), generate.Rough)
		firstRound, _, _ := strings.Cut(text, "\n-- 2/")
		if strings.Count(firstRound, "resource \"")+2*strings.Count(firstRound, "module \"") <= 5 {
			return txtar.Parse([]byte(text))
		}
	}
}

// copies makes each module's text unique. A process shares the syntax trees of equal
// modules, which is safe for its one run, but not for worlds that run side by side.
var copies atomic.Uint64

var moduleCall = regexp.MustCompile(`(?s)module "(\w+)" \{.*?source = "\./(\w+)"`)

// addModule puts a module of the scenario into a bundle, with those that it calls.
func (p *terraformProject) addModule(bundle config.Bundle, folder, dir, keyPrefix string) {
	for _, f := range p.scenario.Files {
		if f.Name != folder+path.Join(dir, "main.tf") {
			continue
		}
		bundle.Dirs[dir] = []config.File{{Name: "main.tf", Data: fmt.Appendf(nil, "%s\n# %020d\n", f.Data, copies.Add(1))}}
		for _, match := range moduleCall.FindAllStringSubmatch(string(f.Data), -1) {
			key := keyPrefix + match[1]
			bundle.Calls[key] = config.Origin{Source: "./" + match[2], Dir: path.Join(dir, match[2])}
			p.addModule(bundle, folder, bundle.Calls[key].Dir, key+".")
		}
	}
}

// anchor is replaced in every round, so what is made from its id waits for the apply.
const anchor = `
terraform {
  required_providers {
    sim = { source = "hashicorp/sim" }
  }
}
resource "sim_thing" "anchor" {
  name  = "anchor"
  value = file("note.txt")
  image = "%d"
}
`

// outsideValues each give another value whenever they are evaluated.
var outsideValues = []string{
	`uuid()`,
	`timestamp()`,
	`data.sim_echo.deferred.output`,
	`file("${sim_thing.anchor.id}.txt")`,
	`templatefile("${sim_thing.anchor.id}.tpl", {})`,
	`provider::sim::fresh(sim_thing.anchor.id)`,
}

// usersOfTheOutside gives pairs of a server and a later client that must agree on a value.
// No block takes two values, since HCL evaluates its arguments in no fixed order.
func usersOfTheOutside(rng *rand.Rand) string {
	var text strings.Builder
	for i, pick := range rng.Perm(len(outsideValues))[:1+rng.IntN(2)] {
		value := outsideValues[pick]
		if strings.HasPrefix(value, "data.") {
			text.WriteString("data \"sim_echo\" \"deferred\" {\n  name = \"deferred\"\n  value = sim_thing.anchor.id\n}\n")
		}
		extra := []string{
			"",
			"image = uuid()",
			"lifecycle { create_before_destroy = true }\n  image = sim_thing.anchor.id",
			fmt.Sprintf(`provisioner "local-exec" { command = "echo ${local.shared%d} > ${self.name}.log" }`, i),
		}[rng.IntN(4)]
		fmt.Fprintf(&text, `
locals { shared%[1]d = %[2]s }
resource "sim_thing" "server%[1]d" {
  name  = "server%[1]d"
  value = local.shared%[1]d
}
resource "sim_thing" "client%[1]d" {
  count = %[3]d
  name  = "client%[1]d_${count.index}"
  value = "${local.shared%[1]d}/${sim_thing.server%[1]d.id}"
  %[4]s
}
output "shared%[1]d" { value = local.shared%[1]d }
`, i, value, 1+rng.IntN(2), extra)
	}
	return text.String()
}

func (p *terraformProject) request(round int) engine.Request {
	return engine.Request{Language: job.Language, Input: p.inputs[round].Encode()}
}

func (p *terraformProject) existing() (objects []*object) {
	for line := range strings.Lines(string(p.scenario.Comment)) {
		if words := strings.Fields(line); strings.HasPrefix(line, "cloud put ") {
			objects = append(objects, &object{id: words[3] + "-1", typ: words[2], fields: fields{Name: words[3], Value: words[4]}})
		}
	}
	return objects
}

// mayForget is true of the objects of a type that a removed block names.
func (p *terraformProject) mayForget(o *object) bool {
	for _, files := range p.inputs[1].Bundle.Dirs {
		if strings.Contains(string(files[0].Data), "removed {\n  from = "+o.typ+".") {
			return true
		}
	}
	return false
}

func (p *terraformProject) ids(records map[string][]byte) (ids []string) {
	for _, o := range must(tfstate.FromRecords(records)).Objects {
		var attributes struct{ ID string }
		check(json.Unmarshal(o.Attributes, &attributes))
		ids = append(ids, attributes.ID)
	}
	return ids
}

func (p *terraformProject) comparable(record []byte) string { return string(record) }
