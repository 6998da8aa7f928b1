package syntax

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

const (
	// MaxDepth bounds the nesting of blocks, brackets and templates that a user writes.
	MaxDepth = 256
	// maxOperators bounds the operators and indexes chained in one expression.
	maxOperators = 10_000
)

// hugeExponent matches a number such as 1e99999, which would be stored with all its zeros.
var hugeExponent = regexp.MustCompile(`^[0-9.]*[eE][-+]?0*[1-9][0-9]{4}`)

func outOfRange() diag.List {
	return diag.Errorf("Number is out of range", "The limit is 4 digits in an exponent.")
}

func tooDeep(limit int) diag.List {
	return diag.Errorf("Nesting is too deep", "The limit is %d levels of blocks, brackets and templates.", limit)
}

type lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkHCL refuses what the parser would misread or not survive. Syntax errors are left to the parser.
func checkHCL(lex lexer, text []byte, name string, start hcl.Pos) (hclsyntax.Tokens, diag.List) {
	// A token takes 100 bytes, so a large text's head is measured first, to refuse it cheaply.
	for size := 64 << 10; size < len(text)/4; size *= 8 {
		head, _ := lex(text[:size], name, start)
		if diags := checkNesting(head[:openComment(head)]); diags != nil {
			return nil, diags
		}
	}
	tokens, _ := lex(text, name, start)
	if i := openComment(tokens); i < len(tokens) {
		return nil, diag.Errorf("Unterminated comment", `There is no "*/" to end this comment.`).At(tokens[i].Range)
	}
	if diags := checkTokens(tokens); diags != nil {
		return nil, diags
	}
	return tokens, checkNesting(tokens)
}

// openComment finds a "/*" with no end, after which the lexer takes prose for code. It gives len(tokens) for none.
func openComment(tokens hclsyntax.Tokens) int {
	for i := 1; i < len(tokens); i++ {
		if tokens[i-1].Type == hclsyntax.TokenSlash && tokens[i].Type == hclsyntax.TokenStar && tokens[i-1].Range.End == tokens[i].Range.Start {
			return i - 1
		}
	}
	return len(tokens)
}

func checkTokens(tokens hclsyntax.Tokens) diag.List {
	for _, token := range tokens {
		var diags diag.List
		switch {
		case hasBareReturn(token):
			diags = diag.Errorf("Invalid line ending", "This line ends in a carriage return alone. Save the file with LF or CRLF line endings.")
		case token.Type == hclsyntax.TokenNumberLit && hugeExponent.Match(token.Bytes):
			diags = outOfRange()
		case token.Type == hclsyntax.TokenInvalid, token.Type != hclsyntax.TokenComment && !utf8.Valid(token.Bytes):
			diags = textfile.Check(token.Bytes)
		}
		if diags != nil {
			return diags.At(token.Range)
		}
	}
	return nil
}

// hasBareReturn matters most in a line comment: HCL would take the lines after it for
// more of the comment, and their resources would be deleted.
func hasBareReturn(token hclsyntax.Token) bool {
	if token.Type == hclsyntax.TokenComment && !bytes.HasPrefix(token.Bytes, []byte("/*")) {
		return bytes.ContainsRune(bytes.TrimSpace(token.Bytes), '\r')
	}
	return token.Type == hclsyntax.TokenInvalid && token.Bytes[0] == '\r'
}

// level is an open block, bracket, template or template directive.
type level struct {
	closer hclsyntax.TokenType
	// byLine says that a newline ends an expression here, as in a block or an object.
	byLine bool
	// operators counts those of the current expression, here and in the levels outside.
	operators int
	// outside is the part of that count which is not this level's.
	outside int
}

// endDirective stands for the endif or endfor that closes a directive.
const endDirective = hclsyntax.TokenNil

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// checkNesting may overestimate the depth of invalid text, since a closer ends only the level that it matches.
func checkNesting(tokens hclsyntax.Tokens) diag.List {
	levels := []level{{closer: hclsyntax.TokenEOF, byLine: true}}
	open := func(closer hclsyntax.TokenType) {
		operators := levels[len(levels)-1].operators
		levels = append(levels, level{closer, closer == hclsyntax.TokenCBrace, operators, operators})
	}
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenEOF:
			return nil
		case top.closer:
			levels = levels[:len(levels)-1]
		case hclsyntax.TokenComma:
			top.operators = top.outside
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if top.byLine && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				top.operators = top.outside
			}
		case hclsyntax.TokenIdent:
			if string(token.Bytes) == "for" {
				top.byLine = false
			}
		case hclsyntax.TokenTemplateControl:
			switch keyword := firstWord(tokens[i+1:]); {
			case keyword == "if" || keyword == "for":
				open(endDirective)
			case keyword != "else" && top.closer == endDirective:
				levels = levels[:len(levels)-1]
			}
		case hclsyntax.TokenOBrack, hclsyntax.TokenQuestion, hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			top.operators++
			if top.operators > maxOperators {
				return diag.Errorf("Expression is too long", "The limit is %d operators in one chain.", maxOperators).At(token.Range)
			}
		}
		if closer, opens := closers[token.Type]; opens {
			open(closer)
		}
		if len(levels)-1 > MaxDepth {
			return tooDeep(MaxDepth).At(token.Range)
		}
	}
	return nil
}

func firstWord(tokens hclsyntax.Tokens) string {
	for _, token := range tokens {
		if !isSpace(token) {
			return string(token.Bytes)
		}
	}
	return ""
}

func isSpace(token hclsyntax.Token) bool {
	return token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment
}
