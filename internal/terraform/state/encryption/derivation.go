package encryption

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// patience bounds a key service or an external program. An interrupt does not: the state must be saved after one.
const patience = time.Minute

const providerWord = "key_provider"

// purpose says which of a key provider's two keys is wanted. Its value is that key's attribute.
type purpose string

const (
	writing purpose = "encryption_key"
	reading purpose = "decryption_key"
)

// derivation gets the keys for one method, from the key providers that it refers to and those that they do.
type derivation struct {
	*Keys
	workspace string
	purpose   purpose
	// meta is a file's when reading, and is filled in when writing.
	meta metadata
	// provided holds each key provider's value, and cty.NilVal while that is being worked out.
	provided map[*config.EncryptionPart]cty.Value
}

func (c *Cipher) newDerivation(meta metadata, p purpose) *derivation {
	return &derivation{Keys: c.keys, workspace: c.workspace, purpose: p, meta: meta, provided: map[*config.EncryptionPart]cty.Value{}}
}

// arguments are those of one key provider or method.
type arguments struct {
	settings.Values
	purpose purpose
}

// bytes reads a list of numbers.
func (a arguments) bytes(name string, value cty.Value) (data []byte) {
	list, err := convert.Convert(value, cty.List(cty.Number))
	if err != nil || gocty.FromCtyValue(list, &data) != nil {
		a.Invalid(name, "must hold whole numbers from 0 to 255")
	}
	return data
}

// key reads an argument that names a key provider.
func (a arguments) key(name string) []byte {
	if !a.Has(name) {
		return nil
	}
	keys := a.Value(name)
	if !keys.Type().IsObjectType() || !keys.Type().HasAttribute(string(a.purpose)) {
		a.Invalid(name, "must be a key provider, as in key_provider.TYPE.NAME")
		return nil
	}
	return a.bytes(name, keys.GetAttr(string(a.purpose)))
}

// evaluate reads a block's arguments.
func (d *derivation) evaluate(part *config.EncryptionPart, block *schema.Block) (arguments, error) {
	object, err := d.object(part.Config, block)
	if err != nil {
		return arguments{}, err
	}
	a := arguments{Values: settings.ReadBlock(part.Address, block, object, d.env), purpose: d.purpose}
	return a, diag.FromError(a.Err()).At(part.DeclRange).Err()
}

func (d *derivation) object(body hcl.Body, block *schema.Block) (cty.Value, error) {
	content, problems := body.Content(hcldec.ImpliedSchema(block.DecoderSpec()))
	if problems.HasErrors() {
		return cty.NilVal, diag.FromHCL(problems).Err()
	}
	values := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(content.Attributes)) {
		value, err := d.value(content.Attributes[name].Expr, block.Attributes[name].Type == cty.DynamicPseudoType)
		if err != nil {
			return cty.NilVal, err
		}
		// As under OpenTofu, an empty text leaves a setting to its environment variable.
		if !value.RawEquals(cty.StringVal("")) || block.Attributes[name].Required {
			values[name] = value
		}
	}
	for _, nested := range content.Blocks {
		inner, err := d.object(nested.Body, block.Blocks[nested.Type].Block)
		if err != nil {
			return cty.NilVal, err
		}
		values[nested.Type] = inner
	}
	return cty.ObjectVal(values), nil
}

// value evaluates an argument. One that takes a key provider may name it in a text, as JSON does.
func (d *derivation) value(expr hcl.Expression, takesKeys bool) (cty.Value, error) {
	scope, err := d.scope(d.workspace)
	if err != nil {
		return cty.NilVal, err
	}
	providers, err := d.providersIn(expr)
	if err != nil {
		return cty.NilVal, err
	}
	value, diags := scope.Evaluate(withProviders{expr, providers})
	if diags.HasErrors() {
		return cty.NilVal, diags.Err()
	}
	value, _ = value.UnmarkDeep()
	if takesKeys && value.Type() == cty.String && value.IsKnown() && !value.IsNull() && strings.HasPrefix(value.AsString(), providerWord) {
		if traversal, problems := hclsyntax.ParseTraversalAbs([]byte(value.AsString()), expr.Range().Filename, expr.Range().Start); !problems.HasErrors() {
			return d.value(&hclsyntax.ScopeTraversalExpr{Traversal: traversal, SrcRange: expr.Range()}, false)
		}
	}
	return value, nil
}

// providersIn gives the value of "key_provider", with those that an expression names.
func (d *derivation) providersIn(expr hcl.Expression) (cty.Value, error) {
	byType := map[string]map[string]cty.Value{}
	for _, reference := range expr.Variables() {
		if reference.RootName() != providerWord {
			continue
		}
		part, err := d.part(providerWord, reference, reference.SourceRange())
		if err != nil {
			return cty.NilVal, err
		}
		if byType[part.Type] == nil {
			byType[part.Type] = map[string]cty.Value{}
		}
		if byType[part.Type][stepName(reference[2])], err = d.provide(part); err != nil {
			return cty.NilVal, err
		}
	}
	types := map[string]cty.Value{}
	for name, providers := range byType {
		types[name] = cty.ObjectVal(providers)
	}
	return cty.ObjectVal(types), nil
}

// withProviders is an expression whose references to key providers are settled.
type withProviders struct {
	hcl.Expression
	providers cty.Value
}

func (e withProviders) Variables() []hcl.Traversal {
	return slices.DeleteFunc(e.Expression.Variables(), func(t hcl.Traversal) bool { return t.RootName() == providerWord })
}

func (e withProviders) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	ctx = ctx.NewChild()
	ctx.Variables = map[string]cty.Value{providerWord: e.providers}
	return e.Expression.Value(ctx)
}

// provide gives a key provider's value. Only the key that is wanted is worked out, and stands for both.
func (d *derivation) provide(part *config.EncryptionPart) (cty.Value, error) {
	if value, begun := d.provided[part]; begun && value == cty.NilVal {
		return value, diag.Errorf("Circular reference", "%s refers back to itself.", part.Address).At(part.DeclRange).Err()
	} else if begun {
		return value, nil
	}
	d.provided[part] = cty.NilVal
	key, err := d.keyOf(part)
	if err != nil {
		return cty.NilVal, err
	}
	list, err := gocty.ToCtyValue(key, cty.List(cty.Number))
	d.provided[part] = cty.ObjectVal(map[string]cty.Value{string(writing): list, string(reading): list})
	return d.provided[part], err
}

func (d *derivation) keyOf(part *config.EncryptionPart) ([]byte, error) {
	kind, known := providerKinds[part.Type]
	if !known {
		return nil, unknownType(part, slices.Sorted(maps.Keys(providerKinds)))
	}
	a, err := d.evaluate(part, kind.schema())
	if err != nil {
		return nil, err
	}
	name := cmp.Or(part.Alias, part.Address)
	stored, found := d.meta[name]
	switch {
	case d.purpose == reading && !found:
		return nil, fmt.Errorf("it has no key from %s, but from: %s", name, strings.Join(slices.Sorted(maps.Keys(d.meta)), ", "))
	case d.purpose == writing && found:
		return nil, failed(part, errors.New("another key provider of the same method has the alias "+name))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	source, err := kind.open(ctx, a)
	if err != nil {
		return nil, diag.FromError(err).At(part.DeclRange).Err()
	}
	if d.purpose == reading {
		return source.recover(ctx, stored)
	}
	key, meta, err := source.generate(ctx)
	if err != nil {
		return nil, failed(part, err)
	}
	d.meta[name] = meta
	return key, nil
}

func unknownType(part *config.EncryptionPart, known []string) error {
	word, _, _ := strings.Cut(part.Address, ".")
	return diag.Errorf("Unknown "+word+" type", "There is no %s %q. There are %s.", word, part.Type, strings.Join(known, ", ")).At(part.DeclRange).Err()
}
