package graph

import "github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"

// Step is one thing that an apply does to an instance.
type Step struct {
	Address addrs.Instance
	// Destroys tells a delete from a create, an update or a read.
	Destroys bool
	// AfterTwin says that it is the second half of a replacement.
	AfterTwin bool
	// Provider and Dependencies are spelled as in the state.
	Provider     string
	Dependencies []string
}

func stepVertex(name string, destroys bool) string {
	if destroys {
		return "[root] " + name + " (destroy)"
	}
	return "[root] " + name
}

// StepsDOT draws steps for Graphviz. Each arrow leads to what goes first. The instances of a
// repeated resource are reached through one vertex, so that the arrows stay linear in number.
func StepsDOT(steps []Step) string {
	var d drawing
	// ends holds the vertices that stand for all of a resource's steps of one kind.
	ends := map[string]bool{}
	// dependents holds, for a resource, the ends of the deletes that go before its own.
	dependents := map[string]map[string]bool{}
	for _, s := range steps {
		end := stepVertex(s.Address.Config().String(), s.Destroys)
		ends[end] = true
		for _, dependency := range s.Dependencies {
			if dependents[dependency] == nil {
				dependents[dependency] = map[string]bool{}
			}
			if s.Destroys {
				dependents[dependency][end] = true
			}
		}
	}
	for _, s := range steps {
		own := stepVertex(s.Address.String(), s.Destroys)
		resource := s.Address.Config().String()
		provider := stepVertex(s.Provider, false)
		d.shape(own, s.Address.String(), "box")
		d.shape(provider, s.Provider, "diamond")
		d.arrow(own, provider)
		if end := stepVertex(resource, s.Destroys); end != own {
			d.arrow(end, own)
		}
		if s.AfterTwin {
			d.arrow(own, stepVertex(s.Address.String(), !s.Destroys))
		}
		if s.Destroys {
			for end := range dependents[resource] {
				d.arrow(own, end)
			}
			continue
		}
		for _, dependency := range s.Dependencies {
			if end := stepVertex(dependency, false); ends[end] {
				d.arrow(own, end)
			}
		}
	}
	return d.String()
}
