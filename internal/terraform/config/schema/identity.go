package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// IdentityAttribute is a part of what tells a type's objects apart.
type IdentityAttribute struct {
	Type cty.Type `msgpack:"type"`
	// Required is false if the provider can fill it in, as it does an account or a region.
	Required bool `msgpack:"required,omitempty"`
}

// IdentityType is the type of the resource's identities.
func (r *Resource) IdentityType() cty.Type {
	types := make(map[string]cty.Type, len(r.Identity))
	for name, a := range r.Identity {
		types[name] = a.Type
	}
	return cty.Object(types)
}

// IdentityOf gives, as JSON, the identity that a planned value has by its attributes of the
// same names. It is empty if a required one is not known yet, or if any is sensitive.
func (r *Resource) IdentityOf(planned cty.Value) string {
	if planned.IsMarked() || planned.IsNull() || !planned.IsKnown() {
		return ""
	}
	parts := map[string]cty.Value{}
	named := false
	for name, a := range r.Identity {
		part := cty.NullVal(a.Type)
		if planned.Type().HasAttribute(name) {
			part = planned.GetAttr(name)
		}
		part, err := convert.Convert(part, a.Type)
		if err != nil || part.ContainsMarked() {
			return ""
		}
		given := part.IsWhollyKnown() && !part.IsNull() && !part.RawEquals(cty.StringVal(""))
		if given {
			parts[name] = part
		} else if a.Required {
			return ""
		}
		named = named || a.Required
	}
	// With nothing required, the provider may not be told enough to know which object is meant.
	if !named {
		return ""
	}
	identity := cty.ObjectVal(parts)
	text, err := ctyjson.Marshal(identity, identity.Type())
	if err != nil {
		return ""
	}
	return string(text)
}

// Identify gives, as JSON, the identity that a user has written. Parts that are not required
// may be left out. It is empty while the value is not known.
func (r *Resource) Identify(given cty.Value) (string, error) {
	if !given.IsKnown() {
		return "", nil
	}
	if !given.Type().IsObjectType() && !given.Type().IsMapType() {
		return "", errors.New("an object is required")
	}
	parts := given.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		a, ok := r.Identity[name]
		if !ok {
			return "", fmt.Errorf("it has no part %q, only %s", name, strings.Join(slices.Sorted(maps.Keys(r.Identity)), ", "))
		}
		part, err := convert.Convert(parts[name], a.Type)
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		parts[name] = part
	}
	for _, name := range slices.Sorted(maps.Keys(r.Identity)) {
		if part, ok := parts[name]; r.Identity[name].Required && (!ok || part.IsNull()) {
			return "", fmt.Errorf("the part %q is required", name)
		}
	}
	identity := cty.ObjectVal(parts)
	if !identity.IsWhollyKnown() {
		return "", nil
	}
	text, err := ctyjson.Marshal(identity, identity.Type())
	return string(text), err
}
