package render

import (
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// compareBlock compares the bodies of a resource or of a nested block.
func compareBlock(p pair, b *schema.Block) *node {
	if p.before.IsMarked() || p.after.IsMarked() {
		n := compareSecret(p, "block")
		n.kind, n.forces = secretBlock, len(p.replace) > 0
		return n
	}
	return guard(p, func(p pair) *node { return compareBody(p, block, b.Attributes, b.Blocks) })
}

func compareBody(p pair, k kind, attributes map[string]*schema.Attribute, blocks map[string]*schema.NestedBlock) *node {
	n := &node{kind: k, action: p.action()}
	var writeOnly []*node
	for name, member := range p.byKey() {
		member = member.withoutNulls()
		switch a := attributes[name]; {
		case a != nil && a.WriteOnly:
			writeOnly = append(writeOnly, &node{label: name, text: "(write-only attribute)"})
			n.children = append(n.children, writeOnly[len(writeOnly)-1])
		case member.empty():
		case a != nil:
			if child := compareAttribute(member, a, k == block); child != nil {
				n.children = append(n.children, child.named(name))
			}
		case blocks[name] != nil:
			n.blocks = append(n.blocks, compareBlocks(member, name, blocks[name])...)
		}
	}
	n.settle()
	// Nothing is known of a write-only value but that it goes with its block.
	for _, child := range writeOnly {
		child.action = n.action
	}
	return n
}

// compareAttribute returns nil if there is nothing to show.
func compareAttribute(p pair, a *schema.Attribute, inBlock bool) *node {
	if a.Nested != nil {
		return compareNested(p, a.Nested)
	}
	p.untyped = a.Type == cty.DynamicPseudoType
	if !inBlock || !isString(p.either()) {
		return compare(p)
	}
	// Older providers store "" for an argument that was left out.
	plain := p
	for _, v := range []*cty.Value{&plain.before, &plain.after} {
		if isString(*v) && !v.IsMarked() && v.IsKnown() && v.AsString() == "" {
			*v = cty.NilVal
		}
	}
	switch {
	case !plain.empty():
		return compare(plain)
	case p.forces() && p.action() != same:
		return compare(p)
	}
	return nil
}

func hide(v cty.Value) cty.Value {
	if !present(v) {
		return v
	}
	return v.Mark(schema.Sensitive)
}

// screen gives a resource's value the marks that its schema asks for, or takes all
// marks off if secrets are to be shown. b is nil for an output.
func (o Options) screen(v cty.Value, b *schema.Block) cty.Value {
	switch {
	case present(v) && o.ShowSensitive:
		v, _ = v.UnmarkDeep()
	case present(v) && b != nil:
		v = b.MarkSensitive(v)
	}
	return v
}

func compareNested(p pair, o *schema.Object) *node {
	one := func(p pair) *node {
		body := func(p pair) *node { return compareBody(p, nested, o.Attributes, nil) }
		if !filled(p.before) || !unknown(p.after) || p.before.IsMarked() || p.after.IsMarked() {
			return guard(p, body)
		}
		unknowns := map[string]cty.Value{}
		for name := range o.Attributes {
			unknowns[name] = cty.DynamicVal
		}
		n := becomes(body(p.with(p.before, cty.ObjectVal(unknowns))), &node{text: unknownText})
		n.forces = len(p.replace) > 0
		return n
	}
	if o.Nesting.Single() {
		return one(p)
	}
	return guard(p, func(p pair) *node {
		n := &node{kind: set, action: p.action(), children: compareEach(p, o.Nesting, one)}
		if o.Nesting == schema.NestingMap {
			n.kind = nestedMap
		}
		if o.Nesting != schema.NestingList {
			markChanged(n.children, p, o.Nesting)
		}
		return n.settle()
	})
}

// compareEach compares a collection of nested objects: lists by index, maps by
// key, which becomes the label, and sets by value.
func compareEach(p pair, nesting schema.Nesting, each func(pair) *node) []*node {
	var nodes []*node
	switch nesting {
	case schema.NestingSet:
		return compareSets(p, each)
	case schema.NestingMap:
		for key, element := range p.byKey() {
			nodes = append(nodes, each(element).named(key))
		}
	default:
		before, after := elements(p.before), elements(p.after)
		for i := range max(len(before), len(after)) {
			nodes = append(nodes, each(p.part(schema.Step{Index: int64(i)}, at(before, i), at(after, i))))
		}
	}
	return nodes
}

// markChanged blames the changed elements of a collection that forces a
// replacement. No path can name an element of a set, so any path blames them all.
func markChanged(nodes []*node, p pair, nesting schema.Nesting) {
	if p.forces() || nesting == schema.NestingSet && len(p.replace) > 0 {
		for _, n := range nodes {
			n.forces = n.forces || n.action != same
		}
	}
}

// compareBlocks compares all the nested blocks of one type.
func compareBlocks(p pair, name string, b *schema.NestedBlock) []*node {
	if b.Nesting.Single() {
		return []*node{compareBlock(p, b.Block).named(name)}
	}
	was, is := p.before.IsMarked(), p.after.IsMarked()
	p.before, _ = p.before.Unmark()
	p.after, _ = p.after.Unmark()
	nodes := compareEach(p, b.Nesting, func(element pair) *node {
		if was {
			element.before = hide(element.before)
		}
		if is {
			element.after = hide(element.after)
		}
		return compareBlock(element, b.Block)
	})
	for _, n := range nodes {
		if b.Nesting == schema.NestingMap {
			n.text = strconv.Quote(n.label)
		}
		n.label = name
	}
	if unknown(p.after) {
		nodes = append(slices.Clip(nodes), &node{action: added, label: name, text: unknownText})
	}
	markChanged(nodes, p, b.Nesting)
	return nodes
}
