package syntax

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL's parser joins the lines of a template in quadratic time. So it is not shown a long
// heredoc: that is blanked out, parsed by parseLong, and put into the tree afterwards.

// longTemplate is the number of tokens from which a template is long.
const longTemplate = 1000

// withLongHeredocs parses a text whose tokens are given. Every position stays as it is.
func withLongHeredocs[N hclsyntax.Node](text []byte, start hcl.Pos, tokens hclsyntax.Tokens, parse func([]byte) (N, hcl.Diagnostics)) (N, hcl.Diagnostics) {
	heredocs := longHeredocs(tokens)
	if len(heredocs) == 0 {
		return parse(text)
	}
	var none N
	blanked := bytes.Clone(text)
	parsed := map[int]hclsyntax.Expression{}
	for _, heredoc := range heredocs {
		opener, closer := heredoc[0], heredoc[len(heredoc)-1]
		if closer.Type != hclsyntax.TokenCHeredoc {
			return none, templateError(opener.Range, "Unterminated template string", "No closing marker was found for the string.")
		}
		indented := bytes.HasPrefix(opener.Bytes, []byte("<<-"))
		template, diags := parseLong(source{text, start.Byte}, heredoc[1:len(heredoc)-1], indented)
		if diags.HasErrors() {
			return none, diags
		}
		template.SrcRange = hcl.RangeBetween(opener.Range, closer.Range)
		parsed[opener.Range.Start.Byte] = template
		blank(source{blanked, start.Byte}.at(template.SrcRange))
	}

	root, diags := parse(blanked)
	if diags.HasErrors() {
		return none, diags
	}
	places := map[int]*hclsyntax.ParenthesesExpr{}
	_ = hclsyntax.VisitAll(root, func(n hclsyntax.Node) hcl.Diagnostics {
		if place, ok := n.(*hclsyntax.ParenthesesExpr); ok {
			places[place.SrcRange.Start.Byte] = place
		}
		return nil
	})
	for _, heredoc := range heredocs {
		at := heredoc[0].Range
		if places[at.Start.Byte] == nil {
			return none, templateError(at, "Unexpected heredoc", "A string cannot stand here.")
		}
		places[at.Start.Byte].Expression = parsed[at.Start.Byte]
	}
	return root, diags
}

// longHeredocs gives the tokens of each, with its markers. One with no end has all that follow.
func longHeredocs(tokens hclsyntax.Tokens) (found []hclsyntax.Tokens) {
	for i := 0; i < len(tokens); i++ {
		if tokens[i].Type != hclsyntax.TokenOHeredoc {
			continue
		}
		heredoc := enclosed(tokens[i:], hclsyntax.TokenCHeredoc, hclsyntax.TokenOHeredoc)
		if len(heredoc) >= longTemplate {
			found = append(found, heredoc)
		}
		i += len(heredoc) - 1
	}
	return found
}

// isLongText reports whether a whole template is long, and is not one interpolation, whose value need not be a string.
func isLongText(tokens hclsyntax.Tokens) bool {
	return len(tokens) >= longTemplate && len(sequenceAt(tokens)) < len(tokens)-1
}

// blank turns a heredoc into "(0)", of the same length and with the same line breaks.
func blank(heredoc []byte) {
	for i, c := range heredoc {
		if c != '\n' {
			heredoc[i] = ' '
		}
	}
	copy(heredoc, "(0")
	heredoc[len(heredoc)-1] = ')'
}

// source is a text whose first byte has an offset.
type source struct {
	text   []byte
	offset int
}

func (s source) at(r hcl.Range) []byte { return s.text[r.Start.Byte-s.offset : r.End.Byte-s.offset] }

func templateError(at hcl.Range, summary, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}}
}
