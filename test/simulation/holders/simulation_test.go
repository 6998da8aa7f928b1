package holders

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var (
	schedules = flag.Int("schedules", 150, "how many schedules to try")
	onlySeed  = flag.Int("seed", -1, "replays one schedule, and prints it")
)

func TestSchedules(t *testing.T) { runSchedules(t, *schedules) }

func runSchedules(t *testing.T, count int) (seen map[string]int) {
	seen = map[string]int{}
	for seed := range count {
		if *onlySeed >= 0 {
			seed = *onlySeed
		}
		cryptotest.SetGlobalRandom(t, uint64(seed))
		var w *world
		synctest.Test(t, func(*testing.T) { w = play(uint64(seed)) })
		if *onlySeed >= 0 {
			t.Log("\n" + w.transcript())
		}
		if len(w.problems) > 0 {
			t.Fatalf("%s\nreplay with -run TestSchedules -v -seed %d", strings.Join(w.problems, "\n"), seed)
		}
		for what, n := range w.seen {
			seen[what] += n
		}
		if *onlySeed >= 0 {
			break
		}
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%6d %s", seen[what], what)
	}
	return seen
}

func play(seed uint64) *world {
	luck := rand.New(rand.NewPCG(seed, 0))
	within := func(d time.Duration) time.Duration { return time.Duration(luck.Int64N(int64(d))) }
	w := &world{
		seed: seed, kind: []kind{complete, complete, complete, complete, noJournal, noLock}[luck.IntN(6)], failures: []float64{0, 0.02, 0.1}[luck.IntN(3)],
		began: time.Now(), bucket: bucket{objects: map[string]object{}},
		cloud: map[string]thing{}, byTofu: map[string]bool{}, durable: map[string]bool{}, committed: map[string]*workingCopy{}, seen: map[string]int{},
	}
	if luck.IntN(4) == 0 {
		w.downFrom = time.Now().Add(within(10 * time.Second))
		w.downTo = w.downFrom.Add(within(8 * time.Minute))
	}
	w.logf("kind %d, failures %v", w.kind, w.failures)
	var actors sync.WaitGroup
	after := func(d time.Duration, act func()) {
		actors.Go(func() {
			time.Sleep(d)
			act()
		})
	}
	fleet := newWorkingCopy(true)
	copies := []*workingCopy{fleet}
	// Nothing keeps OpenTofu from overwriting the work of one who ignores the lock.
	withTofu := w.kind == complete && luck.IntN(3) > 0
	for i := range 2 + luck.IntN(4) {
		c := w.newCommand(fmt.Sprint("c", i), fleet)
		if luck.IntN(3) > 0 {
			c.copy = newWorkingCopy(false)
			c.copy.lost = luck.IntN(2) == 0
			copies = append(copies, c.copy)
		}
		c.rounds = luck.IntN(9)
		c.strikeAt = 1 + luck.IntN(160)
		if luck.IntN(2) == 0 {
			c.pause = within(3 * time.Minute)
		}
		// Without a journal nothing stops a writer who ignores the lock.
		c.noLock = luck.IntN(8) == 0 && (w.kind != noJournal && !withTofu || c.rounds == 0)
		after(within([]time.Duration{5 * time.Second, 3 * time.Minute}[luck.IntN(2)]), func() { _ = c.run() })
	}
	for range luck.IntN(3) {
		own := rand.New(rand.NewPCG(seed, luck.Uint64()))
		after(within([]time.Duration{8 * time.Second, 2 * time.Minute}[luck.IntN(2)]), func() {
			w.forceUnlock(w.kind == complete)
			if withTofu {
				w.tofu(own)
			}
		})
	}
	actors.Wait()
	w.judge(copies)
	return w
}

func (w *world) newCommand(name string, copy *workingCopy) *command {
	return &command{w: w, name: name, copy: copy, counts: map[string]uint64{}}
}

// judge has a new runner, and then every machine that is left, run a command.
func (w *world) judge(copies []*workingCopy) {
	w.calm = true
	if w.kind == noJournal {
		w.forceUnlock(false)
	}
	time.Sleep(time.Minute)
	// Who goes first matters, since a working copy is believed more readily if nobody has written since.
	copies = slices.DeleteFunc(copies, func(copy *workingCopy) bool { return copy.lost })
	copies = slices.Insert(copies, int(w.seed)%len(copies), newWorkingCopy(false))
	var state *tfstate.State
	for i, copy := range copies {
		c := w.newCommand(fmt.Sprint("last", i), copy)
		refusal := ""
		if err := c.run(); err != nil {
			refusal = err.Error()
		}
		var err error
		state, err = remote.Read(context.Background(), link{c}, nil)
		if err != nil || refusal != "" && !strings.Contains(refusal, "disagree") {
			w.failf("%s failed with no fault left: %s %v", c.name, refusal, err)
			return
		}
		if state == nil {
			state = &tfstate.State{}
		}
		w.audit(state, refusal, copy)
		if refusal != "" {
			w.seen["a refusal that lists what differs"]++
			w.checkRefusal(refusal)
			return
		}
	}
	if w.bucket.lock != nil {
		w.failf("the lock is still held")
	}
}

// audit checks that every object is in the state, pending, or named by a refusal.
func (w *world) audit(state *tfstate.State, refusal string, copy *workingCopy) {
	stored := map[string]bool{}
	for _, o := range state.Objects {
		stored[o.ID()] = true
	}
	pending := map[string]string{}
	for _, p := range state.Pending {
		pending[p.Address] = p.Reason
	}
	makers := map[thing]int{}
	for _, id := range slices.Sorted(maps.Keys(w.cloud)) {
		o := w.cloud[id]
		if makers[o]++; makers[o] == 2 && o.maker != tofuWho && !w.byTofu[o.address] {
			w.failf("%s was made twice", o.address)
		}
		reason, isPending := pending[o.address]
		switch {
		case stored[id] || strings.Contains(refusal, id) || strings.Contains(reason, id):
		case w.durable[id]:
			w.failf("%s was durable, and is lost", id)
		case !isPending:
			w.failf("%s is untracked", id)
		case w.committed[id] == copy && refusal == "" && !w.byTofu[o.address]:
			w.failf("%s is still pending after a command on the engine that has its result", id)
		default:
			w.seen["an object that is named as pending"]++
		}
	}
}

func (w *world) checkRefusal(refusal string) {
	for n := range addresses {
		if address := addressOf(n); strings.Contains(refusal, address+":") && !w.byTofu[address] {
			w.failf("a needless refusal: %s", refusal)
		}
	}
}
