package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// CheckOutcome holds a value against an earlier plan for it: it may differ only
// where that was unknown.
func CheckOutcome(planned, actual cty.Value) []Fault {
	var f faults
	f.outcome(nil, planned, actual)
	return f.sorted()
}

func fits(planned, actual cty.Value) bool { return len(CheckOutcome(planned, actual)) == 0 }

func (f *faults) outcome(at schema.Path, planned, actual cty.Value) {
	ty := planned.Type()
	switch {
	case !planned.IsKnown():
		if actual.Type().TestConformance(ty) != nil && actual.Type() != cty.DynamicPseudoType {
			f.add(at, "has another type than was planned")
		} else if actual.IsKnown() && ty != cty.DynamicPseudoType && planned.Range().Includes(actual).RawEquals(cty.False) {
			f.add(at, "is now %s, which is outside what the plan allowed", actual)
		}
	case !actual.IsKnown():
		f.add(at, "was known, but now unknown")
	case planned.IsNull() && actual.IsNull():
	case planned.IsNull() || actual.IsNull() || !sameKind(ty, actual.Type()):
		f.add(at, "was %s, but now %s", planned, actual)
	case ty.IsPrimitiveType():
		if !planned.RawEquals(actual) {
			f.add(at, "was %s, but now %s", planned, actual)
		}
	case ty.IsSetType():
		f.setOutcome(at, planned, actual)
	default:
		f.elementsOutcome(at, planned, actual)
	}
}

func sameKind(a, b cty.Type) bool {
	return a.IsPrimitiveType() == b.IsPrimitiveType() && a.IsSetType() == b.IsSetType() &&
		(a.IsListType() || a.IsTupleType()) == (b.IsListType() || b.IsTupleType())
}

func (f *faults) elementsOutcome(at schema.Path, planned, actual cty.Value) {
	kept := 0
	for key, element := range planned.Elements() {
		step := schema.ElementStep(planned, key)
		if now, ok := (schema.Path{step}).Get(actual); ok {
			kept++
			f.outcome(append(at, step), element, now)
		} else {
			f.add(append(at, step), "has vanished")
		}
	}
	if kept == actual.LengthInt() {
		return
	}
	for key := range actual.Elements() {
		step := schema.ElementStep(actual, key)
		if _, ok := (schema.Path{step}).Get(planned); !ok {
			f.add(append(at, step), "has appeared")
		}
	}
}

// setOutcome wants a partner for every element of each set. Elements that were
// unknown may have merged, so the set may shrink, but not grow.
func (f *faults) setOutcome(at schema.Path, planned, actual cty.Value) {
	if planned.RawEquals(actual) {
		return
	}
	before, after := planned.AsValueSlice(), actual.AsValueSlice()
	if len(after) > len(before) {
		f.add(at, "has grown from %s to %s elements", cty.NumberIntVal(int64(len(before))), cty.NumberIntVal(int64(len(after))))
		return
	}
	for _, was := range before {
		if !slices.ContainsFunc(after, func(now cty.Value) bool { return fits(was, now) }) {
			f.add(at, "planned set element %s does not correlate with any element in actual", was)
		}
	}
	for _, now := range after {
		if !slices.ContainsFunc(before, func(was cty.Value) bool { return fits(was, now) }) {
			f.add(at, "actual set element %s does not correlate with any element in plan", now)
		}
	}
}
