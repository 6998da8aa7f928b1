package program

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/terraform/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/values"
)

// resourceTasks is how a resource takes part in an apply. start works out its
// instances, the changes that make something follow, and end waits for those.
// Deletions wait for neither: they need no configuration.
type resourceTasks struct {
	start, end schedule.ID
	// lanes lets the instances of a module go at their own pace: within one, a
	// resource waits only for that instance of those that it refers to directly.
	lanes    map[addrs.ModuleInstance]lane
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

func (r *resourceTasks) find(module addrs.ModuleInstance, key addrs.Key) []schedule.ID {
	if r.index == nil {
		r.index = map[laneKey][]schedule.ID{}
		for _, m := range r.makes {
			for _, k := range []laneKey{{m.module, m.key}, {anyModule, m.key}} {
				r.index[k] = append(r.index[k], m.id)
			}
		}
	}
	return r.index[laneKey{module, key}]
}

// lanes lists, for the modules that may have several instances, those in which something is made.
func (a *applier) lanes(owners []*graph.Node) map[*graph.Module][]addrs.ModuleInstance {
	lanes := map[*graph.Module][]addrs.ModuleInstance{}
	for i, c := range a.plan.Changes {
		m, in := owners[i].Module, c.Address.Module
		if list := lanes[m]; makes(c) && strings.Contains(string(in), "[") && (list == nil || list[len(list)-1] != in) {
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
	r.start = a.tasks.Add(0, func(t schedule.Turn) {
		var ok bool
		_, r.declared, ok = a.expand(n, a.selection)
		t.End(ok)
	})
	r.end = a.tasks.Add(0, func(t schedule.Turn) {
		ok := true
		for _, m := range a.values.Instances(n.Module) {
			if _, checked := r.lanes[m.Addr]; !checked {
				ok = a.checkUnchanged(n, r, r.declared[m.Addr]) && ok
			}
		}
		r.declared = nil
		a.values.Done(n)
		t.End(ok)
	})
	a.tasks.Need(r.end, r.start)
	if len(lanes) > 0 {
		r.lanes = make(map[addrs.ModuleInstance]lane, len(lanes))
	}
	for _, m := range lanes {
		l := lane{a.tasks.Join(), a.tasks.Add(0, func(t schedule.Turn) { t.End(a.checkUnchanged(n, r, r.declared[m])) })}
		a.tasks.Need(l.start, r.start)
		a.tasks.Need(l.end, l.start)
		a.tasks.Need(r.end, l.end)
		r.lanes[m] = l
	}
	return r.start, r.end
}

// connectLanes makes a resource wait for another lane by lane, and reports whether that was possible.
func (a *applier) connectLanes(n, need *graph.Node) bool {
	r, other := a.resources[n], a.resources[need]
	if r == nil || other == nil || r.lanes == nil || n.Module != need.Module || slices.Contains(n.Repeats, need) {
		return false
	}
	for m, l := range r.lanes {
		a.connect(l.start, other.lanes[m].end, n, need, m)
	}
	a.connect(r.end, other.end, n, need, anyModule)
	return true
}

// connect makes a task of n wait for the end of what it needs: for only the
// instances that it names, if all of those change.
func (a *applier) connect(task, end schedule.ID, n, need *graph.Node, module addrs.ModuleInstance) {
	keys, r := n.Keys[need], a.resources[need]
	if keys == nil || slices.ContainsFunc(keys, func(key addrs.Key) bool { return r.find(module, key) == nil }) {
		a.tasks.Need(task, end)
		return
	}
	for _, key := range keys {
		for _, id := range r.find(module, key) {
			a.tasks.Need(task, id)
		}
	}
}

func (a *applier) addMake(n *graph.Node, c *plan.Change) schedule.ID {
	r := a.resources[n]
	id := a.tasks.Add(1, func(t schedule.Turn) {
		in := &instance{objectID: objectID{addr: c.Address}, node: n, priority: t.Priority()}
		in.objects, in.index = r.declared.find(c.Address)
		a.make(in, c, t.End)
	})
	l, ok := r.lanes[c.Address.Module]
	if !ok {
		l = lane{r.start, r.end}
	}
	a.tasks.Need(id, l.start)
	a.tasks.Need(l.end, id)
	r.makes = append(r.makes, making{id, c.Address.Module, c.Address.Key})
	return id
}

// checkUnchanged evaluates the conditions of the instances that have no change,
// since what they refer to may have.
func (a *applier) checkUnchanged(n *graph.Node, r *resourceTasks, objects *values.Objects) bool {
	if !n.Checked() || a.plan.Mode != plan.Normal || objects == nil {
		return true
	}
	ok := true
	for i := range objects.Len {
		in := &instance{objectID: objectID{addr: objects.Address(i)}, node: n}
		if r.find(in.addr.Module, in.addr.Key) == nil && a.selection.Has(n, in.addr) {
			ok = a.about(in, objects.Preconditions(i)) && a.about(in, objects.Postconditions(i)) && ok
		}
	}
	return ok
}
