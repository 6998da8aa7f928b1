package jsonplan

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

func planChecks(planned []plan.Check) []object {
	stored := make(tfstate.Checks, len(planned))
	for i, c := range planned {
		stored[i] = tfstate.Check{Kind: string(c.Kind), Address: c.Address, Status: string(c.Status)}
		for _, o := range c.Objects {
			stored[i].Objects = append(stored[i].Objects, tfstate.CheckObject{Address: o.Address, Status: string(o.Status), Failures: o.Failures})
		}
	}
	return checks(stored)
}

func checks(stored tfstate.Checks) []object {
	var out []object
	for _, c := range slices.SortedFunc(slices.Values(stored), func(a, b tfstate.Check) int { return strings.Compare(a.Address, b.Address) }) {
		var instances []object
		for _, o := range slices.SortedFunc(slices.Values(c.Objects), func(a, b tfstate.CheckObject) int { return strings.Compare(a.Address, b.Address) }) {
			instances = append(instances, checkedInstance(o))
		}
		check := object{"address": checkedBlock(c), "status": c.Status}
		putAll(check, "instances", instances)
		out = append(out, check)
	}
	return out
}

// Every checked thing is spelled like a resource, "var.x" and "check.x" too, so
// one parser serves, given a type that is no keyword.
func parseChecked(address string) addrs.Instance {
	if i, err := addrs.ParseInstance(address); err == nil {
		return i
	}
	name := strings.LastIndexByte(address, '.')
	kind := strings.LastIndexByte(address[:max(name, 0)], '.') + 1
	i, _ := addrs.ParseInstance(address[:kind] + "_" + address[kind:])
	return i
}

func checkedBlock(c tfstate.Check) object {
	i := parseChecked(c.Address)
	address := object{"kind": c.Kind, "name": i.Resource.Name, "to_display": c.Address}
	put(address, "module", i.Module.String())
	switch plan.CheckKind(c.Kind) {
	case plan.CheckResource:
		address["mode"], address["type"] = i.Resource.Mode.String(), i.Resource.Type
	case plan.CheckOutput:
		address["kind"] = "output_value"
	}
	return address
}

func checkedInstance(o tfstate.CheckObject) object {
	i := parseChecked(o.Address)
	address := object{"to_display": o.Address}
	put(address, "module", i.Module.String())
	if i.Key != addrs.NoKey {
		address["instance_key"] = plainOrNull(i.Key.Value())
	}
	var problems []object
	for _, message := range slices.Sorted(slices.Values(o.Failures)) {
		problems = append(problems, object{"message": message})
	}
	instance := object{"address": address, "status": o.Status}
	putAll(instance, "problems", problems)
	return instance
}
