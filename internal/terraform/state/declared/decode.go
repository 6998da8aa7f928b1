package declared

import (
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
)

const invalidSetting = "Invalid backend setting"

// FromBlock gives the backend that a configuration declares, or nil.
func FromBlock(root *config.Config) (*Backend, error) { return Merged(root, nil, nil) }

// Merged is FromBlock with the values of -backend-config: each NAME=VALUE, or
// the name of a file, which locate turns into a path.
func Merged(root *config.Config, extra []string, locate func(string) string) (*Backend, error) {
	declaration := root.Module.Backend
	if declaration == nil {
		return nil, nil
	}
	block, err := schemaOf(declaration.Type)
	if err != nil {
		return nil, diag.FromError(err).At(declaration.DeclRange).Err()
	}
	d := decoder{root: root, backend: declaration.Type}
	settings := block.EmptyValue().AsValueMap()
	if err := d.overlay(settings, block, declaration.Config); err != nil {
		return nil, err
	}
	b := &Backend{Type: declaration.Type, Hash: backends.Hash(declaration.Type, cty.ObjectVal(settings))}
	for _, item := range extra {
		name, value, isPair := strings.Cut(item, "=")
		switch {
		case item == "":
			// That only says that an earlier init's additions are not to be kept.
		case b.Type == "cloud":
			err = diag.Errorf("Invalid command-line option", "-backend-config is for backend blocks. A cloud block takes its settings from TF_CLOUD_ variables.").Err()
		case isPair:
			err = d.set(settings, block, strings.TrimSpace(name), value)
		default:
			err = d.overlayFile(settings, block, item, locate(item))
		}
		if err != nil {
			return nil, err
		}
	}
	b.Config, err = ctyjson.Marshal(cty.ObjectVal(settings), block.ImpliedType())
	return b, err
}

func schemaOf(typ string) (*schema.Block, error) {
	if typ != Local {
		return backends.PartialSchema(typ)
	}
	return &schema.Block{Attributes: map[string]*schema.Attribute{
		"path": {Type: cty.String, Optional: true}, "workspace_dir": {Type: cty.String, Optional: true},
	}}, nil
}

// decoder evaluates settings with what is known before planning.
type decoder struct {
	root    *config.Config
	backend string
}

// overlay puts what a body sets in the place of what settings has.
func (d decoder) overlay(settings map[string]cty.Value, block *schema.Block, body hcl.Body) error {
	content, problems := body.Content(hcldec.ImpliedSchema(block.DecoderSpec()))
	if problems.HasErrors() {
		return diag.FromHCL(problems).Err()
	}
	for name, attribute := range content.Attributes {
		value, diags := d.root.Evaluate(attribute.Expr)
		if !diags.HasErrors() {
			settings[name], diags = conform(block, name, value)
		}
		if diags.HasErrors() {
			return diags.At(attribute.Expr.Range()).Err()
		}
	}
	for name, nested := range content.Blocks.ByType() {
		if len(nested) > 1 {
			return diag.Errorf(invalidSetting, "There may be only one %s block.", name).At(nested[1].DefRange).Err()
		}
		inner := block.Blocks[name].Block
		values := inner.EmptyValue().AsValueMap()
		if err := d.overlay(values, inner, nested[0].Body); err != nil {
			return err
		}
		settings[name] = cty.ObjectVal(values)
	}
	return nil
}

func conform(block *schema.Block, name string, value cty.Value) (cty.Value, diag.List) {
	if value.ContainsMarked() || !value.IsWhollyKnown() {
		return value, diag.Errorf(invalidSetting, "%s must be known before planning, and neither sensitive nor ephemeral, since init records it.", name)
	}
	wanted := block.DecoderSpec().(hcldec.ObjectSpec)[name].(*hcldec.AttrSpec).Type
	converted, err := convert.Convert(value, wanted)
	if err != nil {
		return value, diag.Errorf(invalidSetting, "The value of %s is unsuitable: %v.", name, err)
	}
	return converted, nil
}

func (d decoder) overlayFile(settings map[string]cty.Value, block *schema.Block, name, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return diag.Errorf("Failed to read the backend configuration", "%v.", err).Err()
	}
	file, diags := syntax.Parse(name, text)
	if diags.HasErrors() {
		return diags.Err()
	}
	return d.overlay(settings, block, file.Body)
}

// set takes a string as it stands, and a list, map or object as an expression.
func (d decoder) set(settings map[string]cty.Value, block *schema.Block, name, text string) error {
	attribute := block.Attributes[name]
	if attribute == nil {
		return diag.Errorf(invalidSetting, "The %s backend has no argument %q.", d.backend, name).Err()
	}
	value := cty.StringVal(text)
	if attribute.Nested != nil || !attribute.Type.IsPrimitiveType() {
		expr, problems := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		if !problems.HasErrors() {
			value, problems = expr.Value(nil)
		}
		if problems.HasErrors() {
			return diag.Errorf(invalidSetting, "The value that -backend-config gives for %s is not a constant expression: %s.", name, problems[0].Summary).Err()
		}
	}
	converted, diags := conform(block, name, value)
	settings[name] = converted
	return diags.Err()
}
