package values

import (
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// Resolve implements eval.Source.
func (in *Instance) Resolve(use *eval.Use) cty.Value {
	v, m := in.all, in.module
	switch use.Kind {
	case addrs.RefVar:
		n := m.Variables[use.Name]
		if v.Phase == Validate && n != v.validating {
			return marked(n, cty.UnknownVal(n.Variable.Type.WithoutOptionalAttributesDeep()))
		}
		return v.at(n, in.index)
	case addrs.RefLocal:
		return v.at(m.Locals[use.Name], in.index)
	case addrs.RefResource:
		return in.resource(m.Resources[use.Resource], use.Parts)
	case addrs.RefModule:
		return in.call(m.Children[use.Name], use)
	}
	switch use.Name {
	case "module":
		return cty.StringVal(m.Config.Module.Dir)
	case "root":
		return cty.StringVal(v.Graph.Root.Config.Module.Dir)
	case "cwd":
		return cty.StringVal(v.Cwd)
	case "workspace":
		return cty.StringVal(v.Workspace)
	}
	return cty.BoolVal(v.Phase == Apply).Mark(funcs.Ephemeral)
}

// AnyObject is the value of an instance of a resource about which nothing is known.
func AnyObject(n *graph.Node) cty.Value {
	return markedAs(n, cty.UnknownVal(n.Resource.Schema.Block.ImpliedType()))
}

// markedAs marks all that comes from an ephemeral resource.
func markedAs(n *graph.Node, value cty.Value) cty.Value {
	if n.Kind == graph.Ephemeral {
		return value.Mark(funcs.Ephemeral)
	}
	return value
}

func (in *Instance) resource(n *graph.Node, parts []eval.Part) cty.Value {
	all := in.all.nodes[n.ID].objects
	if all == nil || all[in.index] == nil {
		if n.Repeat.Kind == eval.Single {
			return AnyObject(n)
		}
		return cty.DynamicVal
	}
	objects := all[in.index]
	if parts == nil || n.Repeat.Kind.KeyKind() == addrs.NoKeyKind {
		return objects.Whole()
	}
	// Instances named outright are given alone: the others may not be ready, and
	// may be many. An object can be indexed by a number as a tuple can.
	named := make(map[string]cty.Value, len(parts))
	for _, part := range parts {
		i, ok := objects.Index(part.Key)
		if !ok || eval.Absent(objects.existing(i)) {
			return objects.Whole()
		}
		named[attributeFor(part.Key)] = objects.Value(i)
	}
	return cty.ObjectVal(named)
}

func attributeFor(key addrs.Key) string {
	if key.Kind() == addrs.IntKeyKind {
		return strconv.Itoa(key.Int())
	}
	return key.Text()
}

func (in *Instance) call(child *graph.Module, use *eval.Use) cty.Value {
	v := in.all
	switch {
	case v.Phase == Validate:
		return anyCall(child)
	case !child.Partial(use):
		return v.at(child.Close, in.index)
	}
	c := v.modules[child.ID].calls[in.index]
	outputs := map[addrs.Key]map[string]cty.Value{}
	for _, part := range use.Parts {
		if i, ok := c.Index(part.Key); ok {
			if outputs[part.Key] == nil {
				outputs[part.Key] = map[string]cty.Value{}
			}
			outputs[part.Key][part.Output] = v.at(child.Outputs[part.Output], c.first+i)
		}
	}
	if c.Len == 0 || c.Kind.KeyKind() == addrs.NoKeyKind {
		return c.Collect(func(int) cty.Value { return cty.ObjectVal(outputs[addrs.NoKey]) })
	}
	named := make(map[string]cty.Value, len(outputs))
	for key, values := range outputs {
		named[attributeFor(key)] = cty.ObjectVal(values)
	}
	return cty.ObjectVal(named)
}

// anyCall is the value of a module call of which only the outputs' names are known.
func anyCall(m *graph.Module) cty.Value {
	outputs := make(map[string]cty.Value, len(m.Outputs))
	for name := range m.Outputs {
		outputs[name] = cty.DynamicVal
	}
	one := cty.ObjectVal(outputs)
	switch m.Expand.Repeat.Kind {
	case eval.Count:
		return cty.UnknownVal(cty.List(one.Type()))
	case eval.ForEach:
		return cty.UnknownVal(cty.Map(one.Type()))
	case eval.Enabled:
		return cty.UnknownVal(one.Type())
	}
	return one
}
