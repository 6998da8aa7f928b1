package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var (
	variableSchema = schemaOf("description default type sensitive ephemeral deprecated nullable const", "validation")
	outputSchema   = schemaOf("description value! type depends_on sensitive ephemeral deprecated", "precondition")

	// A variable cannot have a name that means something else in a module block.
	reservedVariables = strings.Fields("source version providers count for_each depends_on lifecycle locals provider _")
)

func (d *decoder) variable(block *hcl.Block) {
	v := &Variable{Name: block.Labels[0], Type: cty.DynamicPseudoType, Nullable: true, literal: true, DeclRange: block.DefRange}
	d.checkName(v.Name, "variable name", block.LabelRanges[0])
	if slices.Contains(reservedVariables, v.Name) {
		d.errorf(block.LabelRanges[0], "Invalid variable name", "The variable name %q is reserved due to its special meaning inside module blocks.", v.Name)
	}
	content := d.content(block.Body, variableSchema)
	d.constant(content, "description", &v.Description)
	d.constant(content, "sensitive", &v.Sensitive)
	d.constant(content, "ephemeral", &v.Ephemeral)
	d.constant(content, "nullable", &v.Nullable)
	d.constant(content, "const", &v.Const)
	v.Deprecated = d.deprecated(content)
	if expr := expression(content, "type"); expr != nil {
		v.Type, v.Defaults = d.typeConstraint(expr)
		v.literal = v.Type.IsPrimitiveType()
	}
	if expr := expression(content, "default"); expr != nil {
		d.variableDefault(v, expr)
	}
	v.Validations = d.rules(content, "validation")
	for _, rule := range v.Validations {
		refs, _ := addrs.ParseReferences(rule.Condition.Variables())
		if !slices.ContainsFunc(refs, func(r addrs.Reference) bool { return r.Kind == addrs.RefVar && r.Name == v.Name }) {
			d.errorf(rule.Condition.Range(), "Invalid variable validation condition",
				"The condition for variable %q must refer to var.%s in order to test incoming values.", v.Name, v.Name)
		}
	}
	declare(d, d.module.Variables, v.Name, v, "variable declaration")
}

func (d *decoder) deprecated(content *hcl.BodyContent) (message string) {
	if d.constant(content, "deprecated", &message) && strings.TrimSpace(message) == "" {
		d.errorf(content.Attributes["deprecated"].Range, "Invalid `deprecated` value",
			`The "deprecated" argument must not be empty. It should say what to use instead.`)
	}
	return message
}

// typeConstraint gives "any" after an error.
func (d *decoder) typeConstraint(expr hcl.Expression) (cty.Type, *typeexpr.Defaults) {
	if _, quoted := expr.(*hclsyntax.TemplateExpr); quoted {
		d.errorf(expr.Range(), "Invalid quoted type constraints", "A type is written without quotation marks, such as string or list(string).")
		return cty.DynamicPseudoType, nil
	}
	if expr = d.native(expr); expr == nil {
		return cty.DynamicPseudoType, nil
	}
	switch hcl.ExprAsKeyword(expr) {
	case "list":
		return cty.List(cty.DynamicPseudoType), nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil
	}
	ty, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if !d.add(diags) {
		return cty.DynamicPseudoType, nil
	}
	return ty, defaults
}

func (d *decoder) variableDefault(v *Variable, expr hcl.Expression) {
	v.Default = cty.DynamicVal
	given, diags := expr.Value(nil)
	if !d.add(diags) {
		return
	}
	d.checkAttributesUsed(expr, v.Type, "var."+v.Name)
	value, err := v.convert(given)
	switch {
	case err != nil:
		d.errorf(expr.Range(), "Invalid default value for variable", "This default value is not compatible with the variable's type constraint: %s.", err)
	case value.IsNull() && !v.Nullable:
		d.errorf(expr.Range(), "Invalid default value for variable", "A null default value is not valid when nullable=false.")
	default:
		v.Default = value
	}
}

// Prepare gives the variable's value, from what was given at a place, or from cty.NilVal
// if nothing was. It applies defaults and the type, but neither validations nor marks.
// After an error the value is unknown.
func (v *Variable) Prepare(given cty.Value, at hcl.Range) (cty.Value, diag.List) {
	unknown := cty.UnknownVal(v.Type.WithoutOptionalAttributesDeep())
	if given == cty.NilVal {
		if v.Required() {
			return unknown, diag.Errorf("Required variable not set", "The variable %q is required, but is not set.", v.Name).At(v.DeclRange)
		}
		return v.Default, nil
	}
	value, err := v.convert(given)
	switch {
	case err != nil:
		return unknown, diag.Errorf("Invalid value for input variable",
			"The given value is not suitable for var.%s declared at %s: %s.", v.Name, v.DeclRange, err).At(at)
	case v.Nullable || !value.IsNull():
		return value, nil
	case v.Required():
		return unknown, diag.Errorf("Required variable not set",
			"Unsuitable value for var.%s: required variable may not be set to null.", v.Name).At(at)
	}
	return v.Default, nil
}

func (v *Variable) convert(given cty.Value) (cty.Value, error) {
	return conform(given, v.Type, v.Defaults, v.Sensitive)
}

// Convert fits the value of the output's expression to its type.
func (o *Output) Convert(given cty.Value) (cty.Value, diag.List) {
	value, err := conform(given, o.Type, o.Defaults, o.Sensitive)
	if err != nil {
		return cty.DynamicVal, diag.Errorf("Invalid output value", "The value does not match the type of output %q: %s.", o.Name, err).At(o.Expr.Range())
	}
	return value, nil
}

func conform(given cty.Value, ty cty.Type, defaults *typeexpr.Defaults, sensitive bool) (cty.Value, error) {
	if defaults != nil && !given.IsNull() {
		given = defaults.Apply(given)
	}
	value, err := convert.Convert(given, ty)
	// The keys of a sensitive map are as secret as its values.
	if at, ok := errors.AsType[cty.PathError](err); ok && len(at.Path) > 0 && !sensitive && !given.ContainsMarked() {
		err = fmt.Errorf("%s: %w", formatPath(at.Path), err)
	}
	return value, err
}

func formatPath(path cty.Path) string {
	var b strings.Builder
	for _, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			b.WriteString("." + step.Name)
		case cty.IndexStep:
			if key, err := addrs.KeyFromValue(step.Key); err == nil {
				b.WriteString(key.String())
			} else {
				b.WriteString("[...]")
			}
		}
	}
	return b.String()
}

func (d *decoder) localsOf(block *hcl.Block) []*Local {
	attrs, diags := block.Body.JustAttributes()
	d.add(diags)
	var locals []*Local
	for _, attr := range attributesInOrder(attrs) {
		d.checkName(attr.Name, "local value name", attr.NameRange)
		locals = append(locals, &Local{attr.Name, attr.Expr, attr.Range})
	}
	return locals
}

func (d *decoder) locals(block *hcl.Block) {
	for _, local := range d.localsOf(block) {
		declare(d, d.module.Locals, local.Name, local, "local value definition")
	}
}

func (d *decoder) overrideLocals(block *hcl.Block) {
	for _, local := range d.localsOf(block) {
		if d.module.Locals[local.Name] == nil {
			d.errorf(local.DeclRange, "Missing base local value definition to override", "There is no local value named %q. "+
				"An override file can only override what a normal configuration file declares.", local.Name)
		}
		d.module.Locals[local.Name] = local
	}
}

func (d *decoder) output(block *hcl.Block) {
	content := d.content(block.Body, outputSchema)
	o := &Output{
		Name:          block.Labels[0],
		Expr:          expression(content, "value"),
		Type:          cty.DynamicPseudoType,
		Deprecated:    d.deprecated(content),
		DependsOn:     d.dependsOn(content),
		Preconditions: d.rules(content, "precondition"),
		DeclRange:     block.DefRange,
	}
	d.checkName(o.Name, "output name", block.LabelRanges[0])
	d.constant(content, "description", &o.Description)
	d.constant(content, "sensitive", &o.Sensitive)
	d.constant(content, "ephemeral", &o.Ephemeral)
	if expr := expression(content, "type"); expr != nil {
		o.Type, o.Defaults = d.typeConstraint(expr)
	}
	declare(d, d.module.Outputs, o.Name, o, "output definition")
}
