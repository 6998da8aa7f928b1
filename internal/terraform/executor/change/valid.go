package change

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// CheckPlan holds a planned value against the configuration: what that sets must
// be planned as it says or as it was, and only computed attributes may be added.
func CheckPlan(b *schema.Block, prior, config, planned cty.Value) []Fault {
	var f faults
	f.object(ofBlock(b), nil, prior, config, planned)
	return f.sorted()
}

func (f *faults) object(o object, at schema.Path, prior, config, planned cty.Value) {
	if !present(config) || !present(planned) {
		f.presence(at, config, planned)
		return
	}
	for name, a := range o.attributes {
		f.attribute(a, append(at, schema.Step{Name: name}), attribute(prior, name), config.GetAttr(name), planned.GetAttr(name))
	}
	for name, n := range o.blocks {
		c, p := config.GetAttr(name), planned.GetAttr(name)
		if !p.RawEquals(c) {
			f.nested(ofBlock(n.Block), n.Nesting, append(at, schema.Step{Name: name}), attribute(prior, name), c, p)
		}
	}
}

// presence judges two values of which one is null or unknown.
func (f *faults) presence(at schema.Path, config, planned cty.Value) {
	switch {
	case !config.IsKnown() && planned.IsKnown():
		f.add(at, "is planned as %s, but the configuration is not known yet", planned)
	case config.IsKnown() && !planned.IsKnown():
		f.add(at, "is planned as unknown, but only its attributes may be")
	case planned.IsNull() && !config.IsNull():
		f.add(at, "is planned for absence, but the configuration wants it")
	case config.IsNull() && !planned.IsNull():
		f.add(at, "is planned for existence, but the configuration does not have it")
	}
}

func (f *faults) attribute(a *schema.Attribute, at schema.Path, prior, config, planned cty.Value) {
	switch {
	case a.WriteOnly, a.Computed && (config.IsNull() || !a.Optional), planned.RawEquals(config):
	case !prior.IsNull() && !config.IsNull() && planned.RawEquals(prior):
		// The provider's way of saying that the two mean the same.
	case config.IsNull() && planned.IsNull():
	case config.IsNull():
		f.add(at, "planned value %s for a non-computed attribute", planned)
	case a.Nested != nil:
		f.nested(ofNested(a.Nested), a.Nested.Nesting, at, prior, config, planned)
	case config.IsWhollyKnown() || !sameUnknowns(config, planned):
		f.add(at, "planned value %s does not match config value %s", planned, config)
	}
}

// sameUnknowns reports whether two values differ only in what is known about
// their unknown parts, which providers do not send back.
func sameUnknowns(a, b cty.Value) bool {
	plain := func(v cty.Value) cty.Value {
		v, _ = cty.Transform(v, func(_ cty.Path, v cty.Value) (cty.Value, error) {
			if !v.IsKnown() {
				return cty.UnknownVal(v.Type()), nil
			}
			return v, nil
		})
		return v
	}
	return !a.IsKnown() && !b.IsKnown() || plain(a).RawEquals(plain(b))
}

func (f *faults) nested(o object, nesting schema.Nesting, at schema.Path, prior, config, planned cty.Value) {
	switch {
	case nesting.Single():
		f.object(o, at, prior, config, planned)
		return
	case !present(config) || !present(planned):
		f.presence(at, config, planned)
		return
	case nesting == schema.NestingSet && (!config.IsWhollyKnown() || !planned.IsWhollyKnown()):
		// Elements with unknown parts may yet turn out to be one.
		return
	case config.LengthInt() != planned.LengthInt():
		f.add(at, "has %s elements in the plan, but %s in the configuration", planned.Length(), config.Length())
		return
	case nesting == schema.NestingSet:
		return
	}
	for key, element := range config.Elements() {
		f.object(o, append(at, schema.ElementStep(config, key)), counterpart(prior, config, key), element, counterpart(planned, config, key))
	}
}
