package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
)

// site is where an expression stands, and so what it may refer to.
type site struct {
	node   *Node
	module *Module
	repeat eval.RepeatKind
	// anyKey allows count and each where there is no block to say which it was.
	anyKey bool
	self   *schema.Resource
	// own allows the node to refer to itself.
	own bool
	// check names the enclosing check block.
	check string
	// aside says that the node's value does not come from the expression.
	aside bool
}

func (b *builder) linkExpr(at site, e *eval.Expr) {
	if e != nil {
		b.link(at, &e.Uses)
	}
}

// link checks references and adds their edges.
func (b *builder) link(at site, uses *eval.Uses) {
	valid := true
	for i := range uses.Refs {
		ref := &uses.Refs[i]
		if !b.checkReference(at, ref) {
			valid = false
		} else if to := target(at.module, ref); to != nil && !at.aside {
			at.node.Inputs = append(at.node.Inputs, Input{ref, to})
		}
	}
	for i := 0; valid && i < len(uses.List); i++ {
		b.linkUse(at, &uses.List[i])
	}
}

// target is the node whose value a valid reference gives, if any.
func target(m *Module, ref *addrs.Reference) *Node {
	switch ref.Kind {
	case addrs.RefVar:
		return m.Variables[ref.Name]
	case addrs.RefLocal:
		return m.Locals[ref.Name]
	case addrs.RefResource:
		return m.Resources[ref.Resource]
	case addrs.RefModule:
		if output := m.Children[ref.Name].Outputs[ref.Output]; output != nil {
			return output
		}
		return m.Children[ref.Name].Close
	}
	return nil
}

func (b *builder) linkUse(at site, use *eval.Use) {
	switch use.Kind {
	case addrs.RefVar:
		b.need(at, at.module.Variables[use.Name], nil)
	case addrs.RefLocal:
		b.need(at, at.module.Locals[use.Name], nil)
	case addrs.RefResource:
		b.need(at, at.module.Resources[use.Resource], use.Parts)
	case addrs.RefModule:
		child := at.module.Children[use.Name]
		if !child.Partial(use) {
			child.Close.Valued = true
			b.need(at, child.Close, nil)
			return
		}
		for _, part := range use.Parts {
			b.need(at, child.Outputs[part.Output], nil)
		}
	}
}

// need adds an edge. Repeats are taken out later, by order.
func (b *builder) need(at site, to *Node, parts []eval.Part) {
	n := at.node
	if to == n && at.own {
		if n.Kind == Resource {
			n.Resource.Siblings.add(parts)
		}
		return
	}
	n.Needs = append(n.Needs, to)
	if to.Kind != Resource || to.Repeat.Kind.KeyKind() == addrs.NoKeyKind {
		return
	}
	if n.Keys == nil {
		n.Keys = map[*Node][]addrs.Key{}
	}
	// An entry without keys stands for all instances.
	keys, seen := n.Keys[to]
	if parts == nil || seen && keys == nil {
		n.Keys[to] = nil
		return
	}
	for _, part := range parts {
		keys = append(keys, part.Key)
	}
	n.Keys[to] = keys
}

// dependOn adds the edges of depends_on, and returns where they lead.
func (b *builder) dependOn(at site, refs []addrs.Reference) (nodes []*Node) {
	for _, ref := range refs {
		if len(ref.Remaining) > 0 {
			b.errorf(ref.Remaining.SourceRange(), "Invalid depends_on reference",
				"References in depends_on must be to a whole object (resource, etc), not to an attribute of an object.")
			continue
		}
		if !b.checkReference(at, &ref) {
			continue
		}
		var parts []eval.Part
		if ref.Key != addrs.NoKey {
			parts = []eval.Part{{Key: ref.Key}}
		}
		if to := target(at.module, &ref); to != nil {
			b.need(at, to, parts)
			nodes = append(nodes, to)
		}
	}
	return nodes
}

func (b *builder) checkReference(at site, ref *addrs.Reference) bool {
	before := len(b.diags)
	m := at.module
	switch ref.Kind {
	case addrs.RefVar:
		declared(b, ref, m.Variables, "input variable", "An input variable with the name %q has not been declared.")
	case addrs.RefLocal:
		declared(b, ref, m.Locals, "local value", "A local value with the name %q has not been declared.")
	case addrs.RefModule:
		if declared(b, ref, m.Children, "module", "No module call named %q is declared in "+describe(m)+".") {
			b.checkOutput(m.Children[ref.Name].Outputs[ref.Output], ref)
		}
	case addrs.RefResource:
		b.checkResource(at, ref)
	case addrs.RefSelf:
		if at.self == nil {
			b.errorf(ref.Range, `Invalid "self" reference`, `The "self" object is not available in this context. `+
				"This object can be used only in resource provisioner, connection, and postcondition blocks.")
		}
	case addrs.RefCount:
		b.checkRepetition(at, ref, "count", eval.Count, "index")
	case addrs.RefEach:
		b.checkRepetition(at, ref, "each", eval.ForEach, "key", "value")
	case addrs.RefPath:
		b.checkAttribute(ref, "path", "cwd", "module", "root")
	case addrs.RefTerraform:
		b.checkAttribute(ref, "terraform", "workspace", "applying")
	}
	return !b.diags[before:].HasErrors()
}

func describe(m *Module) string {
	if m.Parent == nil {
		return "the root module"
	}
	return m.Config.Path.String()
}

func declared[V any](b *builder, ref *addrs.Reference, names map[string]V, what, detail string) bool {
	_, ok := names[ref.Name]
	if !ok {
		b.errorf(ref.Range, "Reference to undeclared "+what, detail+"%s", ref.Name, config.Suggest(ref.Name, sorted(names)))
	}
	return ok
}

func (b *builder) checkOutput(n *Node, ref *addrs.Reference) {
	if n != nil && n.Output.Deprecated != "" {
		b.report(n.Module.Parent.Config.Deprecation(ref.Range, "Value derived from a deprecated source",
			"This value is derived from %s, which is deprecated with the following message:\n\n%s", ref.Subject, n.Output.Deprecated))
	}
}

func (b *builder) checkAttribute(ref *addrs.Reference, object string, names ...string) {
	if !slices.Contains(names, ref.Name) {
		b.errorf(ref.Range, fmt.Sprintf("Invalid %q attribute", object), "The %q object does not have an attribute named %q.%s", object, ref.Name, config.Suggest(ref.Name, names))
	}
}

func (b *builder) checkRepetition(at site, ref *addrs.Reference, object string, kind eval.RepeatKind, names ...string) {
	b.checkAttribute(ref, object, names...)
	if at.repeat != kind && !at.anyKey {
		b.errorf(ref.Range, fmt.Sprintf("Reference to %q in context without %s", object, kind),
			`The %q object can only be used in "module", "resource", and "data" blocks, and only when the %q argument is set.`, object, kind)
	}
}

func (b *builder) checkResource(at site, ref *addrs.Reference) {
	n := at.module.Resources[ref.Resource]
	if n == nil {
		var names []string
		for _, r := range resourcesOf(at.module.Config.Module) {
			names = append(names, r.String())
		}
		b.errorf(ref.Range, "Reference to undeclared resource", "A %s resource %q %q has not been declared in %s.%s",
			ref.Resource.Mode, ref.Resource.Type, ref.Resource.Name, describe(at.module), config.Suggest(ref.Resource.String(), names))
		return
	}
	keyed := n.Repeat.Kind.KeyKind() != addrs.NoKeyKind
	switch check := n.Resource.Config.Check; {
	case n == at.node && !at.own:
		b.errorf(ref.Range, "Self-referential block", "Configuration for %s may not refer to itself.", ref.Resource)
	case check != "" && check != at.check:
		b.errorf(ref.Range, "Reference to scoped resource", "The referenced data resource %q %q is not available from this context.", ref.Resource.Type, ref.Resource.Name)
	case keyed && ref.Key == addrs.NoKey && len(ref.Remaining) > 0:
		b.errorf(ref.Range, "Missing resource instance key", "Because %s has %q set, its attributes must be accessed on specific instances.\n\n"+
			"For example, to correlate with the instances of a referring resource, use:\n    %s[%s]",
			ref.Resource, n.Repeat.Kind, ref.Resource, map[eval.RepeatKind]string{eval.Count: "count.index", eval.ForEach: "each.key"}[n.Repeat.Kind])
	case !keyed && ref.Key != addrs.NoKey:
		// An index may also pick an attribute of the one instance.
		if ref.Key.Kind() == addrs.IntKeyKind {
			b.errorf(ref.Range, "Unexpected resource instance key", `Because %s does not have "count" or "for_each" set, references to it must not include an index key. `+
				"Remove the bracketed index to refer to the single instance of this resource.", ref.Resource)
		}
	case b.checkTraversal(n.Resource.Schema.Block, ref.Remaining):
		if a := n.Resource.Schema.Block.AttributeAt(eval.Path(ref.Remaining)); a != nil && a.Deprecated {
			b.report(diag.Warningf("Deprecated attribute", "The attribute %q is deprecated. Refer to the provider documentation for details.",
				eval.Spell(ref.Remaining)[1:]).At(ref.Remaining.SourceRange()))
		}
	}
}

// linkValid adds the edges of a body that is never evaluated. OpenTofu passes over
// the references in it that lead nowhere.
func (b *builder) linkValid(at site, body hcl.Body, block *schema.Block) {
	analysed, _ := b.analyser.Body(body, block, hcl.Range{})
	reported := len(b.diags)
	for _, use := range analysed.List {
		ref := addrs.Reference{Subject: addrs.Subject{Kind: use.Kind, Name: use.Name, Resource: use.Resource}}
		if b.checkReference(at, &ref) {
			b.linkUse(at, &use)
		}
	}
	b.diags = b.diags[:reported]
}

// checkTraversal checks a path into a resource as far as the schema's blocks go.
func (b *builder) checkTraversal(block *schema.Block, t hcl.Traversal) bool {
	path := eval.Path(t)
	for len(path) > 0 && path[0].Kind == schema.StepAttribute {
		name, nested := path[0].Name, block.Blocks[path[0].Name]
		if a := block.Attributes[name]; a != nil {
			if a.Nested == nil && a.Type.IsPrimitiveType() && len(path) > 1 {
				b.errorf(t.SourceRange(), "Unsupported attribute", "%s is a %s, which has no attributes or elements.", name, a.Type.FriendlyName())
				return false
			}
			break
		}
		if nested == nil {
			names := append(slices.Collect(maps.Keys(block.Attributes)), sorted(block.Blocks)...)
			slices.Sort(names)
			b.errorf(t.SourceRange(), "Unsupported attribute", "This object has no argument, nested block, or exported attribute named %q.%s", name, config.Suggest(name, names))
			return false
		}
		if block, path = nested.Block, path[1:]; nested.Nesting.Single() || len(path) == 0 {
			continue
		}
		if nested.Nesting == schema.NestingSet {
			b.errorf(t.SourceRange(), "Cannot index a set value", "Block type %q is represented by a set of objects, and set elements do not have addressable keys.", name)
			return false
		}
		if nested.Nesting == schema.NestingList && path[0].Kind == schema.StepAttribute {
			b.errorf(t.SourceRange(), "Invalid operation", "Block type %q is represented by a list of objects, so it must be indexed using a numeric key, like .%s[0].", name, name)
			return false
		}
		path = path[1:]
	}
	return true
}
