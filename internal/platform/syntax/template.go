package syntax

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// piece is a literal token, an interpolation or a directive.
type piece struct {
	at hcl.Range
	// text is a literal's. The others have tokens, from their opener to their closer.
	text   string
	tokens hclsyntax.Tokens
}

// keyword is a directive's.
func (p piece) keyword() string {
	if p.tokens == nil || p.tokens[0].Type != hclsyntax.TokenTemplateControl {
		return ""
	}
	return firstWord(p.tokens[1:])
}

// parseLong parses the inside of a template in linear time. It only joins the literals and
// nests the directives: each interpolation and directive is parsed by HCL.
func parseLong(src source, tokens hclsyntax.Tokens, indented bool) (*hclsyntax.TemplateExpr, hcl.Diagnostics) {
	pieces, diags := split(tokens)
	if diags.HasErrors() {
		return nil, diags
	}
	if indented {
		unindent(pieces)
	}
	b := &builder{source: src, rest: pieces}
	template := b.sequence(tokens[0].Range)
	if len(b.rest) > 0 {
		b.unbalanced(b.rest[0], "Unexpected "+b.rest[0].keyword()+" directive")
	}
	return template, b.diags
}

// enclosed gives the tokens from the first, which is an opener, to its closer, or else all.
func enclosed(tokens hclsyntax.Tokens, closer hclsyntax.TokenType, openers ...hclsyntax.TokenType) hclsyntax.Tokens {
	depth := 0
	for i, token := range tokens {
		if slices.Contains(openers, token.Type) {
			depth++
		} else if token.Type == closer {
			depth--
		}
		if depth == 0 {
			return tokens[:i+1]
		}
	}
	return tokens
}

// sequenceAt gives the interpolation or directive that starts at the first token, or else just that token.
func sequenceAt(tokens hclsyntax.Tokens) hclsyntax.Tokens {
	return enclosed(tokens, hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl)
}

// split also takes from the literals the space that a "~" next to them strips.
func split(tokens hclsyntax.Tokens) (pieces []piece, diags hcl.Diagnostics) {
	stripNext := false
	for len(tokens) > 0 && !diags.HasErrors() {
		first := tokens[0]
		switch first.Type {
		case hclsyntax.TokenStringLit:
			var text string
			text, diags = hclsyntax.ParseStringLiteralToken(first)
			if stripNext {
				text = strings.TrimLeftFunc(text, unicode.IsSpace)
			}
			stripNext = false
			pieces = append(pieces, piece{at: first.Range, text: text})
			tokens = tokens[1:]
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			inner := sequenceAt(tokens)
			last := inner[len(inner)-1]
			if last.Type != hclsyntax.TokenTemplateSeqEnd {
				return nil, templateError(first.Range, "Unclosed template interpolation sequence", "There is no closing brace for it.")
			}
			if len(pieces) > 0 && bytes.HasSuffix(first.Bytes, []byte("~")) {
				before := &pieces[len(pieces)-1]
				before.text = strings.TrimRightFunc(before.text, unicode.IsSpace)
			}
			stripNext = bytes.HasPrefix(last.Bytes, []byte("~"))
			pieces = append(pieces, piece{at: hcl.RangeBetween(first.Range, last.Range), tokens: inner})
			tokens = tokens[len(inner):]
		default:
			diags = templateError(first.Range, "Invalid character", "This character cannot stand in a template.")
		}
	}
	return pieces, diags
}

// unindent takes from every line that is not blank as much space as the least indented has.
func unindent(pieces []piece) {
	var starts []*piece
	least := math.MaxInt
	for i := range pieces {
		p := &pieces[i]
		rest := strings.TrimLeftFunc(p.text, unicode.IsSpace)
		startsLine := i == 0 || strings.HasSuffix(pieces[i-1].text, "\n")
		blank := rest == "" && strings.HasSuffix(p.text, "\n")
		if startsLine && !blank {
			starts = append(starts, p)
			least = min(least, utf8.RuneCountInString(p.text[:len(p.text)-len(rest)]))
		}
	}
	for _, p := range starts {
		for range least {
			_, size := utf8.DecodeRuneInString(p.text)
			p.text = p.text[size:]
		}
	}
}

// builder makes the tree. After an error it has nothing left to read.
type builder struct {
	source
	rest  []piece
	diags hcl.Diagnostics
}

// sequence takes the pieces up to a directive that ends it. after is its place if there are none.
func (b *builder) sequence(after hcl.Range) *hclsyntax.TemplateExpr {
	var parts []hclsyntax.Expression
	for len(b.rest) > 0 && !slices.Contains([]string{"else", "endif", "endfor"}, b.rest[0].keyword()) {
		var part hclsyntax.Expression
		if b.rest[0].tokens == nil {
			part = b.literal()
		} else {
			part = b.expression()
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		parts = append(parts, &hclsyntax.LiteralValueExpr{Val: cty.StringVal(""), SrcRange: after})
	}
	return &hclsyntax.TemplateExpr{Parts: parts, SrcRange: hcl.RangeBetween(parts[0].Range(), parts[len(parts)-1].Range())}
}

func (b *builder) literal() hclsyntax.Expression {
	var text strings.Builder
	at := b.rest[0].at
	for len(b.rest) > 0 && b.rest[0].tokens == nil {
		text.WriteString(b.rest[0].text)
		at.End = b.rest[0].at.End
		b.rest = b.rest[1:]
	}
	return &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text.String()), SrcRange: at}
}

// expression takes an interpolation, or a directive with all that it encloses. It is nil after an error.
func (b *builder) expression() hclsyntax.Expression {
	opener := b.rest[0]
	b.rest = b.rest[1:]
	// HCL is given a directive with nothing inside it.
	closer := map[string]string{"if": "%{endif}", "for": "%{endfor}"}[opener.keyword()]
	parsed, diags := hclsyntax.ParseTemplate(slices.Concat(b.at(opener.at), []byte(closer)), opener.at.Filename, opener.at.Start)
	if diags.HasErrors() {
		b.fail(diags)
		return nil
	}
	if interpolation, ok := parsed.(*hclsyntax.TemplateWrapExpr); ok {
		return interpolation.Wrapped
	}
	directive := parsed.(*hclsyntax.TemplateExpr).Parts[0]
	switch d := directive.(type) {
	case *hclsyntax.ConditionalExpr:
		d.TrueResult = b.sequence(opener.at)
		if len(b.rest) > 0 && b.rest[0].keyword() == "else" {
			d.FalseResult = b.sequence(b.take(opener, "else"))
		}
		d.SrcRange = hcl.RangeBetween(opener.at, b.take(opener, "endif"))
	case *hclsyntax.TemplateJoinExpr:
		loop := d.Tuple.(*hclsyntax.ForExpr)
		loop.ValExpr = b.sequence(opener.at)
		loop.CloseRange = b.take(opener, "endfor")
		loop.SrcRange = hcl.RangeBetween(opener.at, loop.CloseRange)
	}
	return directive
}

// take reads a directive that is only a keyword, and gives its place.
func (b *builder) take(opener piece, keyword string) hcl.Range {
	if len(b.rest) == 0 || b.rest[0].keyword() != keyword {
		b.unbalanced(opener, "Missing "+keyword+" directive")
		return opener.at
	}
	p := b.rest[0]
	b.rest = b.rest[1:]
	words := slices.DeleteFunc(slices.Clone(p.tokens[1:len(p.tokens)-1]), isSpace)
	if len(words) > 1 {
		b.fail(templateError(words[1].Range, "Extra characters in "+keyword+" marker", "A closing brace must follow the keyword."))
	}
	return p.at
}

func (b *builder) unbalanced(p piece, summary string) {
	b.fail(templateError(p.at, summary, "The directives of this template are unbalanced."))
}

func (b *builder) fail(diags hcl.Diagnostics) {
	if b.diags == nil {
		b.diags = diags
	}
	b.rest = nil
}
