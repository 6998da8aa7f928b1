package program

import (
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// walk is what validating, planning and applying have in common.
type walk struct {
	*run
	values *values.Values
	// opened holds the ephemeral resources that are open, in order.
	opened []*instance
}

// visitAll is visitEach, and then closes what that has opened.
func (w *walk) visitAll(visit func(n *graph.Node, priority int, done func(ok bool)), finished func(ok bool)) {
	w.visitEach(visit, w.closing(finished))
}

// visitEach calls visit for each node of the walk, after all that it needs.
func (w *walk) visitEach(visit func(n *graph.Node, priority int, done func(ok bool)), finished func(ok bool)) {
	tasks := schedule.New(w.host)
	ids := make([]schedule.ID, len(w.graph.Nodes))
	for _, n := range w.graph.Nodes {
		if !w.values.Nodes[n.ID] {
			continue
		}
		cost := 0
		if n.Kind == graph.Resource {
			cost = 1
		}
		ids[n.ID] = tasks.Add(cost, func(t schedule.Turn) {
			visit(n, t.Priority(), func(ok bool) {
				w.values.Done(n)
				t.End(ok)
			})
		})
		for _, need := range n.Needs {
			if w.values.Nodes[need.ID] {
				tasks.Need(ids[n.ID], ids[need.ID])
			}
		}
	}
	tasks.Run(finished)
}

// instance is one resource instance in a walk. It has no objects if the
// configuration does not ask for it.
type instance struct {
	objectID
	node     *graph.Node
	objects  *values.Objects
	index    int
	priority int
	// seat is set by target.
	seat *seats.Seat
	// stranded says that its block is declared, but its module instance is not.
	// OpenTofu then reads it even if a partial plan is about other instances.
	stranded bool
	// fresh says that the object has been read in this walk, and imported that it had no record before.
	fresh, imported bool
	// paths are those of its configuration that lead out of the folder.
	paths []engine.Path
}

func (in *instance) provider() addrs.Provider {
	return in.node.Resource.Provider.Provider.Addr.Provider
}

// about reports diagnostics of an instance, and says whether it may go on.
func (w *walk) about(in *instance, diags diag.List) bool {
	if len(diags) == 0 {
		return true
	}
	ok := !diags.HasErrors()
	if in.node.InCheck() {
		w.values.FailCheck(in.node.Resource.Check, in.addr.Module, diags)
		diags = asWarnings(diags)
	}
	w.report(diags.About(in.addr.String()).At(in.node.Range))
	return ok
}

// call sends a request about an instance to its provider, and reports how it went.
func (w *walk) call(in *instance, c engine.Call, request step.Request, done func(seats.Reply)) {
	w.quietCall(in, c, request, func(r seats.Reply) {
		w.about(in, r.Placed(in.node.Body))
		done(r)
	})
}

// quietCall is call without the report.
func (w *walk) quietCall(in *instance, c engine.Call, request step.Request, done func(seats.Reply)) {
	c.Provider, c.Harmless, c.Priority = in.seat.Provider, seats.Harmless(in.provider()), in.priority
	c.Address, c.Type = in.addr.String(), in.addr.Resource.Type
	c.Paths = in.paths
	c.Harmless = c.Harmless || !w.mock(in).IsZero()
	if in.deposed != "" {
		c.Address += " (deposed object " + in.deposed + ")"
	}
	if asksCloud(c, request) {
		c.Scope = func() engine.Scope { return w.scope(in, fetched(in, request)) }
	}
	w.seats.Call(c, request, done)
}

// target finds the seat of an instance, and describes the instance to a worker.
func (w *walk) target(in *instance) (step.Target, bool) {
	r := in.node.Resource
	if !w.about(in, w.findSeat(in)) {
		return step.Target{}, false
	}
	t := step.Target{Address: in.addr, Provider: in.seat.Spelling, SkipDestroy: r.Config != nil && r.Config.SkipDestroy}
	t.Mock = w.mock(in)
	if r.Meta == nil {
		return t, true
	}
	module := w.values.First(in.node.Module)
	if in.objects != nil {
		module = in.objects.Module
	}
	meta, diags := values.Decode(module.Scope(), r.Meta)
	if meta != nil {
		t.Meta = meta.Encoded
	}
	return t, w.about(in, diags)
}

// withOrder adds to a target what a new record says of the order of changes.
func withOrder(t step.Target, n *graph.Node, createFirst bool) step.Target {
	t.Dependencies, t.CreateBeforeDestroy = n.Resource.Declared, createFirst
	return t
}

// config checks an instance's preconditions and evaluates its body. It is nil after an error.
func (w *walk) config(in *instance) *values.Config {
	if !w.about(in, in.objects.Preconditions(in.index)) {
		return nil
	}
	config, diags := in.objects.Config(in.index)
	w.about(in, diags)
	if config != nil {
		in.paths = w.seats.Paths(in.provider(), config.Value)
	}
	return config
}

// settle gives an instance its value and checks its postconditions.
func (w *walk) settle(in *instance, value schema.Value) bool {
	in.objects.Set(in.index, value)
	return w.about(in, in.objects.Postconditions(in.index))
}

// read reads a data source. After a failure the object is nil.
func (w *walk) read(in *instance, config *values.Config, done func(schema.Value, *tfstate.Object)) {
	target, ok := w.target(in)
	switch {
	case !ok:
		done(schema.Value{}, nil)
	case isRemoteState(in.node) && target.Mock.IsZero():
		w.readRemoteState(in, target, config, done)
	default:
		request := step.Request{Read: &step.Read{Target: target, Config: config.Encoded}}
		call := engine.Call{Action: engine.ActionRead}
		if w.values.Phase == values.Apply {
			// With a key it is recorded: the changes that follow must all see one reading.
			call.Key = "read " + in.addr.String()
		}
		w.call(in, call, request, func(r seats.Reply) {
			if !r.OK() {
				r.Answer = &step.Answer{}
			}
			done(r.Answer.Value, r.Answer.Object)
		})
	}
}

// checksRecord is the write that stores the results of conditions.
func checksRecord(results []plan.Check) engine.Write {
	var stored tfstate.Checks
	for _, c := range results {
		check := tfstate.Check{Kind: string(c.Kind), Address: c.Address, Status: string(c.Status)}
		for _, o := range c.Objects {
			check.Objects = append(check.Objects, tfstate.CheckObject{Address: o.Address, Status: string(o.Status), Failures: o.Failures})
		}
		stored = append(stored, check)
	}
	return stored.Put()
}

// outputRecord is the write that stores a root output. One that is null has no record.
func (w *walk) outputRecord(n *graph.Node) (engine.Write, bool) {
	value := w.values.Output(n, 0)
	if value.IsNull() {
		return engine.Write{Key: tfstate.OutputKey(n.Name)}, true
	}
	o, err := tfstate.NewOutput(n.Name, value, n.Output.Sensitive)
	if err != nil {
		return engine.Write{}, w.report(diag.FromError(err).At(n.Range))
	}
	o.Deprecated = n.Output.Deprecated
	return o.Put(), true
}
