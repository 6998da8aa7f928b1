// Package generated writes resource blocks for the objects that import blocks name.
package generated

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Header begins a file of generated blocks.
const Header = "# __generated__ by Flotilla\n# Please review these resources and move them into your main configuration files.\n"

// Stub is an empty block for the resource of an import block.
func Stub(i *config.Import) string {
	var w writer
	w.open(i.Resource.Resource, i.ProviderRef)
	return w.String() + "}\n"
}

// Block is the block of a stub, with the arguments that an imported object has. Sensitive ones are left null.
func Block(stub *config.Resource, id string, block *schema.Block, value cty.Value) string {
	var w writer
	w.line("# __generated__ by Flotilla from %q", id)
	provider := &stub.ProviderRef
	if provider.Range == stub.TypeRange {
		provider = nil
	}
	w.open(stub.Addr, provider)
	attributes := maps.Clone(block.Attributes)
	// The legacy SDK calls every id optional, and then refuses one.
	if a := attributes["id"]; a != nil && a.Computed {
		delete(attributes, "id")
	}
	w.attributes(attributes, value)
	w.blocks(block.Blocks, value)
	w.line("}")
	return string(hclwrite.Format(w.Bytes()))
}

type writer struct{ bytes.Buffer }

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *writer) open(r addrs.Resource, provider *config.ProviderRef) {
	w.line("resource %q %q {", r.Type, r.Name)
	if provider != nil {
		w.line("provider = %s", provider.Addr)
	}
}

func (w *writer) attributes(attributes map[string]*schema.Attribute, object cty.Value) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a := attributes[name]
		value := object.GetAttr(name)
		switch {
		case !a.Required && !a.Optional:
		case a.Sensitive || value.IsMarked() || a.Nested == nil && value.ContainsMarked():
			w.line("%s = null # sensitive", name)
		case value.IsNull() || a.Optional && value.RawEquals(cty.StringVal("")):
			// The legacy SDK stores an empty string for what was left out.
			w.line("%s = null", name)
		case a.Nested != nil:
			w.WriteString(name + " = ")
			w.nested(a.Nested, value)
		default:
			w.line("%s = %s", name, expression(value))
		}
	}
}

func (w *writer) nested(nested *schema.Object, value cty.Value) {
	object := func(before string, value cty.Value, after string) {
		if value.IsNull() || value.IsMarked() {
			w.line("%snull%s", before, after)
			return
		}
		w.line("%s{", before)
		w.attributes(nested.Attributes, value)
		w.line("}%s", after)
	}
	switch {
	case nested.Nesting.Single():
		object("", value, "")
	case nested.Nesting == schema.NestingMap:
		w.line("{")
		for key, element := range value.Elements() {
			object(addrs.Quote(key.AsString())+" = ", element, "")
		}
		w.line("}")
	default:
		w.line("[")
		for _, element := range value.Elements() {
			object("", element, ",")
		}
		w.line("]")
	}
}

func (w *writer) blocks(blocks map[string]*schema.NestedBlock, object cty.Value) {
	for _, name := range slices.Sorted(maps.Keys(blocks)) {
		nested := blocks[name]
		switch value := object.GetAttr(name); {
		case value.IsNull() || value.IsMarked() || nested.Nesting.Single():
			w.block(name, nested.Block, value)
		default:
			for key, element := range value.Elements() {
				header := name
				if nested.Nesting == schema.NestingMap {
					header += " " + addrs.Quote(key.AsString())
				}
				w.block(header, nested.Block, element)
			}
		}
	}
}

func (w *writer) block(header string, block *schema.Block, value cty.Value) {
	switch {
	case value.IsNull():
	case value.IsMarked():
		w.line("%s {} # sensitive", header)
	default:
		w.line("%s {", header)
		w.attributes(block.Attributes, value)
		w.blocks(block.Blocks, value)
		w.line("}")
	}
}

// expression writes a JSON document as a call of jsonencode, as people write policies.
func expression(value cty.Value) []byte {
	if value.Type() == cty.String {
		var document ctyjson.SimpleJSONValue
		text := []byte(value.AsString())
		if json.Valid(text) && document.UnmarshalJSON(text) == nil && document.CanIterateElements() {
			return hclwrite.TokensForFunctionCall("jsonencode", hclwrite.TokensForValue(document.Value)).Bytes()
		}
	}
	return hclwrite.TokensForValue(value).Bytes()
}
