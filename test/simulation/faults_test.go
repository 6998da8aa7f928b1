package simulation

import (
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// fault is something that befalls a process, a link or a run.
type fault struct {
	name   string
	least  weather
	strike func(w *world) (victim string)
}

var faults = []fault{
	{"kill a coordinator", gentle, func(w *world) string {
		c := w.someCoordinator()
		c.kill()
		return c.term.id
	}},
	{"pause a coordinator", gentle, func(w *world) string {
		c := w.someCoordinator()
		w.prolong(&c.frozen)
		return c.term.id
	}},
	{"cut a coordinator off one way", gentle, func(w *world) string {
		c := w.someCoordinator()
		w.cutOneWay(&c.nats, &c.etcd)
		return c.term.id
	}},
	{"cut a worker off NATS one way", gentle, func(w *world) string {
		wk := w.someWorker()
		w.cutOneWay(&wk.nats)
		return wk.id
	}},
	{"stall a worker, a CLI or etcd within the cutoff", gentle, func(w *world) string {
		if w.stalled {
			return "nobody"
		}
		w.stalled = true
		wk, cli := w.someWorker(), w.someRun().cli
		victim := w.rng.IntN(3)
		p := []*process{&wk.process, &cli.process, &w.etcd.process}[victim]
		p.frozen = latest(p.frozen, w.now.Add(leaseTTL+w.upTo(cutoff-leaseTTL/2)))
		return []string{wk.id, cli.id, "etcd"}[victim]
	}},
	{"cut a worker off one way", rough, func(w *world) string {
		wk := w.someWorker()
		w.cutOneWay(&wk.nats, &wk.etcd)
		return wk.id
	}},
	{"kill a worker", rough, func(w *world) string {
		place := w.rng.IntN(len(w.places))
		wk := w.places[place]
		if !wk.dead {
			wk.kill()
			w.after(w.upTo(leaseTTL), nil, func() { w.startWorker(place) })
		}
		return wk.id
	}},
	{"pause a worker", rough, func(w *world) string {
		wk := w.someWorker()
		w.prolong(&wk.frozen)
		return wk.id
	}},
	{"slow a worker down", rough, func(w *world) string {
		wk := w.someWorker()
		w.prolong(&wk.slow)
		return wk.id
	}},
	{"drain a worker", rough, func(w *world) string {
		place := w.rng.IntN(len(w.places))
		wk := w.places[place]
		if !wk.dead {
			w.after(0, &wk.process, wk.drain)
			// As in a rolling upgrade, its successor starts at once.
			w.startWorker(place)
		}
		return wk.id
	}},
	{"stall etcd", rough, func(w *world) string {
		w.prolong(&w.etcd.frozen)
		// After an election every lease starts afresh. After a pause those that are due end.
		if w.rng.IntN(2) == 0 {
			w.etcd.extendLeases(w.etcd.frozen)
		}
		return "etcd"
	}},
	{"kill a CLI", rough, func(w *world) string {
		r := w.someRun()
		r.cli.kill()
		return r.id
	}},
	{"cancel a run", rough, func(w *world) string { return w.someRun().stop(engine.Cancel) }},
	{"abort a run", rough, func(w *world) string { return w.someRun().stop(engine.Abort) }},
	{"abort a run whose call hangs on a paused worker", rough, func(w *world) string {
		i := slices.IndexFunc(w.cloud.calls, func(c *call) bool { return c.lives() && c.stopped.IsZero() })
		if i < 0 {
			return "nobody"
		}
		c := w.cloud.calls[i]
		c.worker.frozen = latest(c.worker.frozen, w.now.Add(5*leaseTTL))
		c.ends = latest(c.ends, c.worker.frozen)
		return c.run.stop(engine.Abort)
	}},
}

func (w *world) planFaults() {
	if w.weather == calm {
		return
	}
	w.loss = w.rng.Float64() * w.rng.Float64() * 0.2
	w.repeat = w.rng.Float64() * 0.2
	w.holdUp = w.rng.Float64() * w.rng.Float64() * 0.2
	for planned := w.rng.IntN(7); planned > 0; {
		f := faults[w.rng.IntN(len(faults))]
		if f.least > w.weather {
			continue
		}
		planned--
		w.after(w.upTo(storm), nil, func() {
			w.seen[f.name]++
			w.log("FAULT %s: %s", f.name, f.strike(w))
		})
	}
}

// prolong makes a fault last, at times for longer than a worker's cutoff.
func (w *world) prolong(until *time.Time) { *until = latest(*until, w.now.Add(w.upTo(5*leaseTTL))) }

func (w *world) cutOneWay(links ...*link) {
	outwards := w.rng.IntN(2) == 0
	for _, l := range links {
		if outwards {
			w.prolong(&l.mute)
		} else {
			w.prolong(&l.deaf)
		}
	}
}

func (w *world) someCoordinator() *coordinator {
	return w.coordinators[w.rng.IntN(len(w.coordinators))]
}
func (w *world) someWorker() *worker { return w.places[w.rng.IntN(len(w.places))] }
func (w *world) someRun() *run       { return w.stacks[w.rng.IntN(len(w.stacks))].latest() }

// stop is the user's word. Like any request it may not get through.
func (r *run) stop(halt engine.Halt) string {
	w := r.stack.w
	if !r.open || len(r.owners) == 0 {
		return "nobody"
	}
	o := r.owner()
	w.send(nil, &o.c.process, o.event(func(d *driver.Driver) { d.Stop(w.now, halt) }))
	return r.id
}
