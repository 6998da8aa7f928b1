package commands

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const twoInARow = `
resource "sim_thing" "first" { name = "first" }
resource "sim_thing" "second" {
  name       = "second"
  depends_on = [sim_thing.first]
}
`

// providerLine is what the providers' SDK logs of each call, at the level trace.
const providerLine = "Received request"

// with runs one command with more variables.
func with(p *harness.Project, variables ...string) *harness.Project {
	other := *p
	other.Env = append(p.Env[:len(p.Env):len(p.Env)], variables...)
	return &other
}

func TestTFLog(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, twoInARow, simcloud.Start(t).Env())
	p.Flotilla("init").OK()

	with(p, "TF_LOG=trace", "TF_LOG_PATH=log").Flotilla("plan").OK().Omits(providerLine, "Flotilla version")
	log := p.Read("log")
	for _, want := range []string{"[INFO]  Flotilla version", "[TRACE] provider.terraform-provider-sim", "tf_rpc=PlanResourceChange"} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
	with(p, "TF_LOG=info", "TF_LOG_PATH=log").Flotilla("plan").OK()
	if added, kept := strings.CutPrefix(p.Read("log"), log); !kept || added == "" || strings.Contains(added, "[TRACE]") {
		t.Errorf("a second command, at the level info, kept the log: %v, and added:\n%s", kept, added)
	}

	shown := with(p, "TF_LOG_PROVIDER=trace").Flotilla("plan").OK().Says(providerLine).Omits("Flotilla version")
	if strings.Contains(shown.Stdout, providerLine) {
		t.Error("the log is on standard output")
	}
	with(p, "TF_LOG=trace", "TF_LOG_PROVIDER=off").Flotilla("plan").OK().Says("Flotilla version").Omits(providerLine)
	for line := range strings.Lines(with(p, "TF_LOG=json").Flotilla("plan").OK().Says(providerLine).Stderr) {
		if !json.Valid([]byte(line)) {
			t.Fatalf("not JSON: %s", line)
		}
	}
	with(p, "TF_LOG=debug", "TF_LOG_PATH=no/such/folder").Flotilla("plan").Exits(1).Says("TF_LOG_PATH")
}

func TestTFLogComesFromAFleetAndStaysNowhere(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	// A daemon's own TF_LOG asks for nothing.
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env(), "TF_LOG=trace"}})
	everStored := watchEtcd(t, fleet)
	p := harness.NewProject(t, twoInARow+"-- flotilla.hcl --\nstack = \"logged\"\n", fleet.Env())
	p.Flotilla("init").OK()
	p.Flotilla("plan").OK().Omits(providerLine)

	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "first"})
	apply := with(p, "TF_LOG=trace", "TF_LOG_PATH=log").Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	creates := func() (n int) {
		for line := range strings.Lines(p.Read("log")) {
			if strings.Contains(line, providerLine) && strings.Contains(line, "tf_rpc=ApplyResourceChange") {
				n++
			}
		}
		return n
	}
	harness.Eventually(t, "the lines of a call that is under way", func() bool { return creates() == 1 })
	places := map[string][]byte{"the first coordinator's log": []byte(fleet.Coordinators[0].Output())}
	fleet.Coordinators[0].Restart()
	apply.WaitFor("taken the run over")
	hold.Release()
	apply.Wait().OK()
	if n := creates(); n != 2 {
		t.Errorf("after a takeover the log has %d of 2 creates", n)
	}

	places["the second coordinator's log"] = []byte(fleet.Coordinators[0].Output())
	places["the worker's log"] = []byte(fleet.Workers[0].Output())
	maps.Copy(places, everStored())
	for place, content := range places {
		if bytes.Contains(content, []byte(providerLine)) {
			t.Errorf("%s holds a provider's line", place)
		}
	}
}
