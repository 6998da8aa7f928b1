package chaos

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const (
	lease  = 4 * time.Second
	cutoff = 8 * time.Second
	width  = 6
	// objects counts those of the configuration.
	objects = 2*width + 2
)

// Each object is named by its address. Every second one shares a parent under a limit.
const configuration = `
provider "sim" { endpoint = %[1]q }

resource "sim_thing" "first" { name = "sim_thing.first" }
resource "sim_thing" "a" {
  count = %[2]d
  name  = "sim_thing.a[${count.index}]"
  value = sim_thing.first.id
}
resource "sim_thing" "b" {
  count  = %[2]d
  name   = "sim_thing.b[${count.index}]"
  parent = %[3]q
  value  = sim_thing.a[count.index].id
}
resource "sim_thing" "last" {
  name  = "sim_thing.last"
  value = join(",", sim_thing.b[*].id)
}
-- flotilla.hcl --
provider "sim" { processes = 2 }
limit "parent" {
  types = ["sim_thing"]
  key   = coalesce(self.parent, "${%[3]q} ${self.name}")
  max   = 2
}
`

// rig is a fleet whose workers can be cut off.
type rig struct {
	*harness.Fleet
	cables map[*harness.Daemon]*cable
}

func startRig(t *testing.T, coordinators, etcdMembers int) *rig {
	r := &rig{cables: map[*harness.Daemon]*cable{}}
	r.Fleet = harness.StartServers(t, harness.FleetOptions{
		EtcdMembers: etcdMembers, Lease: lease, Cutoff: cutoff, Quarantine: time.Second, Env: []string{"TOY_CLOUD=" + t.TempDir()},
	})
	for range coordinators {
		r.AddCoordinator()
	}
	for range 2 {
		c := &cable{}
		var endpoints []string
		for _, e := range r.EtcdEndpoints {
			endpoints = append(endpoints, c.lay(t, e))
		}
		r.cables[r.AddWorker("-nats-url", c.lay(t, r.NATSURL), "-etcd-endpoints", strings.Join(endpoints, ","))] = c
	}
	return r
}

// trial is one stack on a cloud of its own. Its rig is nil in embedded mode.
type trial struct {
	*harness.Project
	t     *testing.T
	rig   *rig
	cloud *simcloud.Cloud
	stack string
	apply *harness.Process
	// pulumi says that it is a Pulumi program, and findable that its policy has a find rule.
	pulumi, findable bool
}

var stacks atomic.Int64

func newTrial(t *testing.T, r *rig) *trial {
	tr := emptyTrial(t, r)
	tr.checkOut(fmt.Sprintf(configuration, tr.cloud.URL, width, tr.stack))
	if r != nil {
		tr.Write("flotilla.hcl", fmt.Sprintf("stack = %q\n", tr.stack)+tr.Read("flotilla.hcl"))
	}
	tr.Flotilla("init").OK()
	return tr
}

func emptyTrial(t *testing.T, r *rig) *trial {
	return &trial{t: t, rig: r, cloud: simcloud.Start(t), stack: fmt.Sprint("stack", stacks.Add(1))}
}

func (tr *trial) checkOut(files string, env ...string) {
	tr.Project = harness.NewProject(tr.t, files, append(env, "FLOTILLA_QUARANTINE=1s")...)
	if tr.rig != nil {
		tr.Env = append(tr.Env, tr.rig.Env())
	}
}

// letFind gives the policy a rule by which every object can be looked for.
func (tr *trial) letFind() *trial {
	tr.findable = true
	tr.Write("flotilla.hcl", tr.Read("flotilla.hcl")+`
find "by_name" {
  types = ["sim_thing", "toy:index:Thing"]
  id    = "name=${self.name}"
}`)
	return tr
}

// startHeld starts an apply, and returns when the creates of "a" are in flight.
func (tr *trial) startHeld() (*simcloud.Hold, simcloud.Ledger) {
	hold := tr.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "sim_thing.a*"})
	tr.apply = tr.Start("apply", "-auto-approve")
	return hold, hold.Wait(tr.t, width)
}

type runInfo struct{ ID, Stack, Command, Status, Owner string }

// run describes the stack's latest apply.
func (tr *trial) run() runInfo {
	var runs []runInfo
	tr.Flotilla("runs", "-json").OK().JSON(&runs)
	slices.SortStableFunc(runs, func(a, b runInfo) int { return strings.Compare(b.ID, a.ID) })
	return runs[slices.IndexFunc(runs, func(r runInfo) bool {
		return strings.HasSuffix(r.Stack, tr.stack) && (r.Command == "apply" || r.Command == "up")
	})]
}

func (tr *trial) owner() *harness.Daemon {
	id := tr.run().Owner
	return tr.rig.Coordinators[slices.IndexFunc(tr.rig.Coordinators, func(d *harness.Daemon) bool { return strings.Contains(d.Output(), id) })]
}

func (tr *trial) pending() []string {
	var list []struct{ Address string }
	tr.Flotilla("state", "pending", "-json").OK().JSON(&list)
	var addresses []string
	for _, p := range list {
		addresses = append(addresses, p.Address)
	}
	return addresses
}

func (tr *trial) storedIDs() []string {
	if tr.pulumi {
		return tr.exportedIDs()
	}
	var state struct {
		Resources []struct {
			Instances []struct{ Attributes struct{ ID string } }
		}
	}
	if pulled := tr.Flotilla("state", "pull").OK(); strings.TrimSpace(pulled.Stdout) != "" {
		pulled.JSON(&state)
	}
	var ids []string
	for _, r := range state.Resources {
		for _, i := range r.Instances {
			ids = append(ids, i.Attributes.ID)
		}
	}
	return ids
}

func metric(t *testing.T, d *harness.Daemon, name string) (value float64) {
	resp, err := http.Get(d.HTTP + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("%s has no metric %s", d.Name, name)
	}
	return value
}

// audit waits until no call is under way, checks that every object is in the state
// or pending, and returns what is pending.
func (tr *trial) audit() []string {
	tr.t.Helper()
	if tr.rig != nil {
		for _, w := range tr.rig.Workers {
			harness.Eventually(tr.t, w.Name+" to be idle", func() bool { return metric(tr.t, w, "flotilla_worker_busy_slots") == 0 })
		}
	}
	tr.cloud.WaitFor(tr.t, func(l simcloud.Ledger) bool { return len(l.Ended()) == len(l) })
	// In this order, because a late result moves an object from the first to the second.
	pending, stored := tr.pending(), tr.storedIDs()
	for _, o := range tr.cloud.Objects() {
		if !slices.Contains(stored, o.ID) && !slices.Contains(pending, tr.addressOf(o)) {
			tr.t.Fatalf("%s is neither in the state nor pending\n%s", o.ID, tr.cloud.Ledger())
		}
	}
	return pending
}

// finish settles what is pending as a user would, and applies to the end. What can be found needs no user.
func (tr *trial) finish(pending []string) {
	tr.t.Helper()
	if tr.findable {
		pending = nil
	}
	made := tr.cloud.Objects()
	for _, address := range pending {
		args := []string{"state", "resolve", address, "-retry"}
		if i := slices.IndexFunc(made, func(o simcloud.Object) bool { return o.Name == address }); i >= 0 {
			args = []string{"state", "resolve", address, "-id", made[i].ID}
		}
		// A late result may get there first, or hold the stack for a moment.
		if result := tr.Flotilla(args...); result.Code != 0 {
			tr.t.Log(result)
			harness.Eventually(tr.t, address+" to be resolved", func() bool {
				return !slices.Contains(tr.pending(), address) || tr.Flotilla(args...).Code == 0
			})
		}
	}
	var last harness.Result
	// A late result holds the stack for a moment.
	harness.Eventually(tr.t, "the stack to be free", func() bool {
		last = tr.Flotilla("apply", "-auto-approve")
		return !strings.Contains(last.Stderr, "is locked by")
	})
	last.OK()
	ledger := tr.cloud.Ledger()
	if twice := ledger.MadeTwice(); len(twice) > 0 {
		tr.t.Fatalf("made twice: %v\n%s", twice, ledger)
	}
	if made, stored := len(tr.cloud.Objects()), len(tr.storedIDs()); made != objects || stored != objects {
		tr.t.Fatalf("the cloud has %d objects and the state %d, want %d", made, stored, objects)
	}
	if overlap := ledger.Matching(simcloud.Match{Parent: tr.stack}).Overlap(); overlap > 2 {
		tr.t.Fatalf("%d changes were in flight under a limit of 2\n%s", overlap, ledger)
	}
}
