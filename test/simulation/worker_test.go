package simulation

import (
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/worker/attempts"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

type worker struct {
	process
	w      *world
	id     string
	peer   wire.Peer
	slots  int
	agenda *attempts.Agenda
	// running holds, for each task that runs, how to interrupt it.
	running    map[attempts.Ref]func()
	components map[attempts.Ref]*component
	// left is called when a drain is over.
	left func()
}

func (w *world) startWorker(i int) {
	replace(&w.workers, i, func(wk *worker) bool { return wk.dead }, func() *worker {
		wk := &worker{w: w, slots: 1 + w.rng.IntN(4), running: map[attempts.Ref]func(){}, components: map[attempts.Ref]*component{}}
		wk.agenda, wk.peer = attempts.New(wk.slots), wire.Peer{Role: wire.Worker, ID: fmt.Sprint("process", w.count)}
		wk.incarnate()
		wk.tick()
		return wk
	})
}

func (wk *worker) info() messages.Worker {
	return messages.Worker{ID: wk.id, Peer: wk.peer, Pool: messages.DefaultPool, Slots: wk.slots, Draining: wk.left != nil}
}

func (wk *worker) incarnate() {
	wk.w.count++
	wk.id = fmt.Sprint("worker", wk.w.count)
	wk.agenda.Incarnate(wk.w.now, wk.id)
	wk.w.etcd.keepAlive(wk.id, &wk.process, wk.incarnate)
	wk.w.etcd.announce(wk.info())
}

func (wk *worker) tick() {
	wk.step()
	wk.w.after(attempts.Tick, &wk.process, wk.tick)
}

func (wk *worker) drain(place int) {
	wk.w.log("drain %s", wk.id)
	wk.left = func() { wk.w.startWorker(place) }
	wk.agenda.Drain(wk.w.now)
	if wk.w.etcd.alive(wk.id) {
		wk.w.etcd.announce(wk.info())
	}
	// As in a rolling upgrade, its successor starts at once.
	wk.w.startWorker(len(wk.w.workers))
}

func (wk *worker) step() {
	w := wk.w
	out := wk.agenda.Step(w.now, w.etcd.alive(wk.id))
	if busy, _ := wk.agenda.Load(); busy > wk.slots {
		w.fail("%s runs %d calls in %d slots", wk.id, busy, wk.slots)
	}
	for _, r := range out.Reports {
		for _, o := range w.run(r.Report.Run).owners {
			if o.term == r.To {
				w.send(nil, func() { o.event(0, func() { o.sched.Report(w.now, wk.peer, r.Report) }) })
			}
		}
	}
	for _, start := range out.Start {
		wk.start(start)
	}
	for _, ref := range out.Stop {
		if interrupt := wk.running[ref]; interrupt != nil {
			w.after(0, &wk.process, interrupt)
		}
	}
	for _, a := range out.Answers {
		if c := wk.components[a.Ref]; c != nil {
			w.after(0, &wk.process, func() { c.answered(a) })
		}
	}
	for _, id := range out.Inquire {
		if !w.run(id).open {
			w.send(&wk.process, func() { wk.agenda.Closed(w.now, id) })
		}
	}
	for _, late := range out.Late {
		w.send(nil, func() {
			w.run(late.Run).late(wk.peer, late)
			w.send(&wk.process, func() { wk.agenda.Recorded(attempts.Ref{Run: late.Run, Attempt: late.Done.Attempt}) })
		})
	}
	if wk.left != nil && wk.agenda.Idle() {
		wk.dead = true
		w.etcd.revoke(wk.id)
		wk.left()
	}
}

func (w *world) run(id string) *stackRun {
	return w.runs[slices.IndexFunc(w.runs, func(r *stackRun) bool { return r.id == id })]
}

func (wk *worker) start(start attempts.Start) {
	ref := attempts.Ref{Run: start.Run, Attempt: start.Task.Attempt}
	// finish reports whether the result is the first, and so the one that counts.
	finish := func(result engine.Result) bool {
		if wk.running[ref] == nil {
			return false
		}
		delete(wk.running, ref)
		delete(wk.components, ref)
		wk.agenda.Finished(wk.w.now, ref.Run, messages.Done{Attempt: ref.Attempt, Result: result})
		wk.step()
		return true
	}
	wk.running[ref] = func() { finish(engine.Result{Status: engine.Unknown}) }
	if start.Task.Effect == engine.Session {
		wk.components[ref] = startComponent(wk, ref)
	} else {
		wk.w.cloud.call(wk, start, finish)
	}
}
