package plugin

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

// converter turns the protocol's schemas into ours, and keeps its first error.
type converter struct {
	protocol int
	err      error
}

func (c *converter) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *converter) block(b *pb.Schema_Block) *schema.Block {
	out := &schema.Block{Attributes: c.attributes(b.GetAttributes()), Deprecated: b.GetDeprecated()}
	for _, n := range b.GetBlockTypes() {
		if out.Blocks == nil {
			out.Blocks = map[string]*schema.NestedBlock{}
		}
		out.Blocks[n.TypeName] = &schema.NestedBlock{
			Block: c.block(n.Block), Nesting: c.nesting(n.TypeName, int32(n.Nesting)),
			MinItems: int(n.MinItems), MaxItems: int(n.MaxItems),
		}
	}
	return out
}

func (c *converter) attributes(list []*pb.Schema_Attribute) map[string]*schema.Attribute {
	out := make(map[string]*schema.Attribute, len(list))
	for _, a := range list {
		attribute := &schema.Attribute{
			Required: a.Required, Optional: a.Optional, Computed: a.Computed,
			Sensitive: a.Sensitive, Deprecated: a.Deprecated, WriteOnly: a.WriteOnly,
		}
		if c.protocol == 5 {
			attribute.WriteOnly = writeOnlyV5(a.ProtoReflect().GetUnknown())
		}
		if n := a.NestedType; n != nil {
			attribute.Nested = &schema.Object{Attributes: c.attributes(n.Attributes), Nesting: c.nesting(a.Name, int32(n.Nesting))}
		} else {
			attribute.Type = c.ctyType(a.Name, a.Type)
		}
		out[a.Name] = attribute
	}
	return out
}

// identityAttributes is nil for an identity that cannot be read: the type is of use without it.
func identityAttributes(s *pb.ResourceIdentitySchema) map[string]schema.IdentityAttribute {
	var c converter
	attributes := map[string]schema.IdentityAttribute{}
	for _, a := range s.GetIdentityAttributes() {
		attributes[a.Name] = schema.IdentityAttribute{Type: c.ctyType(a.Name, a.Type), Required: a.RequiredForImport}
	}
	if c.err != nil || len(attributes) == 0 {
		return nil
	}
	return attributes
}

// writeOnlyV5 finds write_only where protocol 5 has it. Protocol 6 has a message
// under that number, so the flag is left among the unknown fields.
func writeOnlyV5(unknown []byte) bool {
	const writeOnlyField = 10
	flag, _ := protowire.ConsumeVarint(unknownField(unknown, writeOnlyField, protowire.VarintType))
	return flag != 0
}

// unknownField gives the encoded value of a field, or nil.
func unknownField(unknown []byte, wanted protowire.Number, wantedKind protowire.Type) []byte {
	for len(unknown) > 0 {
		number, kind, size := protowire.ConsumeField(unknown)
		if size < 0 {
			return nil
		}
		if number == wanted && kind == wantedKind {
			return unknown[protowire.SizeTag(number):size]
		}
		unknown = unknown[size:]
	}
	return nil
}

func (c *converter) nesting(name string, n int32) schema.Nesting {
	if n < int32(schema.NestingSingle) || n > int32(schema.NestingGroup) {
		c.fail("%s has the unknown nesting %d", name, n)
	}
	return schema.Nesting(n)
}

func (c *converter) ctyType(name string, text []byte) cty.Type {
	var ty cty.Type
	if err := ty.UnmarshalJSON(text); err != nil {
		c.fail("%s has an invalid type: %w", name, err)
	}
	return ty
}

func (c *converter) function(f *pb.Function) *schema.Function {
	parameter := func(p *pb.Function_Parameter) schema.Parameter {
		return schema.Parameter{Name: p.Name, Type: c.ctyType(p.Name, p.Type), AllowNull: p.AllowNullValue, AllowUnknown: p.AllowUnknownValues}
	}
	out := &schema.Function{Return: c.ctyType("a function's result", f.Return.GetType())}
	for _, p := range f.Parameters {
		out.Parameters = append(out.Parameters, parameter(p))
	}
	if f.VariadicParameter != nil {
		out.Variadic = new(parameter(f.VariadicParameter))
	}
	return out
}

// Path converts the protocol's form of a path.
func Path(path *pb.AttributePath) schema.Path {
	var out schema.Path
	for _, step := range path.GetSteps() {
		switch s := step.Selector.(type) {
		case *pb.AttributePath_Step_AttributeName:
			out = append(out, schema.Step{Name: s.AttributeName})
		case *pb.AttributePath_Step_ElementKeyString:
			out = append(out, schema.Step{Kind: schema.StepKey, Name: s.ElementKeyString})
		case *pb.AttributePath_Step_ElementKeyInt:
			out = append(out, schema.Step{Kind: schema.StepIndex, Index: s.ElementKeyInt})
		}
	}
	return out
}
