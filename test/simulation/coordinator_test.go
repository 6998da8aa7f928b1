package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

type coordinator struct {
	process
	w  *world
	id string
}

func (w *world) startCoordinator(i int) {
	replace(&w.coordinators, i, func(c *coordinator) bool { return c.dead }, func() *coordinator {
		c := &coordinator{w: w}
		c.newTerm()
		w.after(w.upTo(200*time.Millisecond), &c.process, c.takeOrphans)
		return c
	})
}

func (c *coordinator) newTerm() {
	c.w.count++
	c.id = fmt.Sprint("coordinator", c.w.count)
	c.w.etcd.keepAlive(c.id, &c.process, c.newTerm)
}

func (c *coordinator) takeOrphans() {
	for _, r := range c.w.runs {
		if r.open && c.w.etcd.alive(c.id) && (len(r.owners) == 0 || !c.w.etcd.alive(r.owner().term)) {
			c.own(r)
		}
	}
	c.w.after(time.Second/2, &c.process, c.takeOrphans)
}

// owner is one coordinator's hold on a run. It goes on acting until a commit
// fails, without looking at its lease: the fences alone must keep it harmless.
type owner struct {
	c       *coordinator
	run     *stackRun
	term    string
	sched   *sched.Scheduler
	program *program
	over    bool
	wake    time.Time
}

func (c *coordinator) own(r *stackRun) {
	w := c.w
	o := &owner{c: c, run: r, term: c.id}
	r.owners = append(r.owners, o)
	w.log("%s owns %s, epoch %d", c.id, r.id, len(r.owners))
	entries := slices.Clone(r.journal)
	r.stack.Clone().Rewind(entries)
	var workers []messages.Worker
	for _, id := range slices.Sorted(maps.Keys(w.etcd.workers)) {
		workers = append(workers, w.etcd.workers[id])
	}
	o.sched = sched.New(sched.Config{
		Run: r.id, Epoch: uint32(len(r.owners)), Quarantine: quarantine, Patience: deadline, Parallelism: r.parallelism,
		Retry: func(_, text string, _ int, _ float64) (time.Duration, bool) {
			return 100 * time.Millisecond, strings.Contains(text, "busy")
		},
		Rand: w.rng, Occupancy: &sched.Occupancy{}, Past: journal.Recall(entries),
	}, w.now, workers)
	o.sched.Halt(w.now, r.halt)
	o.program = newProgram(o)
	o.step()
}

func (o *owner) event(after time.Duration, do func()) {
	if !o.over {
		o.c.w.after(after, &o.c.process, func() {
			if !o.over {
				do()
				o.step()
			}
		})
	}
}

func (o *owner) fenced() bool { return !o.c.w.etcd.alive(o.term) || o.run.owner() != o }

func (o *owner) step() {
	w := o.c.w
	for more := true; more; {
		out := o.sched.Step(w.now)
		w.etcd.enqueue(o, out.Enqueue)
		if c := out.Commit; c != nil {
			w.after(w.upTo(20*time.Millisecond), nil, func() { o.commit(c) })
		}
		o.send(out.Sends)
		for _, d := range out.Deliveries {
			o.program.deliver(d)
		}
		more = len(out.Deliveries) > 0
	}
	if o.program.finished() && o.sched.Settled() {
		if o.over = true; !o.fenced() {
			w.log("%s ends", o.run.id)
			o.run.open = false
			o.send(o.sched.Close())
		}
	} else if at := o.sched.Deadline(); !o.wake.After(w.now) || at.Before(o.wake) {
		o.wake = at
		o.event(at.Sub(w.now), func() {})
	}
}

func (o *owner) commit(c *sched.Commit) {
	w := o.c.w
	if o.fenced() {
		o.event(0, func() { o.over = true })
		return
	}
	for _, e := range c.Entries {
		o.run.stack.Apply(&e)
		e.Writes, e.Marks = nil, nil
		o.run.journal = append(o.run.journal, e)
	}
	w.etcd.applyPermits(c)
	o.event(w.upTo(20*time.Millisecond), func() { o.sched.Committed(w.now) })
}

func (o *owner) send(sends []sched.Send) {
	for _, s := range sends {
		for _, wk := range o.c.w.workers {
			if wk.peer == s.To {
				o.c.w.send(&wk.process, func() {
					wk.agenda.Orders(o.c.w.now, o.term, s.Orders)
					wk.step()
				})
			}
		}
	}
}
