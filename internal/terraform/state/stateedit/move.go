package stateedit

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Moved is one module instance, resource or resource instance that has moved.
type Moved struct{ From, To string }

// Move gives objects new addresses. After an error the state is unchanged.
func Move(s *tfstate.State, from, to addrs.Target) ([]Moved, error) { return MoveInto(s, s, from, to) }

// MoveInto is Move from one state into another.
func MoveInto(s, into *tfstate.State, from, to addrs.Target) ([]Moved, error) {
	objects := Select(s, from)
	if len(objects) == 0 {
		return nil, diag.Errorf("Invalid source address", "Cannot move %s: does not match anything in the current state.", from).Err()
	}
	plan := moveResource
	if from.IsModule() {
		plan = moveModule
	}
	destination, moved, err := plan(into, objects, from, to)
	if err != nil {
		return nil, err
	}
	if into != s {
		Remove(s, []addrs.Target{from})
		into.Objects = append(into.Objects, objects...)
	}
	for _, o := range objects {
		o.Address = destination(o.Address)
	}
	if !from.IsModule() {
		dropDependencies(s, from.Instance().Config().String())
	}
	into.Sort()
	return moved, nil
}

func invalidTarget(detail string, args ...any) error {
	return diag.Errorf("Invalid target address", detail, args...).Err()
}

type destination func(addrs.Instance) addrs.Instance

func moveResource(s *tfstate.State, objects []*tfstate.Object, from, to addrs.Target) (destination, []Moved, error) {
	// A resource with neither count nor for_each moves as its one instance.
	whole := !from.Keyed() && slices.ContainsFunc(objects, func(o *tfstate.Object) bool { return o.Address.Key != addrs.NoKey })
	if to.IsModule() {
		return nil, nil, invalidTarget("Cannot move %s to %s: the target must also be a resource.", from, to)
	}
	switch {
	case from.Resource.Mode != to.Resource.Mode:
		return nil, nil, diag.Errorf("Invalid state move request", "Cannot move %s to %s: a managed resource and a data resource cannot take each other's place.", from, to).Err()
	case from.Resource.Type != to.Resource.Type:
		return nil, nil, diag.Errorf("Invalid state move request", "Cannot move %s to %s: resource types don't match.", from, to).Err()
	case whole && to.Keyed():
		return nil, nil, invalidTarget("Cannot move %s to %s: the source is a whole resource (not a resource instance) so the target must also be a whole resource.", from, to)
	case whole && len(Select(s, to)) > 0:
		return nil, nil, invalidTarget("Cannot move to %s: there is already a resource at that address in the current state.", to)
	case !whole && slices.Contains(Instances(Select(s, to)), to.Instance()):
		return nil, nil, invalidTarget("Cannot move to %s: there is already a resource instance at that address in the current state.", to)
	}
	return func(i addrs.Instance) addrs.Instance {
		if whole {
			return to.Instance().Abs().Instance(i.Key)
		}
		return to.Instance()
	}, []Moved{{from.String(), to.String()}}, nil
}

func moveModule(s *tfstate.State, objects []*tfstate.Object, from, to addrs.Target) (destination, []Moved, error) {
	if !to.IsModule() {
		return nil, nil, invalidTarget("Cannot move %s to %s: the target must also be a module.", from, to)
	}
	occupied := map[addrs.ModuleInstance]bool{}
	for _, o := range s.Objects {
		occupied[o.Address.Module] = true
	}
	modules := map[addrs.ModuleInstance]addrs.ModuleInstance{}
	var moved []Moved
	for _, o := range objects {
		old := o.Address.Module
		if _, seen := modules[old]; seen {
			continue
		}
		// What follows the source's spelling is an instance's key, or deeper modules.
		rest := strings.TrimPrefix(old.String(), from.Module.String())
		next, err := addrs.ParseModuleInstance(to.Module.String() + rest)
		switch {
		case err != nil:
			return nil, nil, invalidTarget("Cannot move %s to %s: the source has several instances, so the target must have no key.", from, to)
		case occupied[next]:
			return nil, nil, invalidTarget("Cannot move to %s: there is already a module at that address in the current state.", next)
		}
		modules[old] = next
		moved = append(moved, Moved{old.String(), next.String()})
	}
	return func(i addrs.Instance) addrs.Instance {
		i.Module = modules[i.Module]
		return i
	}, moved, nil
}

// dropDependencies clears the lists that name a moved resource, as OpenTofu does.
// The next apply records them again from the configuration.
func dropDependencies(s *tfstate.State, moved string) {
	for _, o := range s.Objects {
		if slices.Contains(o.Dependencies, moved) {
			o.Dependencies = nil
		}
	}
}
