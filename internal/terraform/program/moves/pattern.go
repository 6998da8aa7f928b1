package moves

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// step is a module call or, if resource is set, the resource that ends an address.
type step struct {
	call     string
	resource addrs.Resource
	key      addrs.Key
	anyKey   bool
}

// pattern is an address from the root, some of whose keys may be open.
type pattern []step

func patternOf(t addrs.Target) pattern {
	var p pattern
	for _, s := range t.Module.Steps() {
		p = append(p, step{call: s.Name, key: s.Key})
	}
	if !t.IsModule() {
		p = append(p, step{resource: t.Resource, key: t.Key})
	}
	return p
}

// within makes the pattern of an end of a statement in any instance of a module.
func within(m addrs.Module, end addrs.Target, keyed bool) pattern {
	var p pattern
	for _, name := range m.Names() {
		p = append(p, step{call: name, anyKey: true})
	}
	p = append(p, patternOf(end)...)
	p[len(p)-1].anyKey = !keyed
	return p
}

// target reads open keys as none.
func (p pattern) target() (t addrs.Target) {
	for _, s := range p {
		if s.call != "" {
			t.Module = t.Module.Child(s.call, s.key)
		} else {
			t.Resource, t.Key = s.resource, s.key
		}
	}
	return t
}

// static is the address without keys.
func (p pattern) static() addrs.ConfigResource { return p.target().Instance().Config() }

// covers reports whether o may be, or lie within, something that p stands for.
func (p pattern) covers(o pattern) bool {
	return len(o) >= len(p) && slices.EqualFunc(p, o[:len(p)], func(a, b step) bool {
		return a.call == b.call && a.resource == b.resource && (a.anyKey || b.anyKey || a.key == b.key)
	})
}

func (p pattern) overlaps(o pattern) bool { return len(o) == len(p) && p.covers(o) }

func (p pattern) holds(o pattern) bool { return len(o) > len(p) && p.covers(o) }
