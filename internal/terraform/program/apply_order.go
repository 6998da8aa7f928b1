package program

import (
	"cmp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
)

// storedDependencies gives those that order an object's changes. As under OpenTofu a deposed
// object goes by its successor's, since its own may have been turned round.
func (a *applier) storedDependencies(id objectID) []string {
	return cmp.Or(a.stack.current(id.addr), a.stack.objects[id]).Dependencies
}

// order adds the edges that come from the dependencies in the state.
func (a *applier) order(steps []schedule.Step, loose map[schedule.Link]bool) {
	if !slices.ContainsFunc(a.plan.Changes, deletes) {
		return
	}
	far := a.farDependencies(steps)
	var given, used []string
	for i, step := range steps {
		if !slices.Equal(given, step.Dependencies) {
			given, used = step.Dependencies, far(step.Dependencies)
		}
		steps[i].Dependencies = used
	}
	a.tasks.Order(steps, loose)
}

// farDependencies returns a function that completes a list which may have been cut
// short. It need not look behind an object that is deleted, which has edges of its own.
func (a *applier) farDependencies(steps []schedule.Step) func([]string) []string {
	var behind map[string][]string
	return func(names []string) []string {
		if len(names) < graph.MaxDependencies {
			return names
		}
		if behind == nil {
			behind = map[string][]string{}
			for id, o := range a.stack.objects {
				if block := id.addr.Config().String(); len(o.Dependencies) > len(behind[block]) {
					behind[block] = o.Dependencies
				}
			}
			for _, step := range steps {
				if step.Kind != schedule.Make {
					delete(behind, step.Resource)
				}
			}
		}
		names = slices.Clone(names)
		seen := map[string]bool{}
		for _, name := range names {
			seen[name] = true
		}
		for i := 0; i < len(names); i++ {
			for _, name := range behind[names[i]] {
				if !seen[name] {
					seen[name], names = true, append(names, name)
				}
			}
		}
		return names
	}
}
