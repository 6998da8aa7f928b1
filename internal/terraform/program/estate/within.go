package estate

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// beyond names something that a plan does and the approved one did not show, or gives "".
// It may do less: a value that was unknown often turns out to be what it was.
func beyond(approved, now *plan.Plan) string {
	type object struct {
		address addrs.Instance
		deposed string
	}
	shown := map[object]*plan.Change{}
	for _, c := range approved.Changes {
		shown[object{c.Address, c.Deposed}] = c
	}
	for _, c := range now.Changes {
		if c.Unchanged() || c.Address.Resource.Mode != addrs.Managed {
			continue
		}
		if was := shown[object{c.Address, c.Deposed}]; was == nil || !covers(was, c, now.Schema(c)) {
			return c.Address.String()
		}
	}
	for _, o := range now.Outputs {
		i := slices.IndexFunc(approved.Outputs, func(was plan.Output) bool { return was.Name == o.Name })
		if i < 0 || !allows(approved.Outputs[i].After, o.After, cty.DynamicPseudoType) {
			return "the output " + o.Name
		}
	}
	return ""
}

func covers(was, now *plan.Change, resource *schema.Resource) bool {
	switch {
	case was.ImportID != now.ImportID || was.Previous != now.Previous:
		return false
	case now.Action == plan.NoOp:
		return true
	case was.Action != now.Action && (!was.Action.Replaces() || now.Action != plan.Update && now.Action != plan.Create):
		return false
	}
	return resource != nil && allows(was.After, now.After, resource.Block.ImpliedType())
}

// allows reports whether a value keeps to all that was known of it.
func allows(was, now schema.Value, ty cty.Type) bool {
	if was.IsZero() || now.IsZero() {
		return was.IsZero() == now.IsZero()
	}
	before, first := was.DecodeUnmarked(ty)
	after, second := now.DecodeUnmarked(ty)
	return first == nil && second == nil && fills(before, after)
}

// fills reports whether now is was with some of its unknown parts filled in.
func fills(was, now cty.Value) bool {
	switch {
	case !was.IsKnown():
		return true
	case !now.IsKnown():
		return false
	case was.IsNull() || now.IsNull():
		return was.IsNull() == now.IsNull()
	case !was.CanIterateElements() || !now.CanIterateElements():
		return was.RawEquals(now)
	case was.Type().IsSetType() || now.Type().IsSetType():
		return fillsSet(was.AsValueSlice(), now.AsValueSlice())
	case was.LengthInt() != now.LengthInt():
		return false
	}
	for a, b := was.ElementIterator(), now.ElementIterator(); a.Next() && b.Next(); {
		key, before := a.Element()
		sameKey, after := b.Element()
		if !key.RawEquals(sameKey) || !fills(before, after) {
			return false
		}
	}
	return true
}

// fillsSet allows for elements that have turned out to be equal.
func fillsSet(was, now []cty.Value) bool {
	for _, before := range was {
		if !slices.ContainsFunc(now, func(after cty.Value) bool { return fills(before, after) }) {
			return false
		}
	}
	for _, after := range now {
		if !slices.ContainsFunc(was, func(before cty.Value) bool { return fills(before, after) }) {
			return false
		}
	}
	return len(now) <= len(was)
}
