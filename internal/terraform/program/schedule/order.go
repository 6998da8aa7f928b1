package schedule

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// Kind is what a step does to an object.
type Kind uint8

// The kinds of step.
const (
	// Make creates, updates or reads.
	Make Kind = iota
	// Delete comes before the making of what is related to the object.
	Delete
	// DeleteLast comes after it, as create_before_destroy asks.
	DeleteLast
	kinds
)

// Step is a task that changes one object.
type Step struct {
	ID   ID
	Kind Kind
	// Resource spells the object's block, as Dependencies spells others.
	Resource     string
	Module       addrs.ModuleInstance
	Dependencies []string
}

// Link is the order between the deletions of a resource and either the deletions
// or the makes of one that it depends on.
type Link struct {
	Resource, Dependency string
	Make                 bool
}

// Order makes the deletions among some steps wait, and be waited for:
//
//   - An object is deleted before those that it depends on.
//   - A Delete precedes the making of the objects that it depends on, and of those
//     that depend on it. A DeleteLast follows both.
//
// The loose links are left out, and different instances of one module have nothing
// to do with each other. Steps with the same dependencies should be next to each
// other: they then share their edges, as the instances of a resource that is
// depended on always do.
func (s *Schedule) Order(steps []Step, loose map[Link]bool) {
	if !slices.ContainsFunc(steps, func(step Step) bool { return step.Kind != Make }) {
		return
	}
	blocks := map[string]*block{}
	var groups []*group
	var last [kinds]*group
	for _, step := range steps {
		if blocks[step.Resource] == nil {
			blocks[step.Resource] = &block{module: step.Module.Module(), in: map[addrs.ModuleInstance]*[kinds]set{}}
		}
		blocks[step.Resource].add(step)
		g := last[step.Kind]
		if g == nil || g.Resource != step.Resource || g.Module != step.Module || !slices.Equal(g.Dependencies, step.Dependencies) {
			g = &group{Step: step}
			last[step.Kind], groups = g, append(groups, g)
		}
		g.members = append(g.members, step.ID)
	}
	for _, g := range groups {
		module := blocks[g.Resource].module
		for _, name := range g.Dependencies {
			switch b := blocks[name]; {
			case b == nil || name == g.Resource:
			case b.module != module:
				s.relate(g, name, &b.all, loose)
			case b.in[g.Module] != nil:
				s.relate(g, name, b.in[g.Module], loose)
			}
		}
	}
}

// relate orders a group against the steps of a resource that it depends on.
func (s *Schedule) relate(g *group, name string, dependency *[kinds]set, loose map[Link]bool) {
	if g.Kind == Make {
		s.sequence(&dependency[Delete], &g.set)
		s.sequence(&g.set, &dependency[DeleteLast])
		return
	}
	if !loose[Link{g.Resource, name, false}] {
		s.sequence(&g.set, &dependency[Delete])
		s.sequence(&g.set, &dependency[DeleteLast])
	}
	switch {
	case loose[Link{g.Resource, name, true}]:
	case g.Kind == Delete:
		s.sequence(&g.set, &dependency[Make])
	default:
		s.sequence(&dependency[Make], &g.set)
	}
}

// block holds the steps of one resource.
type block struct {
	module addrs.Module
	all    [kinds]set
	in     map[addrs.ModuleInstance]*[kinds]set
}

func (b *block) add(step Step) {
	if b.in[step.Module] == nil {
		b.in[step.Module] = &[kinds]set{}
	}
	for _, sets := range []*[kinds]set{&b.all, b.in[step.Module]} {
		sets[step.Kind].members = append(sets[step.Kind].members, step.ID)
	}
}

// group holds steps that are alike but for their keys.
type group struct {
	Step
	set
}

// set is some tasks, with a task that they all wait for and one that waits for all.
type set struct {
	members    []ID
	start, end *ID
}

func (s *Schedule) sequence(first, second *set) {
	if len(first.members) == 0 || len(second.members) == 0 {
		return
	}
	if first.end == nil {
		first.end = s.gate(first.members, s.Need)
	}
	if second.start == nil {
		second.start = s.gate(second.members, func(gate, member ID) { s.Need(member, gate) })
	}
	s.Need(*second.start, *first.end)
}

func (s *Schedule) gate(members []ID, connect func(gate, member ID)) *ID {
	if len(members) == 1 {
		return &members[0]
	}
	gate := s.Join()
	for _, member := range members {
		connect(gate, member)
	}
	return &gate
}
