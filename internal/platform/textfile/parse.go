package textfile

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/flotilla-iac/flotilla/internal/diag"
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
	text, diags := transcode(name, data)
	if diags != nil {
		return nil, diags
	}
	// A heredoc's closing marker needs a newline after it.
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text[:len(text):len(text)], '\n')
	}
	safe, f := scanHCL(text, inBody)
	if f != nil {
		return nil, f.in(name, text)
	}
	file, parsed := hclsyntax.ParseConfig(safe, name, hcl.InitialPos)
	if i := bytes.IndexByte(text, '\r'); parsed.HasErrors() && i >= 0 && text[i+1] != '\n' {
		return nil, errorAt(name, text, i, badLineEnding, "This line ends in a carriage return alone. "+saveWithLF)
	}
	return unlessErrors(file, parsed)
}

// ParseJSON is Parse for HCL's JSON syntax, in which strings may be templates.
func ParseJSON(name string, data []byte) (*hcl.File, diag.List) {
	text, diags := Decode(name, data)
	if diags != nil {
		return nil, diags
	}
	if f := scanJSON(text, MaxDepth, scanJSONString); f != nil {
		return nil, f.in(name, text)
	}
	file, parsed := hcljson.Parse(text, name)
	// What follows the first error only says that the enclosing values were broken by it.
	return unlessErrors(file, parsed[:min(1, len(parsed))])
}

// ParseExpression parses UTF-8 text that is one expression, such as a value given to -var.
func ParseExpression(name string, text []byte) (hcl.Expression, diag.List) {
	return ParseExpressionAt(hcl.Range{Filename: name, Start: hcl.InitialPos, End: hcl.InitialPos}, text)
}

// ParseExpressionAt is ParseExpression for text that stands at a place in a file, such as in a JSON string.
func ParseExpressionAt(at hcl.Range, text []byte) (hcl.Expression, diag.List) {
	safe, f := scanHCL(text, inExpression)
	if f != nil {
		return nil, diag.List{f.in(at.Filename, text)[0].At(at)}
	}
	expr, parsed := hclsyntax.ParseExpression(safe, at.Filename, at.Start)
	return unlessErrors[hcl.Expression](expr, parsed)
}

// ParseTemplate parses UTF-8 text that is a template. Every character of it counts,
// so it is not decoded.
func ParseTemplate(name string, text []byte) (hcl.Expression, diag.List) {
	safe, f := scanHCL(text, inBareTemplate)
	if f != nil {
		return nil, f.in(name, text)
	}
	expr, parsed := hclsyntax.ParseTemplate(safe, name, hcl.InitialPos)
	return unlessErrors[hcl.Expression](expr, parsed)
}

// Source returns the text that the positions in a diagnostic about a file refer to.
// For a file that cannot be decoded it returns a note, which is never blank.
func Source(data []byte) []byte {
	text, diags := transcode("", data)
	if diags != nil {
		return []byte("(not text)")
	}
	if !LooksLikeJSON(text) {
		if parsed, f := scanHCL(text, inBody); f == nil {
			return parsed
		}
	}
	return text
}

// LooksLikeJSON reports whether a file starts with a brace, which native syntax cannot.
func LooksLikeJSON(data []byte) bool {
	text, _ := transcode("", data)
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

func unlessErrors[T any](v T, diags hcl.Diagnostics) (T, diag.List) {
	if diags.HasErrors() {
		var zero T
		v = zero
	}
	return v, diag.FromHCL(diags[:min(len(diags), maxDiags)])
}
