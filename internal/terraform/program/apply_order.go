package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/schedule"
)

// order adds the edges that come from the dependencies in the state.
func (a *applier) order(steps []schedule.Step, slack *slack) {
	if !slices.ContainsFunc(a.plan.Changes, deletes) {
		return
	}
	sources := map[*graph.Node]map[string]bool{}
	far := a.farDependencies(steps)
	var given, used []string
	var last *graph.Node
	for i, step := range steps {
		provider := a.labels[step.ID].node.Resource.Provider
		if step.Kind == schedule.Make {
			provider = nil
		} else if sources[provider] == nil {
			sources[provider] = a.providerSources(provider, slack.sources)
		}
		if i == 0 || provider != last || !slices.Equal(given, step.Dependencies) {
			given, used, last = step.Dependencies, far(step.Dependencies), provider
			if skip := sources[provider]; len(skip) > 0 {
				used = slices.DeleteFunc(slices.Clone(used), func(name string) bool { return skip[name] })
			}
		}
		steps[i].Dependencies = used
	}
	a.tasks.Order(steps, slack.links)
}

// providerSources names the resources that a provider is configured from: all, or those
// that are being made. A deletion cannot precede the making of those.
func (a *applier) providerSources(provider *graph.Node, all bool) map[string]bool {
	names := map[string]bool{}
	set := a.graph.AddNeeds(a.graph.Where(func(n *graph.Node) bool { return n == provider }))
	for n, r := range a.resources {
		if set[n.ID] && a.plan.Mode == plan.Normal && (all || len(r.makes) > 0) {
			names[n.Resource.Spelling] = true
		}
	}
	return names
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
