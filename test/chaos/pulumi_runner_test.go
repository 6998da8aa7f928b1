package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// pulumiCheckout gives a machine that has nothing but a program whose second half refers to its first.
func (tm *team) pulumiCheckout(findable bool) *trial {
	var program strings.Builder
	for i := range tm.size / 2 {
		fmt.Fprintf(&program, "thing a%[1]d name=sim_thing.a%[1]d\nthing b%[1]d name=sim_thing.b%[1]d value=@a%[1]d.id\n", i)
	}
	harness.Binary(tm.t, harness.ToyProvider)
	r := &trial{t: tm.t, cloud: tm.cloud, stack: "dev", pulumi: true}
	env := []string{"TOY_CLOUD=" + tm.t.TempDir(), "PULUMI_STACK=dev", "PULUMI_CONFIG_PASSPHRASE=correct horse"}
	files := fmt.Sprintf(pulumiProject, harness.Binary(tm.t, harness.ScriptedPulumi), tm.cloud.URL, r.stack, &program)
	r.checkOut(files, slices.Concat(env, tm.env, tm.server.ForPulumi())...)
	if findable {
		r.letFind()
	}
	return r
}

func killPulumiRunner(t *testing.T, findable bool, random *rand.Rand, sum *tally) {
	tm := newTeam(t, servers.S3(t), 100)
	tm.cloud.Delay(simcloud.Match{}, 20*time.Millisecond)
	up := []string{"up", "--yes", "--skip-preview", "--parallel=8", "--lock-timeout=2m"}
	first := tm.pulumiCheckout(findable)
	first.Flotilla("stack", "init", "dev").OK()
	tm.killAtRandom(first.Start(up...), random)
	first.wipe()
	made := len(tm.cloud.Objects())

	second := tm.pulumiCheckout(findable)
	result := second.Flotilla(up...)
	pending := second.audit()
	if len(pending) == 0 || findable {
		result.OK()
	} else {
		result.Exits(1).Says("state resolve")
	}
	var adoptions []string
	for _, o := range tm.cloud.Objects() {
		if address := second.addressOf(o); slices.Contains(pending, address) {
			adoptions = append(adoptions, "--import-pending-creates", address, "--import-pending-creates", o.ID)
		}
	}
	// This is how Pulumi's users settle them.
	if len(pending) > 0 {
		second.Flotilla(append([]string{"refresh", "--yes", "--skip-preview", "--clear-pending-creates"}, adoptions...)...).OK()
		second.Flotilla(up...).OK()
	}
	tm.wantAllMadeOnce(second)
	sum.add(t, made, len(pending), len(adoptions)/4)
}

// Every second trial has a find rule, and must end with no help.
func TestAKilledRunnerLosesNothingOfAPulumiStack(t *testing.T) {
	t.Parallel()
	runTrials(t, max(*runners/2, 1), func(t *testing.T, i int, sum *tally) {
		killPulumiRunner(t, i%2 == 1, rand.New(rand.NewPCG(*seed, uint64(i))), sum)
	})
}
