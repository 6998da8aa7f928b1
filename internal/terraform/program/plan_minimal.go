package program

// With -minimal-refresh an object is first planned from its record, and read only if it would
// change. When the walk has ended, what the changes refer to is read too. If any of that has
// drifted, the plan rests on values that no longer hold, and is made again.

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
)

// minimalWalks is how many walks may leave objects unread. The next reads all,
// since drift could otherwise call for as many walks as there are resources.
const minimalWalks = 2

// minimal is what a walk with -minimal-refresh keeps.
type minimal struct {
	// referents holds what the changes of the walks so far refer to.
	referents graph.Referents
	unread    []unreadObject
	failed    []*graph.Node
}

// unreadObject is an object that was planned from its record, with what it takes to read it later.
type unreadObject struct {
	in     *instance
	target step.Target
}

// walkMinimal makes the plan with as few reads as will do. walks counts those before this one.
func (p *planner) walkMinimal(referents graph.Referents, walks int, next func(*plan.Plan)) {
	m := &minimal{referents: referents}
	p.minimal = m
	stack, problems := p.stack.clone(), p.problems.clone()
	visit := func(n *graph.Node, priority int, done func(ok bool)) {
		p.visit(n, priority, func(ok bool) {
			if !ok {
				m.failed = append(m.failed, n)
			}
			done(ok)
		})
	}
	again := func() {
		problems.ephemeral = p.problems.ephemeral
		p.stack, p.problems = stack, problems
		p.owned, p.firstStored = nil, nil
		p.seats.StartOver()
		fresh := p.newPlanner(p.plan.Mode)
		fresh.previous, fresh.selection = p.previous, p.selection
		fresh.values = fresh.planValues()
		if walks+1 < minimalWalks {
			fresh.walkMinimal(referents, walks+1, next)
		} else {
			fresh.walkAll(next)
		}
	}
	p.visitEach(visit, func(planned bool) {
		p.readReferents(func(read, drifted bool) {
			p.closing(func(ok bool) {
				if ok && drifted && !p.host.Cancelled() {
					again()
				} else {
					p.conclude(ok && planned && !drifted, next)
				}
			})(read)
		})
	})
}

// callPlan sends the request that plans an object. Where it may, it first tries without the read.
func (p *planner) callPlan(in *instance, call engine.Call, request *step.Plan, done func(seats.Reply)) {
	if !p.mayStayUnread(in, request) {
		p.call(in, call, step.Request{Plan: request}, done)
		return
	}
	fromRecord := *request
	fromRecord.SkipRefresh = true
	p.quietCall(in, engine.Call{}, step.Request{Plan: &fromRecord}, func(r seats.Reply) {
		// An error, too, may come of a record that is out of date.
		if !r.OK() || r.Answer.Planned == nil || r.Answer.Planned.Action != step.NoOp {
			p.call(in, call, step.Request{Plan: request}, done)
			return
		}
		p.about(in, r.Placed(in.node.Body))
		// Without its objects, the instance does not keep its resource's values in memory.
		bare := &instance{objectID: in.objectID, node: in.node, seat: in.seat, priority: in.priority}
		p.minimal.unread = append(p.minimal.unread, unreadObject{bare, request.Target})
		done(r)
	})
}

func (p *planner) mayStayUnread(in *instance, request *step.Plan) bool {
	prior := request.Prior
	if p.minimal == nil || prior == nil || request.SkipRefresh {
		return false
	}
	changes := request.Config.IsZero() || request.ForceReplace || prior.Tainted
	// A provider may leave it to the read to fill in what it has converted.
	converted := prior.Address.Resource.Type != in.addr.Resource.Type || prior.SchemaVersion != in.node.Resource.Schema.Version
	return !changes && !converted && !p.minimal.referents.Has(in.node, in.addr)
}

// readReferents reads the unread objects that the changes and the failures may come from, and
// lists the others in the plan.
func (p *planner) readReferents(done func(ok, drifted bool)) {
	p.noteReferents()
	var wanted []unreadObject
	for _, u := range p.minimal.unread {
		if p.minimal.referents.Has(u.in.node, u.in.addr) {
			wanted = append(wanted, u)
		} else {
			p.plan.Unread = append(p.plan.Unread, u.in.addr)
		}
	}
	slices.SortFunc(p.plan.Unread, addrs.Instance.Compare)

	drifted := false
	schedule.Spread(len(wanted), func(i int, done func(bool)) {
		in := wanted[i].in
		prior := p.stack.objects[in.objectID]
		call := engine.Call{Action: engine.ActionRefresh, ID: prior.ShownID()}
		request := &step.Plan{Target: wanted[i].target, Prior: prior, RefreshOnly: true}
		p.call(in, call, step.Request{Plan: request}, func(r seats.Reply) {
			planned := r.Answer.Planned
			if !r.OK() || planned == nil {
				done(false)
				return
			}
			drifted = drifted || planned.Gone || !planned.Stored.IsZero()
			p.noteRefresh(in, *p.newChange(in), planned)
			done(true)
		})
	}, func(ok bool) { done(ok, drifted) })
}

func (p *planner) noteReferents() {
	referents := p.minimal.referents
	for n, modules := range p.changing {
		// The data source of a check block is a change in every plan.
		if n.InCheck() {
			continue
		}
		for module := range modules {
			referents.Follow(n, module)
		}
	}
	for _, o := range p.plan.Outputs {
		if o.Action != plan.NoOp {
			referents.Follow(p.graph.Root.Outputs[o.Name], addrs.RootInstance)
		}
	}
	for _, n := range p.minimal.failed {
		referents.Add(n)
		referents.Follow(n, addrs.RootInstance)
	}
}
