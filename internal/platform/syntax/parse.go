// Package syntax parses what users write in HCL and JSON, within the limits of docs/limits.md.
//
// The parsers and evaluators recurse, and Go cannot recover from a full stack. So no
// parser sees a text before that text has been measured.
package syntax

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// maxDiags bounds what one broken file reports; later errors mostly follow from the first.
const maxDiags = 50

// Parse decodes and parses a file: as JSON if its name ends in ".json", else as HCL.
// The file is nil if there are errors.
func Parse(name string, data []byte) (*hcl.File, diag.List) {
	if strings.HasSuffix(name, ".json") {
		return ParseJSON(name, data)
	}
	return ParseHCL(name, data)
}

// ParseHCL is Parse for native syntax. As under OpenTofu, a comment may hold any bytes.
func ParseHCL(name string, data []byte) (*hcl.File, diag.List) {
	text := textfile.Source(data)
	// A heredoc's closing marker needs a newline after it.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	tokens, refusal := checkHCL(hclsyntax.LexConfig, text, name, hcl.InitialPos)
	if refusal != nil {
		return nil, refusal
	}
	var file *hcl.File
	_, diags := withLongHeredocs(text, hcl.InitialPos, tokens, func(shown []byte) (_ *hclsyntax.Body, diags hcl.Diagnostics) {
		file, diags = hclsyntax.ParseConfig(shown, name, hcl.InitialPos)
		file.Bytes = text
		return file.Body.(*hclsyntax.Body), diags
	})
	return unlessErrors(file, diags)
}

// ParseJSON is Parse for HCL's JSON syntax, in which strings may be templates.
func ParseJSON(name string, data []byte) (*hcl.File, diag.List) {
	text, diags := decodeJSON(name, data, MaxDepth, checkJSONTemplate)
	if diags != nil {
		return nil, diags
	}
	file, parsed := hcljson.Parse(text, name)
	// What follows the first error only says that the enclosing values were broken by it.
	return unlessErrors(file, parsed[:min(1, len(parsed))])
}

// ParseExpression parses UTF-8 text that is one expression, such as a value given to -var.
func ParseExpression(name string, text []byte, start hcl.Pos) (hcl.Expression, diag.List) {
	tokens, refusal := checkHCL(hclsyntax.LexExpression, text, name, start)
	if refusal != nil {
		return nil, refusal
	}
	return unlessErrors[hcl.Expression](withLongHeredocs(text, start, tokens, func(shown []byte) (hclsyntax.Expression, hcl.Diagnostics) {
		return hclsyntax.ParseExpression(shown, name, start)
	}))
}

// ParseTemplate parses UTF-8 text that is a template. Every character of it counts,
// so it is not decoded.
func ParseTemplate(name string, text []byte) (hcl.Expression, diag.List) {
	tokens, refusal := checkHCL(hclsyntax.LexTemplate, text, name, hcl.InitialPos)
	if refusal != nil {
		return nil, refusal
	}
	if isLongText(tokens) {
		return unlessErrors[hcl.Expression](parseLong(source{text: text}, tokens[:len(tokens)-1], false))
	}
	return unlessErrors[hcl.Expression](hclsyntax.ParseTemplate(text, name, hcl.InitialPos))
}

func unlessErrors[T any](v T, diags hcl.Diagnostics) (T, diag.List) {
	if diags.HasErrors() {
		var zero T
		v = zero
	}
	return v, diag.FromHCL(diags[:min(len(diags), maxDiags)])
}
