package render

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// pair is a value before and after. A side that is absent is cty.NilVal; one that
// is null is there, and is shown as null.
type pair struct {
	before, after cty.Value
	// replace holds the paths, from here, that force a replacement.
	replace []schema.Path
	// untyped says that no schema gives the type, so that every collection is shown
	// as JSON would have it.
	untyped bool
}

func present(v cty.Value) bool { return v.Type() != cty.NilType }

// filled reports whether a value has contents to look at.
func filled(v cty.Value) bool { return present(v) && v.IsKnown() && !v.IsNull() }

func unknown(v cty.Value) bool { return present(v) && !v.IsKnown() }

func (p pair) with(before, after cty.Value) pair {
	return pair{before: before, after: after, untyped: p.untyped}
}

// part is the pair at a step. Providers name a step by attribute or by key alike.
func (p pair) part(step schema.Step, before, after cty.Value) pair {
	out := p.with(before, after)
	for _, path := range p.replace {
		if len(path) > 0 && path[0].Name == step.Name && path[0].Index == step.Index {
			out.replace = append(out.replace, path[1:])
		}
	}
	return out
}

func (p pair) forces() bool {
	return slices.ContainsFunc(p.replace, func(path schema.Path) bool { return len(path) == 0 })
}

// withoutNulls takes null for absent, as is right for an attribute.
func (p pair) withoutNulls() pair {
	for _, v := range []*cty.Value{&p.before, &p.after} {
		if present(*v) && v.IsNull() {
			*v = cty.NilVal
		}
	}
	return p
}

func (p pair) empty() bool { return !present(p.before) && !present(p.after) }

// action is what follows from the sides that are present.
func (p pair) action() action {
	switch {
	case !present(p.before):
		return added
	case !present(p.after):
		return removed
	}
	return same
}

// either is the side that says what type the pair has.
func (p pair) either() cty.Value {
	if present(p.after) {
		return p.after
	}
	return p.before
}

// guard does what comes before comparing contents, which it leaves to known: it
// hides what is sensitive, and deals with a side that is unknown or null.
func guard(p pair, known func(pair) *node) *node {
	var n *node
	switch {
	case p.before.IsMarked() || p.after.IsMarked():
		n = compareSecret(p, "attribute value")
	case present(p.before) && present(p.after) && (!filled(p.before) || !filled(p.after)):
		n = becomes(guard(p.with(p.before, cty.NilVal), known), guard(p.with(cty.NilVal, p.after), known))
		if p.before.IsNull() && p.after.IsNull() {
			n = &node{text: "null"}
		}
	case unknown(p.either()):
		n = &node{action: p.action(), text: unknownText}
	case p.either().IsNull():
		n = &node{action: p.action(), text: "null"}
	default:
		n = known(p)
	}
	// A path that leads into something shown as a whole is marked on the whole.
	n.forces = n.forces || p.forces() && n.kind != nestedMap && !pushedDown(n) || len(p.replace) > 0 && n.kind < list
	return n
}

// pushedDown reports whether a set of nested objects has marked its elements.
func pushedDown(n *node) bool {
	return n.kind == set && slices.ContainsFunc(n.children, func(c *node) bool { return c.forces })
}

func compareSecret(p pair, what string) *node {
	n := &node{kind: secret, action: p.action()}
	if n.action != same {
		return n
	}
	unchanged := ""
	if equal(p.before, p.after) {
		unchanged = " The value is unchanged."
	} else {
		n.action = updated
	}
	switch was, is := p.before.IsMarked(), p.after.IsMarked(); {
	case was && !is:
		n.action, n.warning = updated, [2]string{"Warning: this " + what + " will no longer be marked as sensitive", "after applying this change." + unchanged}
	case is && !was:
		n.action, n.warning = updated, [2]string{"Warning: this " + what + " will be marked as sensitive and will not", "display in UI output after applying this change." + unchanged}
	}
	return n
}

// compare compares values that have no schema of their own.
func compare(p pair) *node { return guard(p, compareKnown) }

func compareKnown(p pair) *node {
	k := p.kindOf(p.either())
	if p.action() == same && p.kindOf(p.before) != k {
		return becomes(compare(p.with(p.before, cty.NilVal)), compare(p.with(cty.NilVal, p.after)))
	}
	n := &node{kind: k, action: p.action()}
	switch k {
	case scalar:
		return compareScalars(p)
	case list:
		n.children = compareLists(p)
	case set:
		n.children = compareSets(p, compare)
	default:
		for key, element := range p.byKey() {
			if k == object && !p.untyped {
				element = element.withoutNulls()
			}
			if !element.empty() {
				n.children = append(n.children, compare(element).named(key))
			}
		}
	}
	return n.settle()
}

func (p pair) kindOf(v cty.Value) kind {
	switch ty := v.Type(); {
	case ty.IsMapType() && !p.untyped:
		return mapping
	case ty.IsSetType() && !p.untyped:
		return set
	case ty.IsMapType() || ty.IsObjectType():
		return object
	case ty.IsCollectionType() || ty.IsTupleType():
		return list
	}
	return scalar
}

// byKey yields the elements of two maps or objects, in order of key.
func (p pair) byKey() func(func(string, pair) bool) {
	before, after := members(p.before), members(p.after)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	return func(yield func(string, pair) bool) {
		for _, key := range slices.Compact(keys) {
			if !yield(key, p.part(schema.Step{Name: key}, before[key], after[key])) {
				return
			}
		}
	}
}

func members(v cty.Value) map[string]cty.Value {
	if !filled(v) {
		return nil
	}
	return v.AsValueMap()
}

func elements(v cty.Value) []cty.Value {
	if !filled(v) {
		return nil
	}
	return v.AsValueSlice()
}

// at is an element, or absent.
func at(values []cty.Value, i int) cty.Value {
	if i < 0 || i >= len(values) {
		return cty.NilVal
	}
	return values[i]
}

func compareLists(p pair) []*node {
	before, after := elements(p.before), elements(p.after)
	isObject := func(v cty.Value) bool { return filled(v) && p.kindOf(v) == object }
	var nodes []*node
	for _, m := range align(fingerprints(before, after)) {
		m := m.pairOff(func(i, j int) bool { return isObject(before[i]) && isObject(after[j]) })
		for _, e := range m {
			index := e.after
			if index < 0 {
				index = e.before
			}
			nodes = append(nodes, compare(p.part(schema.Step{Index: int64(index)}, at(before, e.before), at(after, e.after))))
		}
	}
	return nodes
}

// compareSets gives the elements that were there, then those that are new.
func compareSets(p pair, each func(pair) *node) []*node {
	before, after := elements(p.before), elements(p.after)
	old, fresh := fingerprints(before, after)
	unmatched := make(map[int]int, len(fresh))
	for j, id := range fresh {
		unmatched[id] = j
	}
	var nodes []*node
	for i, id := range old {
		var now cty.Value
		if j, ok := unmatched[id]; ok {
			now, after[j] = after[j], cty.NilVal
			delete(unmatched, id)
		}
		nodes = append(nodes, each(p.with(before[i], now)))
	}
	for _, v := range after {
		if present(v) {
			nodes = append(nodes, each(p.with(cty.NilVal, v)))
		}
	}
	return nodes
}
