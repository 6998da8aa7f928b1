package program

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// make creates, updates or reads an instance, or checks one that stays as it is.
func (a *applier) make(in *instance, c *plan.Change, createFirst bool, done func(ok bool)) {
	if in.objects == nil {
		done(a.about(in, diag.Errorf("The configuration no longer gives a planned instance",
			"%s was planned, but count or for_each now gives other instances. Something that they read, such as a file, has changed since the plan was made.", in.addr)))
		return
	}
	if c.Action == plan.NoOp {
		done(a.about(in, in.objects.Preconditions(in.index)) && a.about(in, in.objects.Postconditions(in.index)))
		return
	}
	if c.Action != plan.Update && a.holdsCreate(in.addr) {
		done(false)
		return
	}
	config := a.config(in)
	if config == nil {
		done(in.node.InCheck())
		return
	}
	if c.Action == plan.Read {
		a.readLate(in, config, done)
		return
	}
	target, ok := a.target(in)
	if !ok {
		done(false)
		return
	}
	request := &step.Apply{
		Target: withOrder(target, in.node, createFirst), Action: step.Create, Config: config.Encoded, Ignore: in.node.Resource.Ignore,
		Validated: c.Validated, Planned: c.After,
	}
	switch c.Action {
	case plan.Update:
		request.Action, request.Prior = step.Update, a.stack.current(in.addr)
		a.update(in, request, done)
		return
	case plan.CreateThenDelete:
		request.Prior, request.DeposeAs = a.stack.current(in.addr), a.deposedKey(in.addr)
	case plan.ForgetThenCreate:
		// The new record takes the old one's place, so a create that fails forgets nothing.
		created := done
		done = func(ok bool) {
			if ok {
				a.summary.Done.Forget++
			}
			created(ok)
		}
	}
	request.Taint = len(provisioners(in.node, false)) > 0
	// An object with provisioners is made alone, so that they follow its create at once.
	if a.host.Batched(in.addr.Resource.Type) && !request.Taint && target.Mock.IsZero() {
		a.offer(in, request, done)
	} else {
		a.create(in, request, nil, done)
	}
}

func (a *applier) readLate(in *instance, config *values.Config, done func(ok bool)) {
	if !config.Value.IsWhollyKnown() {
		done(a.about(in, diag.Errorf("Configuration contains unknown value", "The configuration of %s is still not known when it is to be read.", in.addr)) || in.node.InCheck())
		return
	}
	a.read(in, config, func(value schema.Value, o *tfstate.Object) {
		if o == nil && in.node.InCheck() {
			value, o = unread(in, config)
		}
		if o == nil {
			done(false)
			return
		}
		a.host.Commit("read "+in.addr.String(), engine.Edit{Writes: []engine.Write{o.Put()}}, func() {
			done(a.settle(in, value) || in.node.InCheck())
		})
	})
}

// unread stands for a check's data source that could not be read: its value is
// unknown, and its record holds no results of an earlier read.
func unread(in *instance, config *values.Config) (schema.Value, *tfstate.Object) {
	r := in.node.Resource
	o := &tfstate.Object{Address: in.addr, Provider: r.Provider.Provider.Spelling}
	if in.seat != nil {
		o.Provider = in.seat.Spelling
	}
	value, err := schema.Encode(values.AnyObject(in.node), r.Schema.Block.ImpliedType())
	if err != nil || o.SetValue(config.Value, r.Schema) != nil {
		return value, nil
	}
	o.Sensitive = config.Encoded.Sensitive
	return value, o
}

// change makes a call with an effect. self gives the value for the policy's keys.
func (a *applier) change(in *instance, c engine.Call, request *step.Apply, self func() cty.Value, done func(seats.Reply)) {
	if c.Effect == engine.Change && request.Prior != nil {
		c.ID = request.Prior.ShownID()
	}
	c.Scope = func() engine.Scope { return a.scope(in, self()) }
	a.call(in, keyed(c, request), step.Request{Apply: request}, done)
}

// keyed gives a call with an effect its records, and a key if it has none.
func keyed(c engine.Call, request *step.Apply) engine.Call {
	c.Records = request.Keys()
	c.Key = cmp.Or(c.Key, string(c.Action)+" "+c.Records[0])
	return c
}

// planned gives the planned value with what the configuration has come to know since.
func planned(in *instance, request *step.Apply) func() cty.Value {
	return func() cty.Value {
		ty := in.node.Resource.Schema.Block.ImpliedType()
		value, err := request.Planned.Decode(ty)
		config, other := request.Config.Decode(ty)
		if err != nil || other != nil || value.IsNull() || value.IsMarked() || config.IsMarked() {
			return config
		}
		attributes := value.AsValueMap()
		for name, attribute := range attributes {
			if given := config.GetAttr(name); !attribute.IsWhollyKnown() && !given.IsNull() {
				attributes[name] = given.WithSameMarks(attribute)
			}
		}
		// The configuration may have become sensitive where the plan was not.
		value, sensitive := schema.Unmark(cty.ObjectVal(attributes))
		return schema.Mark(value, in.node.Resource.Schema.Block.SensitivePaths(value, sensitive, request.Config.Sensitive))
	}
}

func (a *applier) update(in *instance, request *step.Apply, done func(ok bool)) {
	a.change(in, engine.Call{Effect: engine.Change, Action: engine.ActionUpdate}, request, planned(in, request), func(r seats.Reply) {
		finish := func(ok bool) {
			if ok {
				a.summary.Done.Change++
			}
			done(a.conclude(in, r, ok))
		}
		// Only an object that the plan has found is both tainted and updated.
		if r.OK() && request.Prior.Tainted {
			a.provisionNew(in, r, finish)
		} else {
			finish(r.OK())
		}
	})
}

// conclude settles an instance after its change. What a failure has left is held
// against the postconditions too.
func (a *applier) conclude(in *instance, r seats.Reply, ok bool) bool {
	return (ok || !r.Answer.Value.IsZero()) && a.settle(in, r.Answer.Value) && ok
}

// offer plans a create again, so that a batch adapter can be told its final values.
func (a *applier) offer(in *instance, request *step.Apply, done func(ok bool)) {
	a.call(in, engine.Call{Key: "offer " + in.addr.String(), Candidate: true}, step.Request{Replan: request}, func(r seats.Reply) {
		if !r.OK() {
			done(false)
			return
		}
		item := &engine.Item{}
		value, err := r.Answer.Value.Decode(in.node.Resource.Schema.Block.ImpliedType())
		if err == nil {
			item.Values, err = schema.PlainJSON(value)
		}
		if err == nil {
			item.Provider, err = schema.PlainJSON(in.seat.Config)
		}
		if !a.about(in, diag.FromError(err)) {
			done(false)
			return
		}
		item.Secrets = slices.Concat(
			in.node.Resource.Schema.Block.Secrets(value),
			a.seats.Schemas[in.provider()].Config.Secrets(in.seat.Config))
		request.Validated = true
		a.create(in, request, item, done)
	})
}

func (a *applier) created(in *instance, r seats.Reply, done func(ok bool)) {
	if r.Status == engine.Unknown {
		a.hold(in.addr.String(), in.node.Resource.Declared)
	}
	if r.Status == engine.Failed && r.Answer.Value.IsZero() {
		in.objects.Unmade(in.index)
	}
	if !r.OK() {
		done(a.conclude(in, r, false))
		return
	}
	a.provisionNew(in, r, func(ok bool) {
		if ok {
			a.summary.Done.Add++
		}
		done(a.conclude(in, r, ok))
	})
}

// provisionNew runs the provisioners of an object that a call has just stored as tainted.
func (a *applier) provisionNew(in *instance, r seats.Reply, done func(ok bool)) {
	list := provisioners(in.node, false)
	if len(list) == 0 {
		done(true)
		return
	}
	o, err := step.Written(r.Result, in.addr)
	if !a.about(in, diag.FromError(err)) || o == nil {
		done(false)
		return
	}
	in.objects.Set(in.index, r.Answer.Value)
	scope := in.objects.Scope(in.index)
	scope.Self, o.Tainted = in.objects.Value(in.index), false
	a.provision(in, scope, list, []engine.Write{o.Put()}, done)
}

func (a *applier) delete(in *instance, c *plan.Change, done func(ok bool)) {
	if a.holdsDelete(in.node, in.addr) {
		a.report(diag.Warningf("Deletion held back", "%s is not deleted, because something pending may depend on it, or stands in the way of its replacement.", in.addr))
		done(false)
		return
	}
	if !a.about(in, a.findSeat(in)) {
		done(false)
		return
	}
	prior := a.stack.objects[in.objectID]
	if c.Action == plan.CreateThenDelete {
		prior = prior.Clone()
		in.deposed = a.deposedKey(in.addr)
		prior.Deposed = in.deposed
	}
	self := func() cty.Value {
		value, _ := c.Before.Decode(in.node.Resource.Schema.Block.ImpliedType())
		return value
	}
	proceed := func(ok bool) {
		target, valid := a.target(in)
		if !ok || !valid {
			done(false)
			return
		}
		request := &step.Apply{Target: target, Action: step.Delete, Prior: prior, Private: c.Private}
		a.change(in, engine.Call{Effect: engine.Change, Action: engine.ActionDelete}, request, self, func(r seats.Reply) {
			if r.OK() {
				a.deleted[prior] = true
				a.summary.Done.Destroy++
			}
			done(r.OK())
		})
	}
	list := provisioners(in.node, true)
	if len(list) == 0 || prior.Tainted || in.deposed != "" {
		proceed(true)
		return
	}
	scope := eval.Scope{Source: a.values.First(in.node.Module), Self: self(), Instance: in.addr.String()}
	if in.addr.Key != addrs.NoKey {
		scope.Each.Key = in.addr.Key.Value()
	}
	a.provision(in, scope, list, nil, proceed)
}

func (a *applier) forget(id objectID, done func(ok bool)) {
	key := tfstate.ObjectKey(id.addr, id.deposed)
	a.commit("forget "+key, engine.Edit{Writes: []engine.Write{{Key: key}}}, func() {
		a.deleted[a.stack.objects[id]] = true
		a.summary.Done.Forget++
		done(true)
	})
}
