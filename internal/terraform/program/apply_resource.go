package program

import (
	"iter"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// resourceTasks is how a resource takes part in an apply. The changes that make or check
// something follow start, and end waits for those. Deletions wait for neither: they need
// no configuration.
type resourceTasks struct {
	// expanded works out the instances in all module instances. Without lanes it is start.
	start, expanded, end schedule.ID
	// lanes lets the instances of a module go at their own pace. As under OpenTofu, a
	// resource waits only for its own lane of one that it refers to, but for all lanes
	// of what that one refers to: for its being ready.
	lanes    map[addrs.ModuleInstance]lane
	ready    schedule.ID
	declared expanded
	makes    []making
	// index finds the makes by key. It is built when a reference names one.
	index   map[laneKey][]schedule.ID
	changed bool
}

// lane is the start and end of a resource within one module instance.
type lane struct{ start, end schedule.ID }

type making struct {
	id     schedule.ID
	module addrs.ModuleInstance
	key    addrs.Key
}

type laneKey struct {
	module addrs.ModuleInstance
	key    addrs.Key
}

const anyModule addrs.ModuleInstance = "*"

func (r *resourceTasks) byKey() map[laneKey][]schedule.ID {
	if r.index == nil {
		r.index = map[laneKey][]schedule.ID{}
		for _, m := range r.makes {
			for _, k := range []laneKey{{m.module, m.key}, {anyModule, m.key}} {
				r.index[k] = append(r.index[k], m.id)
			}
		}
	}
	return r.index
}

// find gives the makes with some keys.
func (r *resourceTasks) find(module addrs.ModuleInstance, keys []addrs.Key) iter.Seq[schedule.ID] {
	return func(yield func(schedule.ID) bool) {
		for _, key := range keys {
			for _, id := range r.byKey()[laneKey{module, key}] {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// lanes lists, for the modules that may have several instances, those in which something is made.
func (a *applier) lanes(owners []*graph.Node) map[*graph.Module][]addrs.ModuleInstance {
	lanes := map[*graph.Module][]addrs.ModuleInstance{}
	for i, c := range a.plan.Changes {
		m, in := owners[i].Module, c.Address.Module
		if list := lanes[m]; (makes(c) || a.rechecks(owners[i], c)) && strings.Contains(string(in), "[") && (list == nil || list[len(list)-1] != in) {
			lanes[m] = append(list, in)
		}
	}
	return lanes
}

func (a *applier) addResource(n *graph.Node, lanes []addrs.ModuleInstance) (start, end schedule.ID) {
	if a.resources[n] == nil {
		a.resources[n] = &resourceTasks{}
	}
	r := a.resources[n]
	r.declared = expanded{}
	r.expanded = a.tasks.Add(0, func(t schedule.Turn) { t.End(a.declare(n, a.values.Instances(n.Module)...)) })
	r.end = a.tasks.Add(0, func(t schedule.Turn) {
		r.declared = nil
		a.values.Done(n)
		t.End(true)
	})
	a.tasks.Need(r.end, r.expanded)
	if r.start = r.expanded; len(lanes) == 0 {
		return r.start, r.end
	}
	r.start, r.ready, r.lanes = a.tasks.Join(), a.tasks.Join(), make(map[addrs.ModuleInstance]lane, len(lanes))
	a.tasks.Need(r.expanded, r.start)
	a.tasks.Need(r.ready, r.expanded)
	a.tasks.Need(r.end, r.ready)
	for _, m := range lanes {
		l := lane{a.tasks.Add(0, func(t schedule.Turn) {
			in := a.values.Find(n.Module, m)
			t.End(in == nil || a.declare(n, in))
		}), a.tasks.Join()}
		a.tasks.Need(l.start, r.start)
		a.tasks.Need(l.end, l.start)
		a.tasks.Need(r.end, l.end)
		r.lanes[m] = l
	}
	return r.start, r.end
}

// declare works out a resource's instances in some module instances, where that is still to do.
func (a *applier) declare(n *graph.Node, modules ...*values.Instance) bool {
	declared := a.resources[n].declared
	for _, m := range modules {
		if _, tried := declared[m.Addr]; !tried {
			objects, diags := a.values.ExpandIn(n, m, func(m *values.Instance) bool { return a.selection.HasAny(n, m.Addr) })
			declared[m.Addr] = objects
			a.report(diags)
			for _, key := range a.spare[addrs.AbsResource{Module: m.Addr, Resource: n.Resource.Addr.Resource}] {
				declared.keep(m.Addr, key)
			}
		}
		if declared[m.Addr] == nil {
			return false
		}
	}
	return true
}

// connectLanes makes a resource wait for another lane by lane, and reports whether that was possible.
func (a *applier) connectLanes(n, need *graph.Node) bool {
	r, other := a.resources[n], a.resources[need]
	if r == nil || other == nil || r.lanes == nil || n.Module != need.Module {
		return false
	}
	keys := a.named(n, need)
	for m, l := range r.lanes {
		if keys == nil {
			a.tasks.Need(l.start, other.lanes[m].end)
			a.tasks.Need(l.start, other.ready)
			continue
		}
		a.await(l.start, other, m, keys)
	}
	if slices.Contains(n.Repeats, need) {
		a.connect(r.expanded, other.end, n, need)
	} else {
		a.connect(r.ready, other.end, n, need)
	}
	return true
}

// named gives the keys of the instances of need that n uses, if it names them outright
// and each of them is made in some module instance. Otherwise n waits for the whole.
func (a *applier) named(n, need *graph.Node) []addrs.Key {
	keys, r := n.Keys[need], a.resources[need]
	if r == nil || slices.ContainsFunc(keys, func(key addrs.Key) bool { return r.byKey()[laneKey{anyModule, key}] == nil }) {
		return nil
	}
	return keys
}

// connect makes a task of n wait for the end of what it needs, or for the instances that it names.
func (a *applier) connect(task, end schedule.ID, n, need *graph.Node) {
	keys := a.named(n, need)
	if keys == nil {
		a.tasks.Need(task, end)
		return
	}
	a.await(task, a.resources[need], anyModule, keys)
}

// await makes a task wait for the makes with some keys, and until it can tell the instances.
func (a *applier) await(task schedule.ID, r *resourceTasks, module addrs.ModuleInstance, keys []addrs.Key) {
	told := false
	for id := range r.find(module, keys) {
		a.tasks.Need(task, id)
		told = module != anyModule
	}
	if !told {
		a.tasks.Need(task, r.expanded)
	}
}

func (a *applier) addMake(n *graph.Node, c *plan.Change) schedule.ID {
	r := a.resources[n]
	var id schedule.ID
	cost := 1
	if c.Action == plan.NoOp {
		cost = 0
	}
	id = a.tasks.Add(cost, func(t schedule.Turn) {
		in := &instance{objectID: objectID{addr: c.Address}, node: n, priority: t.Priority()}
		in.objects, in.index = r.declared.find(c.Address)
		a.make(in, c, a.createFirst[id], t.End)
	})
	if c.Action == plan.CreateThenDelete || n.Resource.Config.CreateBeforeDestroy {
		a.createFirst[id] = true
	}
	l, ok := r.lanes[c.Address.Module]
	if !ok {
		l = lane{r.start, r.end}
	}
	a.tasks.Need(id, l.start)
	a.tasks.Need(l.end, id)
	r.makes = append(r.makes, making{id, c.Address.Module, c.Address.Key})
	return id
}
