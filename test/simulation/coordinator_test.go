package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	pulumi "github.com/flotilla-iac/flotilla/internal/pulumi/program"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	terraform "github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

var programs = map[string]engine.Program{job.Language: terraform.Run, task.Language: pulumi.Program}

type coordinator struct {
	process
	w         *world
	term      *lease
	occupancy sched.Occupancy
}

func newCoordinator(w *world) *coordinator {
	c := &coordinator{w: w}
	c.newTerm()
	w.after(w.upTo(200*time.Millisecond), &c.process, c.takeOrphans)
	return c
}

func (c *coordinator) newTerm() {
	c.term = c.w.etcd.grant(c.w.newName("coordinator"), &c.process, func() bool { return true }, c.newTerm)
}

// kill ends the process, and has another started in its place.
func (c *coordinator) kill() {
	w := c.w
	if c.dead {
		return
	}
	c.dead = true
	// One that is stopped gives its lease back, so its calls are still running at the takeover.
	if w.rng.IntN(2) == 0 {
		w.etcd.request(&c.process, func() { w.etcd.revoke(c.term.id) })
	}
	w.after(w.upTo(leaseTTL), nil, func() { w.coordinators[slices.Index(w.coordinators, c)] = newCoordinator(w) })
}

func (c *coordinator) takeOrphans() {
	term := c.term.id
	c.w.etcd.request(&c.process, func() {
		for _, r := range c.w.runs {
			if r.orphaned() && c.w.etcd.alive(term) {
				c.claim(r, term)
			}
		}
	})
	c.w.after(time.Second/2, &c.process, c.takeOrphans)
}

// owner is one coordinator's hold on a run, and stands in for package run. It goes on
// until a write fails, without looking at its lease: the fences alone must keep it harmless.
type owner struct {
	w    *world
	c    *coordinator
	run  *run
	term string
	// driver is nil before the owner has started, and after it has stopped.
	driver *driver.Driver
	wake   time.Time

	program *host.Coroutine
	// replies are on their way to the program.
	replies []host.Reply
	// tickets wait to be put into etcd, or are on their way there.
	tickets []turns.Request
	values  valueAudit
}

// claim runs in etcd.
func (c *coordinator) claim(r *run, term string) {
	w := c.w
	if len(r.owners) > 0 {
		r.description.PassTo(term)
		w.seen["takeover"]++
	} else {
		r.stack.NoteUnsettled(nil)
	}
	o := &owner{w: w, c: c, run: r, term: term}
	r.owners = append(r.owners, o)
	w.log("%s owns %s, epoch %d", term, r.id, len(r.owners))
	entries := slices.Clone(r.journal)
	found := r.stack.Clone()
	found.Rewind(entries)
	cfg := driver.Config{
		Run: r.description, Epoch: uint32(len(r.owners)), Request: &r.request,
		Found: found, Past: journal.Recall(entries), Saved: maps.Clone(r.saved), Workers: w.etcd.roster(),
		Quarantine: quarantine, Patience: time.Minute, Rand: w.rng, Occupancy: &c.occupancy,
		Hide: func(key string) string { return key },
	}
	w.etcd.notify(&c.process, func() {
		o.driver = driver.New(cfg, w.now)
		o.step()
	})
}

// event returns a function that tells the driver of something, and does what follows.
func (o *owner) event(tell func(*driver.Driver)) func() {
	return func() {
		if o.driver != nil {
			tell(o.driver)
			o.step()
		}
	}
}

func (o *owner) step() {
	w := o.w
	work := o.driver.Step(w.now)
	if work.Start != nil {
		o.startProgram(*work.Start)
	}
	o.tellProgram(work.Replies)
	if work.Kill {
		o.killProgram()
	}
	o.enqueue(work.Enqueue)
	if work.Commit != nil {
		o.write(func() {
			o.run.commit(work.Commit)
			o.values.noteCommit(work.Commit)
		}, o.event(func(d *driver.Driver) { d.Committed(w.now) }))
	}
	for _, errand := range work.Errands {
		o.runErrand(errand)
	}
	o.send(work.Sends)
	for _, e := range work.Events {
		if e.Question {
			w.after(w.upTo(time.Second/2), &o.c.process, o.event(func(d *driver.Driver) { d.Answer(w.now, true) }))
		}
	}
	if work.End != nil {
		d := o.driver
		o.quit()
		o.write(func() { o.run.end(*work.End) }, func() { o.send(d.Close()) })
		return
	}
	if at := o.driver.Deadline(); !o.wake.After(w.now) || at.Before(o.wake) {
		o.wake = at
		w.at(at, &o.c.process, o.event(func(*driver.Driver) {}))
	}
}

func (o *owner) quit() {
	if o.driver != nil {
		o.driver.Vacate()
		o.driver = nil
		o.killProgram()
	}
}

func (o *owner) fenced() bool { return !o.w.etcd.alive(o.term) || !o.run.open }

// write runs store in etcd under the fence, and then confirmed in the coordinator.
func (o *owner) write(store, confirmed func()) {
	e := o.w.etcd
	e.request(&o.c.process, func() {
		if o.fenced() {
			e.answer(&o.c.process, o.quit)
			return
		}
		store()
		e.answer(&o.c.process, confirmed)
		e.writes++
		if e.writes == o.w.takeOverAt {
			o.w.log("FAULT kill %s after write %d", o.term, e.writes)
			o.c.kill()
		}
	})
}

// enqueue keeps the tickets in order among themselves, but not with commits.
func (o *owner) enqueue(requests []turns.Request) {
	idle := len(o.tickets) == 0
	o.tickets = append(o.tickets, requests...)
	if !idle || len(requests) == 0 {
		return
	}
	e := o.w.etcd
	e.request(&o.c.process, func() {
		if !e.alive(o.term) {
			e.answer(&o.c.process, o.quit)
			return
		}
		e.enqueue(o, requests)
		e.answer(&o.c.process, o.event(func(d *driver.Driver) {
			d.Enqueued(len(requests))
			later := o.tickets[len(requests):]
			o.tickets = nil
			o.enqueue(later)
		}))
	})
}

func (o *owner) runErrand(e driver.Errand) {
	w := o.w
	done := func(result driver.Result) func() {
		return o.event(func(d *driver.Driver) { d.Done(w.now, e.ID, result) })
	}
	switch {
	case e.Read != nil:
		w.after(w.upTo(20*time.Millisecond), &o.c.process, done(driver.Result{Found: w.outside.read(*e.Read)}))
	case e.Save != nil:
		o.write(func() { o.run.saved[e.Save.Name] = e.Save.Value }, done(driver.Result{}))
	case e.Describe != nil:
		o.write(func() { o.run.description = *e.Describe }, done(driver.Result{}))
	case e.KeepFiles:
		o.write(func() {}, done(driver.Result{}))
	case e.Barrier != nil:
		w.etcd.request(&o.c.process, func() {
			w.etcd.writeBarrier(o, *e.Barrier, func(result driver.Result) { w.etcd.answer(&o.c.process, done(result)) })
		})
	default:
		w.fail("the simulation has no model of the errand %+v", e)
	}
}

func (o *owner) send(sends []sched.Send) {
	w := o.w
	for _, s := range sends {
		o.values.audit(w, s.Orders.Replies)
		wk := w.workerAt(s.To)
		w.send(&o.c.process, &wk.process, func() {
			wk.agenda.Orders(w.now, o.term, s.Orders)
			wk.step()
		})
	}
}

func (o *owner) startProgram(start host.Start) {
	// A window of a few calls makes the host hold requests back, as a large run does.
	window := o.w.rng.IntN(2) * 4000
	o.program = host.NewCoroutine(host.Config{Programs: programs, Now: o.w.outside.now, Random: o.w.outside, Window: window}, start)
	o.w.after(0, &o.c.process, o.event(o.runProgram))
}

func (o *owner) tellProgram(replies []host.Reply) {
	if len(o.replies) == 0 && len(replies) > 0 {
		o.w.after(o.w.upTo(5*time.Millisecond), &o.c.process, o.event(o.runProgram))
	}
	o.replies = append(o.replies, replies...)
}

func (o *owner) runProgram(d *driver.Driver) {
	replies := o.replies
	o.replies = nil
	if o.program != nil {
		requests := o.program.Step(replies)
		o.values.noteRequests(requests)
		d.Program(o.w.now, requests)
	}
}

func (o *owner) killProgram() {
	if o.program != nil {
		o.program.Stop()
		o.program = nil
	}
}
