package mock

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

// filler completes one configuration into an object. Its strings follow from the type alone,
// so a plan, its apply and the next plan agree. They are the ones that OpenTofu makes up,
// since a suite may pass or fail by their length or their first letter.
type filler struct {
	random *rand.Rand
	diags  []*pb.Diagnostic
}

func newFiller(typeName string) *filler {
	seed := fnv.New32()
	seed.Write([]byte(typeName))
	return &filler{random: rand.New(rand.NewSource(int64(seed.Sum32())))}
}

func (f *filler) refuse(name, why string, args ...any) {
	f.diags = append(f.diags, &pb.Diagnostic{
		Severity: pb.Diagnostic_ERROR, Summary: fmt.Sprintf("Invalid mock/override field `%s`", name), Detail: fmt.Sprintf(why, args...),
	})
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// object fills in what a block leaves to the provider, from chosen where that has it.
func (f *filler) object(block *schema.Block, config cty.Value, chosen map[string]cty.Value) cty.Value {
	if !config.IsKnown() {
		return config
	}
	filled := map[string]cty.Value{}
	for _, name := range sorted(block.Attributes) {
		filled[name] = f.attribute(name, block.Attributes[name], config.GetAttr(name), chosen)
	}
	for _, name := range sorted(block.Blocks) {
		filled[name] = f.blocks(name, block.Blocks[name], config.GetAttr(name), chosen)
	}
	for _, name := range sorted(chosen) {
		if _, exists := filled[name]; !exists {
			f.refuse(name, "The type has no attribute or block of this name.")
		}
	}
	return cty.ObjectVal(filled)
}

func (f *filler) attribute(name string, a *schema.Attribute, configured cty.Value, chosen map[string]cty.Value) cty.Value {
	// ignore_changes may have copied an earlier value into what only a provider sets.
	if a.Computed && !a.Optional {
		configured = cty.NullVal(a.ImpliedType())
	}
	value, isChosen := chosen[name]
	switch {
	case !isChosen && a.Computed && configured.IsNull():
		return f.madeUp(a.ImpliedType())
	case !isChosen:
	case !configured.IsNull():
		f.refuse(name, "The configuration sets it, and a test can give only what is left to the provider.")
	case !a.Computed:
		f.refuse(name, "The provider does not compute it, and a test can give only what is left to the provider.")
	default:
		converted, err := convert.Convert(value, a.ImpliedType())
		if err == nil {
			return converted
		}
		f.refuse(name, "Its value does not fit the attribute's type: %s.", err)
	}
	return configured
}

// blocks fills each block of one name. A test gives one object for them all.
func (f *filler) blocks(name string, nested *schema.NestedBlock, configured cty.Value, chosen map[string]cty.Value) cty.Value {
	var inner map[string]cty.Value
	switch value, isChosen := chosen[name]; {
	case !isChosen:
	case !value.Type().IsObjectType() || value.IsNull():
		f.refuse(name, "It is a block, and so takes an object, not %s.", value.Type().FriendlyName())
	case configured.IsNull() || configured.IsKnown() && !nested.Nesting.Single() && configured.LengthInt() == 0:
		f.refuse(name, "The configuration has no such block.")
	default:
		inner = value.AsValueMap()
	}
	return nested.Nesting.Map(configured, func(_, element cty.Value) cty.Value { return f.object(nested.Block, element, inner) })
}

func (f *filler) madeUp(ty cty.Type) cty.Value {
	switch {
	case ty == cty.String:
		return cty.StringVal(f.text())
	case ty == cty.Number:
		return cty.Zero
	case ty == cty.Bool:
		return cty.False
	case ty.IsListType():
		return cty.ListValEmpty(ty.ElementType())
	case ty.IsSetType():
		return cty.SetValEmpty(ty.ElementType())
	case ty.IsMapType():
		return cty.MapValEmpty(ty.ElementType())
	case ty.IsObjectType():
		attributes := map[string]cty.Value{}
		for _, name := range sorted(ty.AttributeTypes()) {
			attributes[name] = f.madeUp(ty.AttributeType(name))
		}
		return cty.ObjectVal(attributes)
	}
	return cty.NullVal(ty)
}

func (f *filler) text() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890"
	text := make([]byte, 4+f.random.Intn(12))
	for i := range text {
		text[i] = alphabet[f.random.Intn(len(alphabet))]
	}
	return string(text)
}
