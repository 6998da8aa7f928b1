package moves

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// state is where the instances are while statements are applied one by one.
type state struct {
	// origins gives, by block and present address, the address that each began with.
	origins map[addrs.ConfigResource]map[addrs.Instance]addrs.Instance
	blocked []string
}

func newState(instances []addrs.Instance) *state {
	s := &state{origins: map[addrs.ConfigResource]map[addrs.Instance]addrs.Instance{}}
	for _, i := range instances {
		s.put(i, i)
	}
	return s
}

func (s *state) put(at, origin addrs.Instance) {
	block := at.Config()
	if s.origins[block] == nil {
		s.origins[block] = map[addrs.Instance]addrs.Instance{}
	}
	s.origins[block][at] = origin
}

// matching lists the instances that a pattern covers.
func (s *state) matching(p pattern) (found []pattern) {
	scan := func(block addrs.ConfigResource) {
		for i := range s.origins[block] {
			if address := patternOf(addrs.Target(i)); p.covers(address) {
				found = append(found, address)
			}
		}
	}
	t, static := p.target(), p.static()
	switch {
	case t.IsModule():
		for block := range s.origins {
			if static.Module.Contains(block.Module) {
				scan(block)
			}
		}
	case slices.ContainsFunc(p, func(s step) bool { return s.anyKey }):
		scan(static)
	default:
		if _, ok := s.origins[static][t.Instance()]; ok {
			found = append(found, p)
		}
	}
	return found
}

func (s *state) apply(st *statement) {
	sources := s.matching(st.from)
	if len(sources) == 0 {
		return
	}
	depth := len(st.module.Names())
	// Nothing moves onto what exists. Modules are judged instance by instance.
	place := func(address pattern) addrs.Target {
		t := address[:len(st.to)].target()
		if !st.keyed {
			t.Key = addrs.NoKey
		}
		return t
	}
	occupied := map[addrs.Target]bool{}
	for _, address := range s.matching(st.to) {
		occupied[place(address)] = true
	}
	moving := map[addrs.Instance]addrs.Instance{}
	for _, from := range sources {
		to := slices.Concat(from[:depth], st.to[depth:])
		if !st.keyed {
			to[len(to)-1].key = from[len(st.from)-1].key
		}
		to = append(to, from[len(st.from):]...)
		source := from.target().Instance()
		if occupied[place(to)] {
			s.blocked = append(s.blocked, fmt.Sprintf("  - %s could not move to %s", source, to.target()))
			continue
		}
		moving[to.target().Instance()] = s.origins[source.Config()][source]
		delete(s.origins[source.Config()], source)
	}
	for to, origin := range moving {
		s.put(to, origin)
	}
}

func (s *state) moved() map[addrs.Instance]addrs.Instance {
	moved := map[addrs.Instance]addrs.Instance{}
	for _, block := range s.origins {
		for now, origin := range block {
			if now != origin {
				moved[origin] = now
			}
		}
	}
	return moved
}

func (s *state) warnings() diag.List {
	if len(s.blocked) == 0 {
		return nil
	}
	slices.Sort(s.blocked)
	return diag.Warningf("Unresolved resource instance address changes",
		"Some addresses could not be changed as the configuration asks, because other objects are already there:\n%s\n\n"+
			"These objects are planned to be destroyed. If that is not what you want, settle the conflicts with the state commands and plan again.",
		strings.Join(s.blocked, "\n"))
}
