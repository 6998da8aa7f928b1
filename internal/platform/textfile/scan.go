package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// scope is what the scanner is inside of.
type scope uint8

const (
	inBody       scope = iota // a file, block or object, where a newline ends an expression
	inExpression              // a lone expression, or a for expression in braces
	inParens
	inBrackets
	inInterpolation // ${ } or %{ }
	inQuotes
	inHeredoc
	inBareTemplate
)

type frame struct {
	scope      scope
	started    bool   // a word has been seen
	directive  bool   // opened by %{
	operators  int    // chained in the current expression
	directives int    // if and for directives open in this template
	lines      int    // of this template
	indented   bool   // a <<- heredoc with no line at the margin so far
	marker     []byte // ends a heredoc
}

// scanner follows HCL's lexical structure in constant memory, which HCL's own lexer,
// at about 100 bytes a token, does not. It may overestimate the depth of invalid text.
type scanner struct {
	text      []byte
	at        int
	stack     []frame
	depth     int
	strays    int
	operators int // summed over the stack
	fault     *fault
	seams     []int // see withSeams
}

// scanHCL gives the text to parse. It also refuses bytes that are not UTF-8, outside comments.
func scanHCL(text []byte, outer scope) ([]byte, *fault) {
	s := scanner{text: text, stack: []frame{{scope: outer, started: true}}}
	for s.at < len(text) && s.fault == nil {
		if s.top().scope >= inQuotes {
			s.template()
		} else {
			s.code()
		}
	}
	if s.fault != nil {
		return nil, s.fault
	}
	return withSeams(text, s.seams), nil
}

func (s *scanner) top() *frame { return &s.stack[len(s.stack)-1] }

func (s *scanner) skip(prefix string) bool {
	if len(s.text)-s.at < len(prefix) || string(s.text[s.at:s.at+len(prefix)]) != prefix {
		return false
	}
	s.at += len(prefix)
	return true
}

func (s *scanner) push(f frame) {
	s.stack = append(s.stack, f)
	s.deepen()
}

func (s *scanner) deepen() {
	if s.depth++; s.depth > MaxDepth {
		s.fault = tooDeep(s.at-1, MaxDepth)
	}
}

func (s *scanner) pop() {
	s.endExpression()
	s.depth -= 1 + s.top().directives
	s.stack = s.stack[:len(s.stack)-1]
}

func (s *scanner) operator() {
	s.top().operators++
	if s.operators++; s.operators > MaxOperators {
		s.fault = &fault{s.at - 1, "Expression is too long", fmt.Sprintf("The limit is %d operators in one chain.", MaxOperators)}
	}
}

func (s *scanner) endExpression() {
	s.operators -= s.top().operators
	s.top().operators = 0
}

func (s *scanner) code() {
	switch c := s.text[s.at]; {
	case c == '#' || c == '/' && s.skip("//"):
		s.lineComment()
	case c == '/' && s.blockComment():
	case c == '<' && s.heredoc():
	case isWordByte(c) && c != '-' && (c < '0' || c > '9'):
		s.word()
	case '0' <= c && c <= '9':
		s.at++
		s.fault = checkExponent(s.text, s.at)
	default:
		s.at++
		s.punctuation(c)
	}
}

func (s *scanner) punctuation(c byte) {
	switch c {
	case '"':
		s.push(frame{scope: inQuotes})
	case '(':
		s.push(frame{scope: inParens})
	case '[':
		s.operator()
		s.push(frame{scope: inBrackets})
	case '{':
		s.push(frame{scope: inBody})
	case ')', ']':
		if in := s.top().scope; c == ')' && in == inParens || c == ']' && in == inBrackets {
			s.pop()
		} else {
			s.stray()
		}
	case '}':
		s.closeBrace()
	case ',':
		s.endExpression()
	case '\n':
		if s.top().scope == inBody {
			s.endExpression()
		}
	case '=':
		if s.skip("=") {
			s.operator()
		}
	case '!', '-', '+', '*', '/', '%', '<', '>', '&', '|', '?':
		s.operator()
	}
}

// closeBrace ends an interpolation even if brackets are open in it, as HCL's lexer does.
// Those go on counting towards the depth.
func (s *scanner) closeBrace() {
	for in := s.top().scope; in == inParens || in == inBrackets; in = s.top().scope {
		s.pop()
		s.depth++
	}
	if len(s.stack) > 1 {
		s.pop()
	} else {
		s.stray()
	}
}

// stray notes a bracket that closes nothing. The parser explains a few of those better.
func (s *scanner) stray() {
	if s.strays++; s.strays > MaxDepth {
		s.fault = &fault{s.at - 1, "Unbalanced brackets", "Many brackets up to here close nothing."}
	}
}

// lineComment refuses a bare carriage return, by which an editor shows as code
// what HCL would take for the rest of the comment.
func (s *scanner) lineComment() {
	line, _, _ := bytes.Cut(s.text[s.at:], []byte("\n"))
	if i := bytes.IndexByte(bytes.TrimRight(line, "\r \t"), '\r'); i >= 0 {
		s.fault = &fault{s.at + i, badLineEnding, "This comment ends in a carriage return alone, which would hide the lines after it. " + saveWithLF}
	}
	s.at += len(line)
}

func (s *scanner) blockComment() bool {
	if !s.skip("/*") {
		return false
	}
	if i := bytes.Index(s.text[s.at:], []byte("*/")); i >= 0 {
		s.at += i + 2
	} else {
		s.fault = &fault{s.at - 2, "Unterminated comment", `There is no "*/" to end this comment.`}
	}
	return true
}

func isWordByte(c byte) bool {
	return c == '_' || c == '-' || c >= utf8.RuneSelf || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (s *scanner) readWord() []byte {
	start := s.at
	for s.at < len(s.text) && s.fault == nil && isWordByte(s.text[s.at]) {
		s.character()
	}
	return s.text[start:s.at]
}

func (s *scanner) character() {
	r, size := utf8.DecodeRune(s.text[s.at:])
	if r == utf8.RuneError && size == 1 {
		s.fault = &fault{offset: s.at, summary: badEncoding}
	}
	s.at += size
}

// word notes the keywords that change how what follows them nests.
func (s *scanner) word() {
	word, top := s.readWord(), s.top()
	if top.started {
		return
	}
	top.started = true
	if top.scope == inBody && string(word) == "for" {
		top.scope = inExpression
	}
	if !top.directive {
		return
	}
	switch template := &s.stack[len(s.stack)-2]; string(word) {
	case "if", "for":
		template.directives++
		s.deepen()
	case "endif", "endfor":
		if template.directives > 0 {
			template.directives--
			s.depth--
		}
	}
}

func (s *scanner) heredoc() bool {
	start := s.at
	if indented := s.skip("<<-"); indented || s.skip("<<") {
		if marker := s.readWord(); len(marker) > 0 && (s.skip("\n") || s.skip("\r\n")) {
			s.push(frame{scope: inHeredoc, marker: marker, indented: indented})
			s.templateLine()
			return true
		}
	}
	s.at = start
	return false
}

// templateLine looks at the line that starts here, which may end a heredoc.
func (s *scanner) templateLine() {
	line, _, _ := bytes.Cut(s.text[s.at:], []byte("\n"))
	if top := s.top(); top.scope == inHeredoc && bytes.Equal(bytes.TrimSpace(line), top.marker) {
		s.at += len(line)
		s.pop()
	} else {
		s.considerSeam(line)
	}
}

func (s *scanner) template() {
	in := s.top().scope
	switch c := s.text[s.at]; {
	case c == '$' || c == '%':
		s.introducer(c)
	case c == '"' && in == inQuotes:
		s.at++
		s.pop()
	case c == '\\' && in == inQuotes && (s.skip(`\\`) || s.skip(`\"`)):
	case c == '\n' && in != inQuotes:
		s.at++
		s.templateLine()
	default:
		s.character()
	}
}

func (s *scanner) introducer(c byte) {
	switch {
	case s.skip("$${") || s.skip("%%{"):
	case s.skip("${") || s.skip("%{"):
		s.push(frame{scope: inInterpolation, directive: c == '%'})
	default:
		s.at++
	}
}
