package program

import (
	"bytes"
	"maps"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// refresh reads objects and stores what it finds. A preview keeps that only in the inventory.
type refresh struct {
	work      *work
	stack     *inventory
	providers *providers
}

func newRefresh(w *work, stack *inventory, ps *providers) *refresh {
	// The records that the run found must not be changed.
	stack.records = maps.Clone(stack.records)
	return &refresh{work: w, stack: stack, providers: ps}
}

// all reads the objects that are covered, and then loads the stack again.
func (r *refresh) all(covered func(*object) bool, then func()) {
	for _, w := range r.stack.stored.Repairs {
		r.stack.records[w.Key] = w.Value
	}
	all := join(func() {
		if !r.work.halted {
			r.stack.loadAndMend("mend-refreshed", r.stack.records, then)
		}
	})
	for _, o := range r.stack.objects {
		switch {
		case !covered(o):
		case o.Custom && !o.IsProvider() && !o.Missing:
			r.read(o, all.add())
		default:
			r.work.report.refreshed(o, nil)
			step := &task.Event{Op: task.OpRefresh, Old: o.Resource, New: o.Resource}
			r.work.events.begin(step)
			step.Found = task.OpSame
			r.work.events.end(step)
		}
	}
	all.close()
}

// read leaves an object as its provider has it, or gone.
func (r *refresh) read(o *object, then func()) {
	r.providers.with(o.URN, o.Provider, func(p *provider) {
		c := engine.Call{Key: "reread/" + o.Key(), Address: o.URN, Type: o.Type(), Paths: r.providers.paths.of(p, o.URN, o.Inputs, fromState)}
		c.Scope = r.stack.scope(o.Resource, p)
		if !r.work.preview {
			c.Action = engine.ActionRefresh
		}
		before := *o.Resource
		step := &task.Event{Op: task.OpRefresh, Old: &before, New: &before}
		r.work.events.begin(step)
		failed := func(why diag.List, _ []byte) {
			r.work.events.fail(step, why)
			r.work.fail(why)
		}
		job := task.Job{Read: &task.ReadJob{Known: o.Resource, Compare: !o.External}}
		try(r.work, p, c, job, failed, func(reading *task.Reading) {
			step.Found = r.work.report.refreshed(o, reading)
			step.Diff = reading.Drift
			step.New = nil
			if !reading.Gone {
				step.New = reading.Over(o.Resource)
			}
			r.store(o, step.New, func() {
				r.work.events.end(step)
				then()
			})
		})
	})
}

func (r *refresh) store(o *object, now *record.Resource, then func()) {
	write := o.Remove()
	if now == nil {
		o.gone = true
		r.stack.vanished[o.URN] = true
		delete(r.stack.records, write.Key)
	} else {
		*o.Resource = *now
		write = o.Put()
		if bytes.Equal(write.Value, r.stack.records[write.Key]) {
			then()
			return
		}
		r.stack.records[write.Key] = write.Value
	}
	r.work.commit("refresh/"+write.Key, engine.Edit{Writes: []engine.Write{write}}, then)
}
