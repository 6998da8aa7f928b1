package values

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// Objects is the instances of a resource within one module instance. Their values
// stay encoded until something uses them.
type Objects struct {
	*eval.Expansion
	Module *Instance

	node  *graph.Node
	cells []cell
	whole cty.Value
	// kept holds the keys of stored instances that are not declared.
	kept []addrs.Key
	// config is shared by all instances if it uses neither count nor each.
	config *Config
	memo   eval.Memo
}

type cell struct {
	encoded schema.Value
	decoded cty.Value
	set     bool
}

// Config is an evaluated body.
type Config struct {
	Value   cty.Value
	Encoded schema.Value
	// Ephemeral says of a resource's that the apply may give it other values than the plan.
	Ephemeral bool
}

// Decode evaluates a body, and encodes it for a call.
func Decode(s eval.Scope, body *eval.Body) (*Config, diag.List) {
	value, diags := s.Decode(body)
	if diags.HasErrors() {
		return nil, diags
	}
	encoded, err := schema.Encode(value, body.Schema.ImpliedType())
	if err != nil {
		return nil, eval.ErrorAt(body.Range, "Invalid configuration value", "The configuration cannot be given to the provider: %s.", err)
	}
	return &Config{Value: value, Encoded: encoded}, diags
}

// Address is that of instance i.
func (o *Objects) Address(i int) addrs.Instance { return o.address(o.Key(i)) }

func (o *Objects) address(key addrs.Key) addrs.Instance {
	return addrs.Instance{Module: o.Module.Addr, Resource: o.node.Resource.Addr.Resource, Key: key}
}

// Scope is that of the expressions of instance i.
func (o *Objects) Scope(i int) eval.Scope {
	if o.Module.all.Phase == Validate {
		return eval.Scope{Source: o.Module, Each: o.node.Repeat.Any(), Self: AnyObject(o.node)}
	}
	return eval.Scope{Source: o.Module, Each: o.Each(i)}
}

// KeyScope is that of the key which picks the provider of instance i.
func (o *Objects) KeyScope(i int) eval.Scope {
	if o.node.Resource.KeyedCall == nil {
		return o.Scope(i)
	}
	called := o.Module
	for called.module != o.node.Resource.KeyedCall {
		called = called.parent
	}
	return called.callScope()
}

// Config evaluates the body of instance i. It is nil after an error.
func (o *Objects) Config(i int) (*Config, diag.List) {
	if o.config != nil {
		return o.config, nil
	}
	body := o.node.Body
	scope := o.Scope(i)
	if o.Len > 1 {
		scope.Memo = &o.memo
	}
	config, diags := Decode(scope, body)
	if config == nil {
		return nil, diags
	}
	if problems := config.settleMarks(o.node); problems != nil {
		return nil, problems
	}
	if o.Len > 1 && o.Module.all.steady(&body.Uses) {
		o.config = config
	}
	return config, diags
}

// settleMarks refuses an ephemeral value anywhere but in a write-only argument. There
// its mark is dropped, since the state would otherwise record the argument as sensitive.
func (c *Config) settleMarks(n *graph.Node) diag.List {
	body := n.Body
	if n.Kind == graph.Ephemeral || len(c.Encoded.Sensitive) == 0 || !c.Value.HasMarkDeep(funcs.Ephemeral) {
		return nil
	}
	var sensitive []schema.Path
	_, parts := c.Value.UnmarkDeepWithPaths()
	for _, part := range parts {
		path := schema.PathFrom(part.Path)
		if part.Marks.Has(schema.Sensitive) {
			sensitive = append(sensitive, path)
		}
		if a := body.Schema.AttributeAt(path); part.Marks.Has(funcs.Ephemeral) && (a == nil || !a.WriteOnly) {
			return eval.ErrorAt(body.Locate(path), "Ephemeral value used in non-ephemeral context",
				"The value of %s is ephemeral, but it would be stored in the state.", path)
		}
	}
	c.Encoded.Sensitive = schema.SortPaths(sensitive)
	c.Ephemeral = true
	return nil
}

// Set gives instance i a value. Until then it has that of its stored object.
func (o *Objects) Set(i int, value schema.Value) {
	if o.Module.all.nodes[o.node.ID].users > 1 || o.node.Checked() || len(o.node.Resource.Provisioners) > 0 {
		*o.cell(i), o.whole = cell{encoded: value, set: true}, cty.NilVal
	}
}

func (o *Objects) cell(i int) *cell {
	if o.cells == nil {
		o.cells = make([]cell, o.Len)
	}
	return &o.cells[i]
}

// Value gives instance i. It is unknown if there is no such object yet, or if its
// record was left out of the plan and is in an older schema.
func (o *Objects) Value(i int) cty.Value {
	c := o.cell(i)
	if !eval.Absent(c.decoded) {
		return c.decoded
	}
	if c.encoded.IsZero() {
		c.decoded = o.stored(o.Key(i))
	} else if decoded, err := c.encoded.Decode(o.node.Resource.Schema.Block.ImpliedType()); err == nil {
		c.decoded = markedAs(o.node, decoded)
	} else {
		c.decoded = AnyObject(o.node)
	}
	c.encoded = schema.Value{}
	return c.decoded
}

func (o *Objects) stored(key addrs.Key) cty.Value {
	block := o.node.Resource.Schema.Block
	if stored := o.Module.all.Stored(o.address(key)); stored != nil {
		if decoded, err := stored.UnmarkedValue(block.ImpliedType()); err == nil {
			return schema.Mark(decoded, block.SensitivePaths(decoded, stored.Sensitive))
		}
	}
	return AnyObject(o.node)
}

// Keep makes a stored instance part of the resource's value, even if it is not declared.
func (o *Objects) Keep(key addrs.Key) {
	_, declared := o.Index(key)
	if !declared && !o.Unknown && key.Kind() == o.Kind.KeyKind() && (o.Kind != eval.Count || key.Int() < MaxResourceInstances) {
		o.kept = append(o.kept, key)
	}
}

// Whole gives the value of the resource, with all its instances.
func (o *Objects) Whole() cty.Value {
	if eval.Absent(o.whole) {
		o.whole = o.withKept(o.Collect(o.existing))
	}
	return o.whole
}

func (o *Objects) withKept(declared cty.Value) cty.Value {
	kept := slices.DeleteFunc(slices.Clone(o.kept), func(key addrs.Key) bool { return o.Module.all.Stored(o.address(key)) == nil })
	switch {
	case len(kept) == 0:
		return declared
	case o.Kind == eval.Count:
		all := declared.AsValueSlice()
		for _, key := range kept {
			for len(all) <= key.Int() {
				all = append(all, AnyObject(o.node))
			}
			all[key.Int()] = o.stored(key)
		}
		return cty.TupleVal(all)
	case o.Kind == eval.ForEach:
		all := map[string]cty.Value{}
		maps.Copy(all, declared.AsValueMap())
		for _, key := range kept {
			all[key.Text()] = o.stored(key)
		}
		return cty.ObjectVal(all)
	}
	return o.stored(addrs.NoKey)
}

func (o *Objects) existing(i int) cty.Value {
	if all := o.Module.all; all.Sparse && o.node.Kind != graph.Ephemeral && !o.cell(i).set && all.Stored(o.Address(i)) == nil {
		return cty.NilVal
	}
	return o.Value(i)
}

// Preconditions evaluates those of instance i.
func (o *Objects) Preconditions(i int) diag.List {
	if len(o.node.Rules) == 0 {
		return nil
	}
	return o.judge(i, o.Scope(i), o.node.Rules, PreconditionFailed)
}

// Postconditions evaluates those of instance i, with the value that it has now.
func (o *Objects) Postconditions(i int) diag.List {
	rules := o.node.Resource.Postconditions
	if len(rules) == 0 {
		return nil
	}
	scope := o.Scope(i)
	if o.Module.all.Phase != Validate {
		scope.Self = o.Value(i)
	}
	return o.judge(i, scope, rules, PostconditionFailed)
}

// Unmade notes the results of the postconditions of instance i, which could not be created.
// They add nothing to that error.
func (o *Objects) Unmade(i int) {
	rules := o.node.Resource.Postconditions
	if len(rules) == 0 {
		return
	}
	scope := o.Scope(i)
	if scope.Self = AnyObject(o.node); o.Kind == eval.Enabled {
		scope.Self = cty.NullVal(scope.Self.Type())
	}
	o.judge(i, scope, rules, "")
}

func (o *Objects) judge(i int, scope eval.Scope, rules []eval.Rule, summary string) diag.List {
	address := o.Address(i).String()
	return o.Module.all.judge(o.node, address, scope, rules, summary).About(address)
}
