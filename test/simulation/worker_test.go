package simulation

import (
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/worker/attempts"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// worker stands in for package worker: one of the fleet's, or the one inside a CLI.
type worker struct {
	process
	w     *world
	peer  wire.Peer
	pool  string
	slots int
	id    string
	lease *lease
	// deadline is when its providers are stopped, unless it hears from the fleet.
	deadline time.Time
	draining bool
	agenda   *attempts.Agenda
	running  map[attempts.Ref]*call
}

// call is a task that a worker has started.
type call struct {
	attempts.Start
	w      *world
	worker *worker
	run    *run
	ref    attempts.Ref
	// incarnation is the id under which its worker started it.
	incarnation string
	// answers takes the replies to a session's asks.
	answers map[int]func([]byte)

	// ends is when the cloud has done the call, whatever becomes of the worker.
	ends time.Time
	// limits are those that it counts against until then.
	limits []limit
	made   []*object
	// unanswered says that the provider dies over it.
	unanswered bool
	// stopped is when its provider stopped working on it without an answer.
	stopped time.Time
	// subjects are the addresses and ids that it changes.
	subjects []string
}

func (w *world) startWorker(place int) { w.places[place] = newWorker(w, messages.DefaultPool) }

func newWorker(w *world, pool string) *worker {
	wk := &worker{w: w, peer: wire.Peer{Role: wire.Worker, ID: w.newName("process")}, pool: pool, slots: 1 + w.rng.IntN(4), running: map[attempts.Ref]*call{}}
	wk.agenda = attempts.New(wk.slots)
	w.workers = append(w.workers, wk)
	wk.incarnate()
	wk.tick()
	return wk
}

func (w *world) workerAt(peer wire.Peer) *worker {
	return w.workers[slices.IndexFunc(w.workers, func(wk *worker) bool { return wk.peer == peer })]
}

func (wk *worker) info() messages.Worker {
	return messages.Worker{ID: wk.id, Peer: wk.peer, Pool: wk.pool, Slots: wk.slots, Draining: wk.draining, Cutoff: cutoff}
}

func (wk *worker) tick() {
	wk.holdOnIfEtcdIsDown()
	wk.step()
	wk.w.after(attempts.Tick, &wk.process, wk.tick)
}

func (wk *worker) drain() {
	wk.draining = true
	wk.agenda.Drain(wk.w.now)
	info := wk.info()
	wk.w.etcd.request(&wk.process, func() { wk.w.etcd.announce(info) })
}

func (wk *worker) step() {
	w := wk.w
	out := wk.agenda.Step(w.now, wk.lease.valid(w.now))
	if busy, _ := wk.agenda.Load(); busy > wk.slots {
		w.fail("%s runs %d calls in %d slots", wk.id, busy, wk.slots)
	}
	for _, r := range out.Reports {
		for _, o := range w.run(r.Report.Run).owners {
			if o.term == r.To {
				w.send(&wk.process, &o.c.process, o.event(func(d *driver.Driver) { d.Report(w.now, wk.peer, r.Report) }))
			}
		}
	}
	for _, start := range out.Start {
		wk.start(start)
	}
	// out.Interrupt is left out: these providers do not heed it.
	for _, ref := range out.Stop {
		if c := wk.running[ref]; c != nil {
			c.after(0, func() { c.finish(noAnswer()) })
		}
	}
	for _, a := range out.Answers {
		if c := wk.running[a.Ref]; c != nil {
			c.after(0, func() { c.answers[a.Ask](a.Data) })
		}
	}
	for _, id := range out.Inquire {
		wk.request(func() bool { return !w.run(id).open }, func() { wk.agenda.Closed(w.now, id) })
	}
	for _, late := range out.Late {
		wk.request(func() bool { return w.run(late.Run).takeLate(wk.peer, late) }, func() { wk.agenda.Recorded(late) })
	}
	if wk.draining && wk.agenda.Idle() && !wk.dead {
		wk.leave()
	}
}

// request has any coordinator run serve in etcd, and runs then if that reports true.
func (wk *worker) request(serve func() bool, then func()) {
	w := wk.w
	w.send(&wk.process, &w.etcd.process, func() {
		if serve() {
			w.send(nil, &wk.process, then)
		}
	})
}

func noAnswer() engine.Result {
	return engine.Result{Status: engine.Unknown, Diags: diag.Errorf("No answer", "The provider has ended.")}
}

func (wk *worker) start(start attempts.Start) {
	w := wk.w
	c := &call{Start: start, w: w, worker: wk, run: w.run(start.Run), incarnation: wk.id}
	c.ref = attempts.Ref{Run: start.Run, Attempt: start.Task.Attempt}
	wk.running[c.ref] = c
	if start.Task.Effect != engine.Read {
		c.auditStart()
	}
	if start.Task.Effect == engine.Session {
		c.answers = map[int]func([]byte){}
		c.after(w.upTo(100*time.Millisecond), func() { c.run.stack.project.(*pulumiProject).runSession(c) })
		return
	}
	result := c.execute()
	took := max(c.ends.Sub(w.now), w.upTo(20*time.Millisecond))
	if c.unanswered {
		took /= 2
	}
	c.after(took, func() { c.finish(result) })
}

func (c *call) execute() engine.Result {
	switch {
	case c.Task.Effect == engine.Read && c.w.strikes(rough, 0.005):
		return noAnswer()
	case c.Seat.Kind == engine.PathsKind:
		return engine.Result{}
	case c.Seat.Kind == messages.BatchKind:
		return c.runAdapter()
	}
	return c.run.stack.project.execute(c)
}

// after runs do on the call's worker, unless the call has ended by then.
func (c *call) after(d time.Duration, do func()) {
	c.w.after(d, &c.worker.process, func() {
		if c.worker.running[c.ref] == c {
			do()
			c.worker.step()
		}
	})
}

func (c *call) finish(result engine.Result) {
	delete(c.worker.running, c.ref)
	if result.Status == engine.Unknown {
		c.stop()
	} else {
		for _, o := range c.made {
			o.witness = c.worker
		}
	}
	c.worker.agenda.Finished(c.w.now, c.ref.Run, messages.Done{Attempt: c.ref.Attempt, Result: result})
}

func (c *call) stop() {
	if c.stopped.IsZero() {
		c.stopped = c.w.now
	}
}

// ask sends a session's message to the program.
func (c *call) ask(data []byte, answer func([]byte)) {
	if seq, ok := c.worker.agenda.Ask(c.ref, data); ok {
		c.answers[seq] = answer
	}
}
