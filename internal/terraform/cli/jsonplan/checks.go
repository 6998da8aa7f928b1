package jsonplan

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

func planChecks(planned []plan.Check) []tfjson.CheckResultStatic {
	stored := make(tfstate.Checks, len(planned))
	for i, c := range planned {
		stored[i] = tfstate.Check{Kind: string(c.Kind), Address: c.Address, Status: string(c.Status)}
		for _, o := range c.Objects {
			stored[i].Objects = append(stored[i].Objects, tfstate.CheckObject{Address: o.Address, Status: string(o.Status), Failures: o.Failures})
		}
	}
	return checks(stored)
}

func checks(stored tfstate.Checks) []tfjson.CheckResultStatic {
	var out []tfjson.CheckResultStatic
	for _, c := range slices.SortedFunc(slices.Values(stored), func(a, b tfstate.Check) int { return strings.Compare(a.Address, b.Address) }) {
		check := tfjson.CheckResultStatic{Address: checkedBlock(c), Status: tfjson.CheckStatus(c.Status)}
		for _, o := range slices.SortedFunc(slices.Values(c.Objects), func(a, b tfstate.CheckObject) int { return strings.Compare(a.Address, b.Address) }) {
			check.Instances = append(check.Instances, checkedInstance(o))
		}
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

func checkedBlock(c tfstate.Check) tfjson.CheckStaticAddress {
	i := parseChecked(c.Address)
	address := tfjson.CheckStaticAddress{ToDisplay: c.Address, Kind: tfjson.CheckKind(c.Kind), Module: i.Module.String(), Name: i.Resource.Name}
	switch plan.CheckKind(c.Kind) {
	case plan.CheckResource:
		address.Mode = modeOf(i)
		address.Type = i.Resource.Type
	case plan.CheckOutput:
		address.Kind = tfjson.CheckKindOutputValue
	}
	return address
}

func checkedInstance(o tfstate.CheckObject) tfjson.CheckResultDynamic {
	i := parseChecked(o.Address)
	instance := tfjson.CheckResultDynamic{
		Address: tfjson.CheckDynamicAddress{ToDisplay: o.Address, Module: i.Module.String(), InstanceKey: indexOf(i)},
		Status:  tfjson.CheckStatus(o.Status),
	}
	for _, message := range slices.Sorted(slices.Values(o.Failures)) {
		instance.Problems = append(instance.Problems, tfjson.CheckResultProblem{Message: message})
	}
	return instance
}
