package program

import (
	"bytes"
	"maps"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// refresh reads every object and stores what it finds, and then loads the stack again.
type refresh struct {
	work      *work
	stack     *inventory
	providers *providers
	// records is the stack with what has been found so far. A preview stores none of it.
	records map[string][]byte
}

func (r *refresh) start(covered func(*object) bool, then func()) {
	r.records = maps.Clone(r.stack.records)
	for _, w := range r.stack.stored.Repairs {
		r.records[w.Key] = w.Value
	}
	all := join(func() {
		if !r.work.halted {
			r.stack.loadAndMend("mend-refreshed", r.records, then)
		}
	})
	for _, o := range r.stack.objects {
		if o.Custom && !o.IsProvider() && !o.Missing && covered(o) {
			r.read(o, all.add())
		} else {
			r.work.report.refreshed(o, nil)
		}
	}
	all.close()
}

func (r *refresh) read(o *object, then func()) {
	r.providers.with(o.URN, o.Provider, func(p *provider) {
		c := engine.Call{Key: "reread/" + o.Key(), Address: o.URN, Type: o.Type(), Paths: r.providers.paths.of(p, o.URN, o.Inputs, fromState)}
		c.Scope = r.stack.scope(o.Resource, p)
		if !r.work.preview {
			c.Action = engine.ActionRefresh
		}
		job := task.Job{Read: &task.ReadJob{Known: o.Resource, Compare: !o.External}}
		query(r.work, p, c, job, func(reading *task.Reading) { r.store(o, reading, then) })
	})
}

func (r *refresh) store(o *object, reading *task.Reading, then func()) {
	r.work.report.refreshed(o, reading)
	write := reading.Over(o.Resource).Put()
	switch {
	case reading.Gone:
		write = o.Remove()
		r.stack.vanished[o.URN] = true
		delete(r.records, write.Key)
	case bytes.Equal(write.Value, r.records[write.Key]):
		then()
		return
	default:
		r.records[write.Key] = write.Value
	}
	r.work.commit("refresh/"+write.Key, engine.Edit{Writes: []engine.Write{write}}, then)
}
