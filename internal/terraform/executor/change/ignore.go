package change

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Ignore gives config with the prior value at each path that both have. As under
// OpenTofu, a path may end in a key that only one of two maps has; a map's key
// written as an attribute matches nothing; and a last key that indexes an object
// stands for the whole object.
//
// The values may have marks, and where those end up decides whether there is an update.
// A part that is the same in both keeps the marks that it has. One that is taken from
// prior brings its own and those of all that holds it, but a map's element only its own.
func Ignore(paths []schema.Path, prior, config cty.Value) cty.Value {
	// Inner parts go first, so that a path which covers them has the last word.
	longestFirst := func(a, b schema.Path) int { return len(b) - len(a) }
	result := config
	for _, path := range slices.SortedStableFunc(slices.Values(paths), longestFirst) {
		holder := path
		if len(path) > 0 && path[len(path)-1].Kind == schema.StepKey {
			holder = path[:len(path)-1]
		}
		was, errPrior := holder.Cty().Apply(prior)
		now, errNow := holder.Cty().Apply(config)
		if errPrior != nil || errNow != nil || was.RawEquals(now) {
			continue
		}
		result = replace(result, holder, func(part cty.Value) cty.Value {
			if len(holder) < len(path) && part.Type().IsMapType() {
				return withElementOf(part, was, path[len(holder)].Name)
			}
			return was
		})
	}
	return result
}

// withElementOf gives a map with one element as it is in prior, or without it.
func withElementOf(marked, prior cty.Value, key string) cty.Value {
	m, marks := marked.Unmark()
	prior, _ = prior.Unmark()
	if !m.IsKnown() || !prior.IsKnown() {
		return marked
	}
	elements := map[string]cty.Value{}
	if !m.IsNull() {
		maps.Copy(elements, m.AsValueMap())
	}
	delete(elements, key)
	if was, ok := (schema.Path{{Kind: schema.StepKey, Name: key}}).Get(prior); ok {
		elements[key] = was
	}
	switch {
	case len(elements) > 0 && cty.CanMapVal(elements):
		m = cty.MapVal(elements)
	case len(elements) > 0:
		m = cty.ObjectVal(elements)
	case !m.IsNull():
		m = cty.MapValEmpty(m.Type().ElementType())
	}
	return m.WithMarks(marks)
}

// replace edits the part at a path. It cannot reach into an unknown value.
func replace(marked cty.Value, path schema.Path, edit func(cty.Value) cty.Value) cty.Value {
	if len(path) == 0 {
		return edit(marked)
	}
	v, marks := marked.Unmark()
	if !present(v) || v.Type().IsSetType() {
		return marked
	}
	return schema.MapElements(v, func(key, element cty.Value) cty.Value {
		if schema.ElementStep(v, key) != path[0] {
			return element
		}
		return replace(element, path[1:], edit)
	}).WithMarks(marks)
}
