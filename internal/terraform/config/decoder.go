package config

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// report gathers diagnostics, so that one pass shows the user every mistake.
type report struct{ diags diag.List }

// add reports whether diags is free of errors.
func (r *report) add(diags hcl.Diagnostics) bool {
	r.diags = append(r.diags, diag.FromHCL(diags)...)
	return !diags.HasErrors()
}

func (r *report) addList(diags diag.List) bool {
	r.diags = append(r.diags, diags...)
	return !diags.HasErrors()
}

func (r *report) errorf(at hcl.Range, summary, detail string, args ...any) {
	r.addList(diag.Errorf(summary, detail, args...).At(at))
}

func (r *report) warnf(at hcl.Range, summary, detail string, args ...any) {
	r.addList(diag.Warningf(summary, detail, args...).At(at))
}

// decoder builds one Module.
type decoder struct {
	report
	module *Module
}

// schemaOf takes attribute names, with "!" after the required ones, and then
// block types, each followed by the names of its labels.
func schemaOf(attributes string, blocks ...string) *hcl.BodySchema {
	s := &hcl.BodySchema{}
	for word := range strings.FieldsSeq(attributes) {
		name, required := strings.CutSuffix(word, "!")
		s.Attributes = append(s.Attributes, hcl.AttributeSchema{Name: name, Required: required})
	}
	for _, header := range blocks {
		words := strings.Fields(header)
		s.Blocks = append(s.Blocks, hcl.BlockHeaderSchema{Type: words[0], LabelNames: words[1:]})
	}
	return s
}

func (d *decoder) content(body hcl.Body, s *hcl.BodySchema) *hcl.BodyContent {
	content, diags := body.Content(s)
	d.add(diags)
	return content
}

// split takes the meta-arguments in s out of a body. What a "_" block holds goes
// to the rest, even if it has the name of a meta-argument.
func (d *decoder) split(body hcl.Body, s *hcl.BodySchema) (meta *hcl.BodyContent, rest hcl.Body) {
	meta, rest, diags := body.PartialContent(s)
	d.add(diags)
	if escaped := d.single(meta, "_"); escaped != nil {
		rest = hcl.MergeBodies([]hcl.Body{rest, escaped.Body})
	}
	return meta, rest
}

// single returns the only block of a type, or nil.
func (d *decoder) single(content *hcl.BodyContent, blockType string) *hcl.Block {
	blocks := content.Blocks.OfType(blockType)
	if len(blocks) == 0 {
		return nil
	}
	for _, extra := range blocks[1:] {
		d.errorf(extra.DefRange, "Duplicate "+blockType+" block", "There is already a %s block at %s.", blockType, blocks[0].DefRange)
	}
	return blocks[0]
}

// constant decodes an attribute that may refer to nothing, and reports whether it did.
func (d *decoder) constant(content *hcl.BodyContent, name string, into any) bool {
	attr, ok := content.Attributes[name]
	if !ok {
		return false
	}
	if _, diags := attr.Expr.Value(nil); !d.add(diags) {
		return false
	}
	return d.add(gohcl.DecodeExpression(attr.Expr, nil, into))
}

func expression(content *hcl.BodyContent, name string) hcl.Expression {
	if attr, ok := content.Attributes[name]; ok {
		return attr.Expr
	}
	return nil
}

// list gives the elements of an attribute that must be written as a list.
func (d *decoder) list(content *hcl.BodyContent, name string) []hcl.Expression {
	expr := expression(content, name)
	if expr == nil {
		return nil
	}
	exprs, diags := hcl.ExprList(expr)
	d.add(diags)
	return exprs
}

func (d *decoder) checkName(name, what string, at hcl.Range) {
	if !hclsyntax.ValidIdentifier(name) {
		d.errorf(at, "Invalid "+what, "A name must start with a letter or underscore and may contain only letters, digits, underscores, and dashes.")
	}
}

// reserved refuses the names that the language keeps for itself in a kind of block.
func (d *decoder) reserved(content *hcl.BodyContent, in string, names ...string) {
	for _, name := range names {
		if attr, ok := content.Attributes[name]; ok {
			d.errorf(attr.NameRange, "Reserved argument name in "+in+" block", "The argument name %q is reserved.", name)
		}
		for _, block := range content.Blocks.OfType(name) {
			d.errorf(block.TypeRange, "Reserved block type name in "+in+" block", "The block type name %q is reserved.", name)
		}
	}
}

// unquoted accepts, with a warning, a reference or keyword in quotation marks, as Terraform 0.11 wrote them.
func (d *decoder) unquoted(expr hcl.Expression) hcl.Expression {
	template, ok := expr.(*hclsyntax.TemplateExpr)
	if !ok || !template.IsStringLiteral() {
		return expr
	}
	text, _ := template.Value(nil)
	start := expr.Range().Start
	start.Column++
	start.Byte++
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text.AsString()), expr.Range().Filename, start)
	if diags.HasErrors() {
		return expr
	}
	d.warnf(expr.Range(), "Quoted references are deprecated", "References and keywords are written here without quotation marks. Remove them.")
	return &hclsyntax.ScopeTraversalExpr{Traversal: traversal, SrcRange: expr.Range()}
}

// native parses a JSON string that stands for an expression. It is nil after an error.
func (d *decoder) native(expr hcl.Expression) hcl.Expression {
	if _, ok := expr.(hclsyntax.Expression); ok {
		return expr
	}
	var text string
	if !d.add(gohcl.DecodeExpression(expr, nil, &text)) {
		return nil
	}
	parsed, diags := syntax.ParseExpression(expr.Range().Filename, []byte(text), expr.Range().Start)
	d.addList(diags)
	return parsed
}

func (d *decoder) dependsOn(content *hcl.BodyContent) []addrs.Reference {
	var refs []addrs.Reference
	for _, expr := range d.list(content, "depends_on") {
		traversal, diags := hcl.AbsTraversalForExpr(d.unquoted(expr))
		if !d.add(diags) {
			continue
		}
		ref, diags := addrs.ParseReference(traversal)
		if !d.add(diags) {
			continue
		}
		if len(ref.Remaining) > 0 {
			d.errorf(ref.Remaining.SourceRange(), "Invalid depends_on reference",
				"References in depends_on must be to a whole object (resource, etc), not to an attribute of an object.")
		}
		refs = append(refs, ref)
	}
	return refs
}

// repetition reads count and for_each from a block, and enabled from its lifecycle.
func (d *decoder) repetition(content, lifecycle *hcl.BodyContent) Repetition {
	r := Repetition{expression(content, "count"), expression(content, "for_each"), expression(lifecycle, "enabled")}
	conflict := func(a, b string, at hcl.Expression) {
		d.errorf(at.Range(), fmt.Sprintf("Invalid combination of %q and %q", a, b),
			"The %q and %q meta-arguments are mutually exclusive: only one may decide how many instances there are.", a, b)
	}
	switch {
	case r.Count != nil && r.ForEach != nil:
		conflict("count", "for_each", r.ForEach)
	case r.Count != nil && r.Enabled != nil:
		conflict("count", "enabled", r.Enabled)
	case r.ForEach != nil && r.Enabled != nil:
		conflict("enabled", "for_each", r.Enabled)
	}
	return r
}

// lifecycle is empty if there is no such block.
func (d *decoder) lifecycle(content *hcl.BodyContent, s *hcl.BodySchema) *hcl.BodyContent {
	if block := d.single(content, "lifecycle"); block != nil {
		return d.content(block.Body, s)
	}
	return &hcl.BodyContent{}
}

var ruleSchema = schemaOf("condition! error_message!")

func (d *decoder) rules(content *hcl.BodyContent, blockType string) []*CheckRule {
	var rules []*CheckRule
	for _, block := range content.Blocks.OfType(blockType) {
		body := d.content(block.Body, ruleSchema)
		rule := &CheckRule{expression(body, "condition"), expression(body, "error_message"), block.DefRange}
		if rule.Condition == nil || rule.ErrorMessage == nil {
			continue
		}
		if len(rule.Condition.Variables()) == 0 {
			d.errorf(rule.Condition.Range(), "Invalid "+blockType+" expression", "The condition expression must refer to "+
				"at least one object from elsewhere in the configuration, or else its result would not be checking anything.")
		}
		rules = append(rules, rule)
	}
	return rules
}
