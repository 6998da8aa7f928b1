package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
)

// cycle lists tasks of which each waits for the next and the last for the first, or nil.
func (a *applier) cycle() (labels []label) {
	for _, id := range a.tasks.Cycle() {
		if l, ok := a.labels[id]; ok {
			labels = append(labels, l)
		}
	}
	return labels
}

// loosen gives up a link of a cycle, and is false if there is none to give. As under
// OpenTofu, that is only ever order between objects of different providers.
func (a *applier) loosen(loose map[schedule.Link]bool, cycle []label) bool {
	// Where a dependency has been turned round, records name both directions. The
	// objects to be deleted were made under the one that is no longer declared.
	var choice schedule.Link
	var provider *graph.Node
	for i, l := range cycle {
		for _, other := range []label{cycle[(i+1)%len(cycle)], cycle[(i+len(cycle)-1)%len(cycle)]} {
			link, ok := a.crossing(l, other)
			if ok && !loose[link] && (provider == nil || slices.Contains(l.node.Resource.Declared, link.Dependency)) {
				choice, provider = link, l.node.Resource.Provider
			}
		}
	}
	if provider == nil || a.plan.Mode != plan.Normal {
		return false
	}
	loose[choice] = true
	// What a provider is configured from stands in the way of all its deletions alike.
	sources := a.graph.AddNeeds(a.graph.Where(func(n *graph.Node) bool { return n == provider }))
	if slices.ContainsFunc(cycle, func(l label) bool { return l.node == provider }) &&
		slices.ContainsFunc(cycle, func(l label) bool { return sources[l.node.ID] && l.node.String() == choice.Dependency }) {
		for n := range a.resources {
			if n.Resource.Provider == provider {
				choice.Resource = n.Resource.Spelling
				loose[choice] = true
			}
		}
	}
	return true
}

// crossing gives the link from a deletion to a change, by another provider, of one of its dependencies.
func (a *applier) crossing(l, other label) (schedule.Link, bool) {
	if !l.deletes || other.id == nil || l.node.Resource.Provider == other.node.Resource.Provider {
		return schedule.Link{}, false
	}
	link := schedule.Link{Resource: l.node.Resource.Spelling, Dependency: other.node.Resource.Spelling, Make: !other.deletes}
	stored := a.storedDependencies(*l.id)
	return link, len(stored) >= graph.MaxDependencies || slices.Contains(stored, link.Dependency)
}

func cycleError(cycle []label) diag.List {
	var names, lines []string
	for _, l := range cycle {
		name := l.node.String()
		if l.id != nil {
			name = l.id.addr.String()
		}
		if l.deletes {
			name += " (destroy)"
		}
		names, lines = append(names, name), append(lines, fmt.Sprintf("  %s%s", name, l.node.Place()))
	}
	advice := "The order of deletions comes from the dependencies and create_before_destroy settings in the state. Apply a part of the changes first, with -target."
	if !slices.ContainsFunc(cycle, func(l label) bool { return l.deletes }) {
		advice = "A provisioner, connection or depends_on refers to its own resource. Use self, or name one existing instance by a constant key."
	}
	return diag.Errorf("Cycle: "+strings.Join(names, ", "), "Each of these changes must wait for the next, and the last for the first:\n\n%s\n\n%s",
		strings.Join(lines, "\n"), advice)
}

// mayHaveCycle reports whether a plan's changes have any order beyond that of the graph, which has no cycle.
func (r *run) mayHaveCycle(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Changes, deletes) ||
		slices.ContainsFunc(r.graph.Nodes, func(n *graph.Node) bool { return n.Kind == graph.Resource && n.Resource.Siblings.Any() })
}
