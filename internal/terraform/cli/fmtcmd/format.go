package fmtcmd

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// format gives a file in its canonical form: UTF-8, with HCL's spacing, quoted labels, and
// none of the spellings from before Terraform 0.12. Line endings are kept.
func format(name string, data []byte) ([]byte, diag.List) {
	if _, diags := syntax.ParseHCL(name, data); diags.HasErrors() {
		return nil, diags
	}
	file, diags := hclwrite.ParseConfig(textfile.Source(data), name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diag.FromHCL(diags)
	}
	modernise(file.Body(), nil)
	return file.Bytes(), nil
}

// modernise rewrites a body. within holds the types of the blocks around it.
func modernise(body *hclwrite.Body, within []string) {
	for name, attribute := range body.Attributes() {
		rewrite := unwrap
		if name == "type" && slices.Equal(within, []string{"variable"}) {
			rewrite = modernType
		}
		if tokens := rewrite(attribute.Expr().BuildTokens(nil)); tokens != nil {
			body.SetAttributeRaw(name, tokens)
		}
	}
	for _, block := range body.Blocks() {
		if !hasEscapedLabel(block) {
			block.SetLabels(block.Labels())
		}
		modernise(block.Body(), append(slices.Clip(within), block.Type()))
	}
}

// hasEscapedLabel finds the labels, such as "a$${b}", that hclwrite would drop in rewriting them.
func hasEscapedLabel(block *hclwrite.Block) bool {
	previous := hclsyntax.TokenNil
	for _, token := range block.BuildTokens(nil) {
		if token.Type == hclsyntax.TokenOBrace {
			break
		}
		if token.Type == hclsyntax.TokenQuotedLit && previous == token.Type {
			return true
		}
		previous = token.Type
	}
	return false
}

// legacyTypes are the types that have a newer spelling.
var legacyTypes = map[string]string{
	`"string"`: "string", `"list"`: "list(string)", `"map"`: "map(string)",
	"list": "list(any)", "map": "map(any)", "set": "set(any)",
}

// modernType gives nil for a type that needs no change.
func modernType(tokens hclwrite.Tokens) hclwrite.Tokens {
	modern, ok := legacyTypes[string(bytes.TrimSpace(tokens.Bytes()))]
	if !ok {
		return nil
	}
	return hclwrite.TokensForIdentifier(modern)
}

// unwrap turns "${x}" into x, and gives nil for any other expression.
func unwrap(tokens hclwrite.Tokens) hclwrite.Tokens {
	if len(tokens) < 5 || tokens[0].Type != hclsyntax.TokenOQuote {
		return nil
	}
	parsed, _ := hclsyntax.ParseExpression(tokens.Bytes(), "", hcl.InitialPos)
	if _, ok := parsed.(*hclsyntax.TemplateWrapExpr); !ok {
		return nil
	}
	inner := tokens[2 : len(tokens)-2]
	for isNewline(inner[0]) {
		inner = inner[1:]
	}
	for isNewline(inner[len(inner)-1]) {
		inner = inner[:len(inner)-1]
	}
	enclosed := inner[0].Type == hclsyntax.TokenOParen && inner[len(inner)-1].Type == hclsyntax.TokenCParen
	if slices.ContainsFunc(inner, isNewline) && !enclosed {
		inner = hclwrite.TokensForFunctionCall("", inner)[1:]
	}
	// Inside "${ }" a line may end anywhere. What needs that, and so would break, is left as it is.
	argument := slices.Concat([]byte("a = "), inner.Bytes(), []byte("\n"))
	if _, diags := hclsyntax.ParseConfig(argument, "", hcl.InitialPos); diags.HasErrors() {
		return nil
	}
	return inner
}

func isNewline(token *hclwrite.Token) bool { return token.Type == hclsyntax.TokenNewline }
