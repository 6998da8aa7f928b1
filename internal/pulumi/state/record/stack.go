package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

// Stack is the decoded records of a stack.
type Stack struct {
	// Resources has each resource after all that it needs, as far as there is such an order.
	Resources []*Resource
	// Repairs are the writes that would store the references as Load has mended them.
	Repairs []engine.Write
	// Root is the stack's own resource, or nil.
	Root *Resource
	// Identity is nil for a stack that was stored without its organization.
	Identity *Identity

	byURN  map[string][]*Resource
	former map[string]string
}

// Load decodes a stack. Records are written one at a time, so some may name a
// resource that has since been renamed or has gone; Load mends those references.
func Load(records map[string][]byte) (*Stack, error) {
	identity, err := IdentityOf(records)
	if err != nil {
		return nil, fmt.Errorf("reading record %q: %w", IdentityKey, err)
	}
	s := &Stack{Identity: identity, byURN: make(map[string][]*Resource, len(records)), former: map[string]string{}}
	var all []*Resource
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if key == SecretsKey || key == IdentityKey {
			continue
		}
		if !IsResourceKey(key) {
			return nil, fmt.Errorf("the stack holds %q, which is no record of a Pulumi program", key)
		}
		r, err := Decode[Resource](records[key])
		if err != nil {
			return nil, fmt.Errorf("reading record %q: %w", key, err)
		}
		all = append(all, r)
		s.byURN[r.URN] = append(s.byURN[r.URN], r)
		for _, alias := range r.Aliases {
			s.former[alias] = r.URN
		}
		if urn.IsRoot(r.URN) && r.Replaced == "" && r.Parent == "" {
			s.Root = r
		}
	}
	for _, r := range all {
		if s.Mend(r) {
			s.Repairs = append(s.Repairs, r.Put())
		}
	}
	s.order(all)
	return s, nil
}

// ResourcePrefixes gives the beginnings of the keys of resources.
func ResourcePrefixes() []string { return []string{livePrefix, replacedPrefix} }

// IsResourceKey reports whether a record is that of a resource.
func IsResourceKey(key string) bool {
	return strings.HasPrefix(key, livePrefix) || strings.HasPrefix(key, replacedPrefix)
}

// Named returns the resources of a URN: any that were replaced, then the live one.
func (s *Stack) Named(u string) []*Resource { return s.byURN[u] }

// Live returns the resource of a URN that has not been replaced, or nil.
func (s *Stack) Live(u string) *Resource {
	if all := s.byURN[u]; len(all) > 0 && all[len(all)-1].Replaced == "" {
		return all[len(all)-1]
	}
	return nil
}

// Provider returns the provider that a reference names, or nil.
func (s *Stack) Provider(ref string) *Resource {
	u, id := urn.SplitReference(ref)
	for _, r := range slices.Concat(s.byURN[u], s.byURN[s.former[u]]) {
		if r.ID == id {
			return r
		}
	}
	return nil
}

// Mend brings a resource's references up to date, and reports whether any changed.
func (s *Stack) Mend(r *Resource) (changed bool) {
	current := func(u string) string {
		if u == "" || s.Live(u) != nil {
			return u
		}
		renamed := s.former[u]
		if renamed == "" && len(s.byURN[u]) > 0 {
			return u
		}
		changed = true
		return renamed
	}
	all := func(urns []string) []string {
		for i, u := range urns {
			urns[i] = current(u)
		}
		return slices.DeleteFunc(urns, func(u string) bool { return u == "" })
	}
	if r.Parent != "" {
		if r.Parent = current(r.Parent); r.Parent == "" && s.Root != nil {
			r.Parent = s.Root.URN
		}
	}
	r.DeletedWith, r.MadeBy, r.Dependencies = current(r.DeletedWith), current(r.MadeBy), all(r.Dependencies)
	if with := r.ReplaceWith(); len(with) > 0 {
		r.SetReplaceWith(all(with))
	}
	for i := range r.Sources {
		r.Sources[i].URNs = all(r.Sources[i].URNs)
	}
	// A merge with Pulumi's work keeps one of two providers that have the same URN and configuration.
	provider, _ := urn.SplitReference(r.Provider)
	if p := cmp.Or(s.Provider(r.Provider), s.Live(provider)); p != nil && urn.Reference(p.URN, p.ID) != r.Provider {
		r.Provider, changed = urn.Reference(p.URN, p.ID), true
	}
	return changed
}

// order sorts depth first. Live resources come before replaced ones, as Pulumi
// writes them, so that only a stale record can close a cycle.
func (s *Stack) order(all []*Resource) {
	seen := make(map[*Resource]bool, len(all))
	var visit func(r *Resource)
	visit = func(r *Resource) {
		if r == nil || seen[r] {
			return
		}
		seen[r] = true
		for _, u := range r.Needs() {
			if named := s.byURN[u]; len(named) > 0 {
				visit(named[len(named)-1])
			}
		}
		visit(s.Provider(r.Provider))
		s.Resources = append(s.Resources, r)
	}
	visit(s.Root)
	for _, r := range all {
		if r.Replaced == "" {
			visit(r)
		}
	}
	for _, r := range all {
		visit(r)
	}
}
