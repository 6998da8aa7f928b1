// Package stateedit selects, moves and replaces the objects of a state, as the
// "state" commands do.
package stateedit

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Select returns the objects that a target covers, in the state's order.
func Select(s *tfstate.State, target addrs.Target) []*tfstate.Object {
	var objects []*tfstate.Object
	for _, o := range s.Objects {
		if covers(target, o.Address) {
			objects = append(objects, o)
		}
	}
	return objects
}

// covers is stricter than -target: the modules on the way to a resource must match exactly.
func covers(t addrs.Target, i addrs.Instance) bool {
	if t.IsModule() {
		return t.Contains(i)
	}
	return t.Module == i.Module && t.Resource == i.Resource && (!t.Keyed() || t.Key == i.Key)
}

// Instances lists the addresses of sorted objects, once each.
func Instances(objects []*tfstate.Object) []addrs.Instance {
	instances := make([]addrs.Instance, len(objects))
	for i, o := range objects {
		instances[i] = o.Address
	}
	return slices.Compact(instances)
}

// Current returns an instance's current object, or nil.
func Current(s *tfstate.State, address addrs.Instance) *tfstate.Object {
	i := slices.IndexFunc(s.Objects, func(o *tfstate.Object) bool { return o.Address == address && o.Deposed == "" })
	if i < 0 {
		return nil
	}
	return s.Objects[i]
}

// Remove forgets what the targets cover, and lists the instances.
func Remove(s *tfstate.State, targets []addrs.Target) []addrs.Instance {
	var removed []*tfstate.Object
	s.Objects = slices.DeleteFunc(s.Objects, func(o *tfstate.Object) bool {
		covered := slices.ContainsFunc(targets, func(t addrs.Target) bool { return covers(t, o.Address) })
		if covered {
			removed = append(removed, o)
		}
		return covered
	})
	return Instances(removed)
}

// CheckPush says why pushed may not take the place of current unless forced.
func CheckPush(current, pushed *tfstate.State) error {
	have, want := current.Meta, pushed.Meta
	refuse := func(detail string, args ...any) error {
		return diag.Errorf("Failed to write state", detail+" To replace it anyway, use -force.", args...).Err()
	}
	switch {
	case len(current.Objects) == 0 && len(current.Outputs) == 0:
		return nil
	case have.Lineage != want.Lineage && have.Lineage != "":
		return refuse("Cannot import state with lineage %q over unrelated state with lineage %q.", want.Lineage, have.Lineage)
	case want.Serial < have.Serial:
		return refuse("Cannot import state with serial %d over newer state with serial %d.", want.Serial, have.Serial)
	case want.Serial == have.Serial && !tfstate.SameContent(current, pushed):
		return refuse("Cannot overwrite existing state with serial %d with a different state that has the same serial.", have.Serial)
	}
	return nil
}

// PushedMeta is what identifies pushed once it has taken the place of current.
// Within a lineage the serial never goes back.
func PushedMeta(current, pushed *tfstate.State) tfstate.Meta {
	meta := pushed.Meta
	switch {
	case meta.Lineage == "":
		meta.Lineage = tfstate.NewMeta().Lineage
	case meta.Lineage != current.Meta.Lineage:
	case tfstate.SameContent(current, pushed):
		meta.Serial = max(meta.Serial, current.Meta.Serial)
	default:
		meta.Serial = max(meta.Serial, current.Meta.Serial+1)
	}
	return meta
}

// ReplaceProvider hands the objects of one provider to another, and lists their resources.
func ReplaceProvider(s *tfstate.State, from, to addrs.Provider) []addrs.AbsResource {
	var resources []addrs.AbsResource
	for _, o := range s.Objects {
		if stored, err := addrs.ParseProviderConfig(o.Provider); err == nil && stored.Provider == from {
			stored.Provider = to
			o.Provider = stored.String()
			resources = append(resources, o.Address.Abs())
		}
	}
	return slices.Compact(resources)
}
