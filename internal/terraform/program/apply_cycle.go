package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/schedule"
)

// slack is the order among deletions that an apply gives up to be free of cycles.
// As under OpenTofu, that is only ever order between objects of different providers.
type slack struct {
	// sources frees a deletion from all resources that its provider is configured
	// from. It is free in any case from those that are being made.
	sources bool
	links   map[schedule.Link]bool
}

// cycle lists tasks of which each waits for the next and the last for the first, or nil.
func (a *applier) cycle() (labels []label) {
	for _, id := range a.tasks.Cycle() {
		if l, ok := a.labels[id]; ok {
			labels = append(labels, l)
		}
	}
	return labels
}

// loosen adds slack that may break a cycle, and is false if there is no more to give.
func (a *applier) loosen(s *slack, cycle []label) bool {
	if a.plan.Mode != plan.Normal {
		return false
	}
	if !s.sources {
		s.sources = true
		return true
	}
	// Where a dependency has been turned round, records name both directions. The
	// objects to be deleted were made under the one that is no longer declared.
	var choice schedule.Link
	for i, l := range cycle {
		for _, other := range []label{cycle[(i+1)%len(cycle)], cycle[(i+len(cycle)-1)%len(cycle)]} {
			link, ok := a.crossing(l, other)
			if ok && !s.links[link] && (choice.Resource == "" || slices.Contains(l.node.Resource.Declared, link.Dependency)) {
				choice = link
			}
		}
	}
	s.links[choice] = true
	return choice.Resource != ""
}

// crossing gives the link from a deletion to a change, by another provider, of one of its dependencies.
func (a *applier) crossing(l, other label) (schedule.Link, bool) {
	if !l.deletes || other.id == nil || l.node.Resource.Provider == other.node.Resource.Provider {
		return schedule.Link{}, false
	}
	link := schedule.Link{Resource: l.node.Resource.Spelling, Dependency: other.node.Resource.Spelling, Make: !other.deletes}
	return link, slices.Contains(a.stack.objects[*l.id].Dependencies, link.Dependency)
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
	return diag.Errorf("Cycle: "+strings.Join(names, ", "), "Each of these changes must wait for the next, and the last for the first:\n\n%s\n\n"+
		"The order of deletions comes from the dependencies and create_before_destroy settings in the state. Apply a part of the changes first, with -target.", strings.Join(lines, "\n"))
}
