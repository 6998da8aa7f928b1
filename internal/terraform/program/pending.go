package program

import (
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/moves"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
)

func (r *run) isPending(addr addrs.Instance) bool {
	if len(r.pending) == 0 {
		return false
	}
	_, ok := r.pending[addr.String()]
	return ok
}

// movePending notes where moved blocks, and changes of count, take the pending creates.
// An object that may exist must not be made again under its new address.
func (r *run) movePending() {
	var instances []addrs.Instance
	for _, p := range r.host.Pending() {
		if addr, err := addrs.ParseInstance(p.Address); err == nil {
			instances = append(instances, addr)
		}
	}
	if len(instances) == 0 {
		return
	}
	// What is wrong with the blocks is reported when the stored objects are moved.
	moved, _ := moves.Apply(r.root, instances)
	r.movedPending = make(map[addrs.Instance]bool, len(moved))
	r.movingPending = make(map[addrs.Instance]bool, len(moved))
	for from, to := range moved {
		r.movingPending[from] = true
		r.movedPending[to] = true
	}
}

// depose sets the current object at an address aside, to be deleted later.
func (r *run) depose(addr addrs.Instance) objectID {
	old := r.stack.current(addr).Clone()
	old.Address, old.Deposed = addr, r.deposedKey(addr)
	r.stack.remove(objectID{addr: addr})
	r.stack.put(old)
	return objectID{addr, old.Deposed}
}

// unresolved lists the pending creates that a plan does not end.
func (r *run) unresolved(p *plan.Plan) (all []engine.Pending) {
	resolved := map[string]bool{}
	for _, address := range p.Edit.Resolves {
		resolved[address] = true
	}
	for _, address := range slices.Sorted(maps.Keys(r.pending)) {
		if !resolved[address] {
			all = append(all, r.pending[address])
		}
	}
	return all
}

func (p *planner) warnPending() {
	for _, pending := range p.unresolved(p.plan) {
		p.report(asWarnings(pendingError(pending)))
	}
}

func pendingError(p engine.Pending) diag.List {
	what, question := "creation", "whether the object exists"
	if p.Action.Provisioner() != "" {
		what, question = "provisioner", "whether the command ran to its end"
	}
	story := fmt.Sprintf("Run %s started the %s of %s, but no answer came (%s).", p.Run, what, p.Address, p.Reason)
	if p.Forgotten {
		story = fmt.Sprintf("The state lacks %s. %s", p.Address, p.Reason)
	}
	return diag.Errorf("The outcome of an earlier "+what+" is unknown",
		"%s It is not tried again, and what depends on it is held back, "+
			"as is the deletion of what it depends on or replaces.\n\nFind out %s, then run one of:\n"+
			"  flotilla state resolve '%s' -id ID    if so\n  flotilla state resolve '%s' -retry    if not",
		story, question, p.Address, p.Address).About(p.Address)
}

// hold protects what a pending create replaces or depends on.
func (a *applier) hold(address string, blocks []string) {
	a.held[address] = true
	for _, block := range blocks {
		a.held["block "+block] = true
	}
}

func (a *applier) holdsCreate(addr addrs.Instance) bool {
	return len(a.held) > 0 && a.held[addr.String()]
}

func (a *applier) holdsDelete(n *graph.Node, addr addrs.Instance) bool {
	return a.holdsCreate(addr) || len(a.held) > 0 && a.held["block "+n.Resource.Spelling]
}

// holdReplacements keeps the objects that would be deleted to make way for a create
// which is sure to be held back.
func (a *applier) holdReplacements(steps []schedule.Step) {
	if len(a.held) == 0 {
		return
	}
	var failing []schedule.ID
	deletions := map[schedule.ID]schedule.ID{}
	for i, step := range steps {
		l := a.labels[step.ID]
		if step.Kind == schedule.Make && a.holdsCreate(l.id.addr) || step.Kind != schedule.Make && a.holdsDelete(l.node, l.id.addr) {
			failing = append(failing, step.ID)
		}
		// The two halves of a replacement follow each other, and share their id.
		if step.Kind == schedule.Delete && i > 0 && a.labels[steps[i-1].ID].id == l.id {
			deletions[steps[i-1].ID] = step.ID
		}
	}
	blocked := a.tasks.Blocked(failing, deletions)
	for create := range deletions {
		if blocked[create] {
			a.held[a.labels[create].id.addr.String()] = true
		}
	}
}
