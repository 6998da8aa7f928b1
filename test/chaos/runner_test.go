package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var runners = flag.Int("runners", 0, "how many runners to kill on s3; other backends get a fifth as many, and Pulumi stacks half")

// Half of the objects refer to the other half. Each is named by its address.
const teamConfiguration = `
provider "sim" { endpoint = %[1]q }

resource "sim_vm" "a" {
  count  = %[2]d
  name   = "sim_vm.a[${count.index}]"
  parent = "a${count.index}"
}
resource "sim_vm" "b" {
  count  = %[2]d
  name   = "sim_vm.b[${count.index}]"
  parent = "b${count.index}"
  value  = sim_vm.a[count.index].id
}
`

// team is a stack in a backend, on a cloud of its own.
type team struct {
	t      *testing.T
	server *servers.Server
	cloud  *simcloud.Cloud
	size   int
	env    []string
}

// newTeam shortens the silence after which a lock is taken over.
func newTeam(t *testing.T, server *servers.Server, size int) *team {
	return &team{t: t, server: server, cloud: simcloud.Start(t), size: size, env: append([]string{"FLOTILLA_TEST_LOCK_SILENCE=4s"}, server.Env...)}
}

// checkout gives a machine that has nothing but the configuration.
func (tm *team) checkout() *trial {
	files := tm.server.Block() + fmt.Sprintf(teamConfiguration, tm.cloud.URL, tm.size/2)
	return &trial{Project: harness.NewProject(tm.t, files, tm.env...), t: tm.t, cloud: tm.cloud}
}

func (tm *team) runner() *trial {
	r := tm.checkout()
	r.Flotilla("init").OK()
	return r
}

// wipe deletes a runner's folder and home.
func (tr *trial) wipe() {
	for _, dir := range []string{tr.Dir, tr.Home} {
		harness.Eventually(tr.t, dir+" to go", func() bool { return os.RemoveAll(dir) == nil })
	}
}

// complete settles what is pending as a user would, applies to the end, and checks that all was made once.
func (tm *team) complete(r *trial, pending []string) {
	tm.t.Helper()
	var imports strings.Builder
	for _, o := range tm.cloud.Objects() {
		if slices.Contains(pending, o.Name) {
			fmt.Fprintf(&imports, "import {\n  to = %s\n  id = %q\n}\n", o.Name, o.ID)
		}
	}
	r.Write("imports.tf", imports.String())
	if len(pending) > 0 {
		r.Flotilla("state", "resolve", "-all", "-retry").OK()
		r.Flotilla("apply", "-auto-approve").OK()
	}
	tm.wantAllMadeOnce(r)
}

func (tm *team) wantAllMadeOnce(r *trial) {
	tm.t.Helper()
	if twice := tm.cloud.Ledger().MadeTwice(); len(twice) > 0 {
		tm.t.Fatalf("made twice: %v", twice)
	}
	if made, stored := len(tm.cloud.Objects()), len(r.storedIDs()); made != tm.size || stored != tm.size {
		tm.t.Fatalf("the cloud has %d objects and the state %d, want %d", made, stored, tm.size)
	}
}

// killAtRandom kills an apply: one time in ten before its first create or so, else soon after any of them.
func (tm *team) killAtRandom(apply *harness.Process, random *rand.Rand) {
	if random.IntN(10) == 0 {
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
	} else {
		moment := 1 + random.IntN(tm.size)
		tm.cloud.WaitFor(tm.t, func(l simcloud.Ledger) bool { return len(l.Matching(simcloud.Match{Op: simcloud.Create})) >= moment })
		time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
	}
	apply.Kill()
}

// tally sums up trials.
type tally struct {
	sync.Mutex
	trials, made, pending, needless int
}

func killRunner(t *testing.T, server *servers.Server, random *rand.Rand, sum *tally) {
	tm := newTeam(t, server, 200)
	tm.cloud.Delay(simcloud.Match{}, 20*time.Millisecond)
	first := tm.runner()
	tm.killAtRandom(first.Start("apply", "-auto-approve"), random)
	first.wipe()
	made := len(tm.cloud.Objects())

	second := tm.checkout()
	second.Flotilla("init", "-lock-timeout=2m").OK()
	result := second.Flotilla("apply", "-auto-approve", "-lock-timeout=2m")
	pending := second.audit()
	if len(pending) == 0 {
		result.OK()
	} else {
		result.Exits(1).Says("state resolve")
	}
	exist := slices.DeleteFunc(tm.cloud.Objects(), func(o simcloud.Object) bool { return !slices.Contains(pending, o.Name) })
	tm.complete(second, pending)
	sum.add(t, made, len(pending), len(exist))
}

func (sum *tally) add(t *testing.T, made, pending, pendingAndMade int) {
	t.Logf("%d made before the kill, %d pending, %d of those made", made, pending, pendingAndMade)
	sum.Lock()
	defer sum.Unlock()
	sum.trials++
	sum.made += made
	sum.pending += pending
	sum.needless += pending - pendingAndMade
}

// killRunners runs trials, each on a server of its own.
func killRunners(t *testing.T, count int, start func(*testing.T) *servers.Server) {
	runTrials(t, count, func(t *testing.T, i int, sum *tally) {
		killRunner(t, start(t), rand.New(rand.NewPCG(*seed, uint64(i))), sum)
	})
}

// runTrials runs trials side by side, and logs their sums.
func runTrials(t *testing.T, count int, trial func(t *testing.T, i int, sum *tally)) {
	var sum tally
	t.Run("trials", func(t *testing.T) {
		for i := range count {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				trial(t, i, &sum)
			})
		}
	})
	t.Logf("%d trials passed: %d objects made before the kill, %d creates named as pending, of which %d had made nothing", sum.trials, sum.made, sum.pending, sum.needless)
}

func TestAKilledRunnerLosesNothingOnS3(t *testing.T) {
	t.Parallel()
	killRunners(t, max(*runners, 1), func(t *testing.T) *servers.Server {
		return servers.S3(t).With("dynamodb_table", servers.Table)
	})
}
