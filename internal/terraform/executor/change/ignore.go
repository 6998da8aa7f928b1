package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Ignore gives v with the prior value at each path that both have. As under
// OpenTofu, a path may end in a key that only one of two maps has; a map's key
// written as an attribute matches nothing; and a last key that indexes an object
// stands for the whole object. It also returns the paths that took effect.
func Ignore(paths []schema.Path, prior, v cty.Value) (cty.Value, []schema.Path) {
	var taken []schema.Path
	for _, path := range paths {
		holder := path
		if len(path) > 0 && path[len(path)-1].Kind == schema.StepKey {
			holder = path[:len(path)-1]
		}
		was, errPrior := holder.Cty().Apply(prior)
		now, errNow := holder.Cty().Apply(v)
		if errPrior != nil || errNow != nil {
			continue
		}
		if len(holder) < len(path) && now.Type().IsMapType() {
			was = withElementOf(now, was, path[len(holder)].Name)
		} else {
			path = holder
		}
		v, taken = replace(v, holder, was), append(taken, path)
	}
	return v, taken
}

// withElementOf gives a map with one element as it is in prior, or without it.
func withElementOf(m, prior cty.Value, key string) cty.Value {
	if !m.IsKnown() || !prior.IsKnown() {
		return m
	}
	elements := map[string]cty.Value{}
	if !m.IsNull() && m.LengthInt() > 0 {
		elements = m.AsValueMap()
	}
	delete(elements, key)
	if was, ok := (schema.Path{{Kind: schema.StepKey, Name: key}}).Get(prior); ok {
		elements[key] = was
	}
	switch {
	case len(elements) > 0 && cty.CanMapVal(elements):
		return cty.MapVal(elements)
	case len(elements) > 0:
		return cty.ObjectVal(elements)
	case m.IsNull():
		return m
	}
	return cty.MapValEmpty(m.Type().ElementType())
}

// replace puts part at a path. It cannot reach into an unknown value.
func replace(v cty.Value, path schema.Path, part cty.Value) cty.Value {
	if len(path) == 0 {
		return part
	}
	if !present(v) || v.Type().IsSetType() {
		return v
	}
	return schema.MapElements(v, func(key, element cty.Value) cty.Value {
		if schema.ElementStep(v, key) != path[0] {
			return element
		}
		return replace(element, path[1:], part)
	})
}

// IgnoredSensitivity gives the sensitive paths of a value whose parts at taken
// came from the prior value, and so are as sensitive as they were there.
func IgnoredSensitivity(taken, prior, own []schema.Path) []schema.Path {
	under := func(p schema.Path) bool { return slices.ContainsFunc(taken, p.HasPrefix) }
	out := slices.DeleteFunc(slices.Clone(own), under)
	for _, p := range prior {
		if under(p) {
			out = append(out, p)
		}
		for _, t := range taken {
			if t.HasPrefix(p) {
				out = append(out, t)
			}
		}
	}
	return schema.SortPaths(out)
}
