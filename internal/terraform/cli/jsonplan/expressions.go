package jsonplan

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// expression gives an expression's value if it is a constant, and what it refers to.
func expression(expr hcl.Expression) object {
	document := object{}
	if expr == nil {
		return document
	}
	if v, diags := expr.Value(nil); !diags.HasErrors() && v.IsKnown() {
		document["constant_value"] = plainOrNull(v)
	}
	parsed, _ := addrs.ParseReferences(expr.Variables())
	var references []string
	for _, r := range parsed {
		references = append(references, spellings(r)...)
	}
	putAll(document, "references", references)
	return document
}

// spellings lists a reference and each thing that contains it, the longest first.
func spellings(r addrs.Reference) []string {
	var out []string
	for n := len(r.Remaining); n >= 0; n-- {
		out = append(out, r.String()+traversal(r.Remaining[:n]))
	}
	switch whole := r.Subject; {
	case whole.Output != "":
		whole.Output = ""
		out = append(out, whole.String())
	case whole.Key != addrs.NoKey:
		whole.Key = addrs.NoKey
		out = append(out, whole.String())
	}
	return out
}

func traversal(t hcl.Traversal) (text string) {
	for _, step := range t {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			text += "." + step.Name
		case hcl.TraverseIndex:
			if key, err := addrs.KeyFromValue(step.Key); err == nil {
				text += key.String()
			} else if step.Key.Type() == cty.Number {
				text += "[" + step.Key.AsBigFloat().String() + "]"
			}
		}
	}
	return text
}

// expressions describes a body. Dynamic blocks are left out, as OpenTofu leaves them.
func expressions(body hcl.Body, block *schema.Block) object {
	document := object{}
	if body == nil || block == nil {
		return document
	}
	content, _, _ := block.Body(body).PartialContent(hcldec.ImpliedSchema(block.DecoderSpec()))
	if content == nil {
		return document
	}
	for name, attribute := range content.Attributes {
		document[name] = expression(attribute.Expr)
	}
	for _, child := range content.Blocks {
		nested := block.Blocks[child.Type]
		if nested == nil {
			continue
		}
		switch inner := expressions(child.Body, nested.Block); {
		case nested.Nesting.Single():
			document[child.Type] = inner
		case nested.Nesting == schema.NestingMap:
			if document[child.Type] == nil {
				document[child.Type] = object{}
			}
			document[child.Type].(object)[child.Labels[0]] = inner
		default:
			list, _ := document[child.Type].([]object)
			document[child.Type] = append(list, inner)
		}
	}
	return document
}
