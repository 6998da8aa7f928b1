package lease_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/test/etcdtest"
)

var seeds = flag.Uint64("seeds", 3, "how many random histories to check")

// event is what happens to a ticket under one key.
type event struct {
	verb  string // enqueue, acquire or end
	id    string
	claim lease.Claim
}

// place is a ticket in the model of one key.
type place struct {
	id   string
	max  int
	held bool
}

// fairSemaphore is the specification. A ticket is acquired only from among the
// first Max, so nobody is starved, and never beyond the Max of any holder.
var fairSemaphore = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(event).claim.Key
			byKey[key] = append(byKey[key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init:  func() any { return []place(nil) },
	Equal: func(a, b any) bool { return slices.Equal(a.([]place), b.([]place)) },
	Step: func(state, input, _ any) (bool, any) {
		line, e := slices.Clone(state.([]place)), input.(event)
		i := slices.IndexFunc(line, func(p place) bool { return p.id == e.id })
		switch {
		case e.verb == "enqueue":
			return true, append(line, place{id: e.id, max: e.claim.Max})
		case i < 0:
			return false, nil
		case e.verb == "end":
			return true, slices.Delete(line, i, i+1)
		}
		line[i].held = true
		holders, limit := 0, e.claim.Max
		for _, p := range line {
			if p.held {
				holders, limit = holders+1, min(limit, p.max)
			}
		}
		return i < e.claim.Max && holders <= limit, line
	},
}

// trial is one random history.
type trial struct {
	client *clientv3.Client
	start  time.Time

	mu      sync.Mutex
	history []porcupine.Operation
	endings map[string]int
}

// note records that something took effect between a time and now.
func (tr *trial) note(verb string, r lease.Request, from time.Time) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, c := range r.Claims {
		tr.history = append(tr.history, porcupine.Operation{
			Input: event{verb, r.ID, c}, Call: int64(from.Sub(tr.start)), Return: int64(time.Since(tr.start)),
		})
	}
}

const trialQuarantine = 50 * time.Millisecond

// actor makes requests one after another, and ends each in one of the ways there are.
func (tr *trial) actor(t *testing.T, name string, random *rand.Rand) {
	p := newProcess(t, tr.client, name)
	for i := range 20 {
		r := lease.Request{ID: fmt.Sprint(name, "-", i)}
		for _, k := range random.Perm(4)[:1+random.IntN(3)] {
			r.Claims = append(r.Claims, lease.Claim{Key: fmt.Sprint(k), Max: 1 + k/2 + random.IntN(2)})
		}
		ending := []string{"cancelled", "waiter dies", "owner dies", "holder dies", "released"}[min(random.IntN(16), 4)]
		die := func() {
			p.Close()
			check(t, p.session.Close(context.Background()))
			p = newProcess(t, tr.client, "after "+r.ID)
		}
		from := time.Now()
		check(t, p.Enqueue(t.Context(), r))
		tr.note("enqueue", r, from)

		var worker *lease.Session
		if ending != "cancelled" && ending != "waiter dies" {
			worker = newSession(t, tr.client, "worker "+r.ID, time.Minute)
			p.awaitReady(r.ID)
			from = time.Now()
			if !p.take(r.ID, worker.Key(), trialQuarantine) {
				t.Errorf("%s was ready but could not be taken", r.ID)
			}
			tr.note("acquire", r, from)
		}
		if ending == "owner dies" {
			die()
		}
		time.Sleep(time.Duration(random.IntN(5)) * time.Millisecond) // The call, or the user's patience.
		from = time.Now()
		switch ending {
		case "waiter dies":
			die()
		case "holder dies":
			// The call may go on for the quarantine, so the permit must too.
			from = from.Add(trialQuarantine)
			check(t, worker.Close(t.Context()))
			eventually(t, r.ID+" is reaped", func() bool {
				exists, _ := p.Take(r.ID, "", 0)
				return !holds(t, tr.client, exists)
			})
		default:
			p.do(p.Release(r.ID))
		}
		tr.note("end", r, from)
		tr.mu.Lock()
		tr.endings[ending]++
		tr.mu.Unlock()
	}
}

// TestRandomHistories shows that there is no excess holder and no overtaking, by
// the model, and no deadlock, by ending. -seeds sets how many it tries.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			tr := &trial{client: etcdtest.Client(t), start: time.Now(), endings: map[string]int{}}
			var actors sync.WaitGroup
			for a := range uint64(6) {
				name := fmt.Sprint("actor", a)
				actors.Go(func() { t.Run(name, func(t *testing.T) { tr.actor(t, name, rand.New(rand.NewPCG(seed, a))) }) })
			}
			actors.Wait()
			if result := porcupine.CheckOperationsTimeout(fairSemaphore, tr.history, patience); result != porcupine.Ok {
				t.Errorf("the history of %d events is %s", len(tr.history), result)
			}
			t.Log(tr.endings)
			if locks := newProcess(t, tr.client, "judge").List(); len(locks) > 0 {
				t.Errorf("left over: %+v", locks)
			}
		})
	}
}

func TestTheModelBites(t *testing.T) {
	for name, script := range map[string][]event{
		"excess holder": {{"enqueue", "a", gateway}, {"acquire", "a", gateway}, {"enqueue", "b", lease.Claim{Key: "gw", Max: 2}}, {"acquire", "b", lease.Claim{Key: "gw", Max: 2}}},
		"overtaking":    {{"enqueue", "a", gateway}, {"enqueue", "b", gateway}, {"acquire", "b", gateway}},
	} {
		var history []porcupine.Operation
		for i, e := range script {
			history = append(history, porcupine.Operation{Input: e, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		if porcupine.CheckOperations(fairSemaphore, history) {
			t.Errorf("%s passes", name)
		}
	}
}
