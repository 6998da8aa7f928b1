package render

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
)

// A plan shows at most mostItems elements or lines of one value, and mostText
// characters of one string or line.
const (
	mostItems = 2000
	mostText  = 8000
)

// Options says how to lay text out.
type Options struct {
	Style terminal.Style
	// Width is that of the terminal; 78 if it is zero.
	Width int
	// ShowSensitive shows the values that would be hidden.
	ShowSensitive bool
	// StandsInFor, if set, is named in place of Flotilla in the lines that tools look for.
	StandsInFor string
}

// printer writes nodes. The first failure to write is kept for Flush.
type printer struct {
	*bufio.Writer
	Options
	// bare leaves out the column of symbols, and shortens nothing.
	bare bool
	// terse leaves out the attributes that only tell which object it is.
	terse bool
}

func newPrinter(w io.Writer, o Options) *printer {
	if o.Width <= 1 {
		o.Width = 78
	}
	return &printer{Writer: bufio.NewWriterSize(w, 64<<10), Options: o}
}

// place is where a node stands.
type place struct {
	depth int
	// all shows what is unchanged too.
	all bool
	// brief leaves "-> null" off what is removed.
	brief bool
}

func (p *printer) put(texts ...string) {
	for _, text := range texts {
		_, _ = p.WriteString(text)
	}
}

func (p *printer) indent(depth int) {
	for range depth {
		p.put("    ")
	}
}

// lead starts a line.
func (p *printer) lead(depth int, a action) {
	p.indent(depth)
	switch {
	case p.bare:
	case a == added:
		p.put("  ", p.Style.Green("+"), " ")
	case a == removed:
		p.put("  ", p.Style.Red("-"), " ")
	case a == updated:
		p.put("  ", p.Style.Yellow("~"), " ")
	default:
		p.put("    ")
	}
}

// tally writes a comment such as "# (2 unchanged blocks hidden)", unless n is 0.
func (p *printer) tally(depth, n int, format, noun string) {
	if n == 0 {
		return
	}
	if n > 1 {
		noun += "s"
	}
	p.lead(depth, same)
	p.put(p.Style.Faint(fmt.Sprintf(format, n, noun)), "\n")
}

const (
	hiddenFormat = "# (%d unchanged %s hidden)"
	cutFormat    = "# (%d more %s not shown; a plan's JSON has everything)"
)

func (p *printer) forces(n *node) {
	if n.forces {
		p.put(" ", p.Style.Red("# forces replacement"))
	}
}

// value writes a node from the middle of a line, and does not end its last line.
func (p *printer) value(n *node, at place) {
	switch n.kind {
	case scalar, secret:
		p.put(p.scalar(n, 0))
	case transition:
		p.transition(n, at)
	case encoded:
		p.encoded(n, at)
	case heredoc:
		p.put("<<-EOT")
		p.open(n)
		p.sequence(n, at, "line")
		p.close(at, "EOT")
	case list, set:
		p.enclose(n, at, "[", "]", func() { p.sequence(n, at, "element") })
	case block, secretBlock:
		p.block(n, at)
		return
	default:
		p.enclose(n, at, "{", "}", func() { p.members(n, at) })
	}
	if n.action == removed && !at.brief {
		p.put(" ", p.Style.Faint("-> null"))
	}
	if n.kind == scalar || n.kind == secret || n.kind == transition || n.kind >= list && len(n.children) == 0 {
		p.forces(n)
	}
}

// scalar spells a node. If that must be shortened, it starts at the byte from.
func (p *printer) scalar(n *node, from int) string {
	switch {
	case n.kind == secret:
		return "(sensitive value)"
	case !n.quoted:
		return n.text
	case p.bare || len(n.text) <= mostText:
		return strconv.Quote(n.text)
	}
	text := n.text
	if from > 0 {
		text = "..." + text[from:]
	}
	return fmt.Sprintf("%q (shortened from %d bytes)", terminal.Shorten(text, mostText), len(n.text))
}

func (p *printer) transition(n *node, at place) {
	before, after := n.children[0], n.children[1]
	arrow := " " + p.Style.Yellow("->") + " "
	if before.quoted && after.quoted {
		from := nearDifference(before.text, after.text)
		p.put(p.scalar(before, from), arrow, p.scalar(after, from))
		return
	}
	at.brief = true
	p.value(before, at)
	p.put(arrow)
	p.value(after, at)
}

// nearDifference is where to start showing two long strings, so that what tells
// them apart is seen.
func nearDifference(a, b string) int {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	if i < mostText/2 {
		return 0
	}
	for i -= 40; i > 0 && !utf8.RuneStart(a[i]); i-- {
	}
	return i
}

func (p *printer) encoded(n *node, at place) {
	doc := n.children[0]
	respaced := n.action == updated && doc.action == same
	inner := place{depth: at.depth + 1, all: at.all || respaced, brief: true}
	p.put("jsonencode(")
	if len(doc.children) == 0 && !respaced {
		p.value(doc, inner)
		p.put(")")
		p.forces(n)
		return
	}
	if respaced {
		p.put(" # whitespace changes")
	}
	p.put("\n")
	if doc.action == updated {
		p.lead(inner.depth, updated)
	} else {
		p.lead(inner.depth, same)
	}
	p.value(doc, inner)
	p.forces(n)
	p.put("\n")
	p.close(at, ")")
}

func (p *printer) open(n *node) {
	p.forces(n)
	p.put("\n")
}

func (p *printer) close(at place, text string) {
	p.lead(at.depth, same)
	p.put(text)
}

func (p *printer) enclose(n *node, at place, left, right string, contents func()) {
	p.put(left)
	if len(n.children) == 0 {
		p.put(right)
		return
	}
	p.open(n)
	contents()
	p.close(at, right)
}

// start begins the line of a child, after its warning if it has one.
func (p *printer) start(n *node, depth int) {
	for _, line := range n.warning {
		if line != "" {
			p.indent(depth)
			p.put("  # ", line, "\n")
		}
	}
	p.lead(depth, n.action)
}

// sequence writes the elements of a list or set, or the lines of a heredoc.
func (p *printer) sequence(n *node, at place, noun string) {
	changed := func(i int) bool { return i >= 0 && i < len(n.children) && n.children[i].action != same }
	whole := at.all || n.kind == heredoc && (n.action != updated || len(n.children) <= mostItems)
	depth := at.depth + 1
	var hidden, shown int
	for i, c := range n.children {
		if !whole && !changed(i) && (n.kind == set || !changed(i-1) && !changed(i+1)) {
			hidden++
			continue
		}
		if shown++; shown > mostItems && !p.bare {
			p.tally(depth, len(n.children)-i, cutFormat, noun)
			break
		}
		if n.kind != set {
			p.tally(depth, hidden, hiddenFormat, noun)
			hidden = 0
		}
		p.start(c, depth)
		if n.kind == heredoc {
			p.put(p.line(c.text), "\n")
			continue
		}
		p.value(c, place{depth: depth, all: at.all || c.action == same, brief: true})
		p.put(",\n")
	}
	p.tally(depth, hidden, hiddenFormat, noun)
}

func (p *printer) line(text string) string {
	if !p.bare {
		text = terminal.Shorten(text, mostText)
	}
	return terminal.Clean(strings.TrimSuffix(text, "\r"))
}

func quoteName(name string) string {
	if hclsyntax.ValidIdentifier(name) {
		return name
	}
	return strconv.Quote(name)
}

// members writes the elements of a map, or the attributes of an object or block.
func (p *printer) members(n *node, at place) {
	keyed := n.kind == mapping || n.kind == nestedMap
	labels, width := make([]string, len(n.children)), 0
	noun, end := "attribute", "\n"
	for i, c := range n.children {
		switch {
		case keyed:
			labels[i], noun = strconv.Quote(c.label), "element"
		case n.kind == object:
			labels[i] = quoteName(c.label)
		default:
			labels[i] = terminal.CleanLine(c.label)
		}
		width = max(width, utf8.RuneCountInString(labels[i]))
	}
	if n.kind == nestedMap || width > mostText {
		width = 0
	}
	if n.kind == nestedMap {
		end = ",\n"
	}
	brief := n.kind == object || n.kind == nestedMap || n.kind == mapping && n.action == removed
	var hidden, shown int
	for i, c := range n.children {
		// These say which object it is, so they are always shown.
		all := at.all || !keyed && !p.terse && (c.label == "id" || c.label == "name" || c.label == "tags")
		if c.action == same && !all {
			hidden++
			continue
		}
		if shown++; shown > mostItems && !p.bare {
			p.tally(at.depth+1, len(n.children)-i, cutFormat, noun)
			break
		}
		p.start(c, at.depth+1)
		p.put(labels[i], strings.Repeat(" ", max(width-utf8.RuneCountInString(labels[i]), 0)), " = ")
		p.value(c, place{depth: at.depth + 1, all: all, brief: brief})
		p.put(end)
	}
	p.tally(at.depth+1, hidden, hiddenFormat, noun)
}

func (p *printer) block(n *node, at place) {
	p.put("{")
	p.open(n)
	if n.kind == secretBlock {
		p.close(at, "  # At least one attribute in this block is (or was) sensitive,\n")
		p.close(at, "  # so its contents will not be displayed.\n")
	}
	p.members(n, at)
	hidden, last := 0, ""
	for _, c := range n.blocks {
		if c.action == same && !at.all {
			hidden++
			continue
		}
		if c.label != last && (last != "" || len(n.children) > 0) {
			p.put("\n")
		}
		last = c.label
		p.start(c, at.depth+1)
		p.put(terminal.CleanLine(c.label), " ")
		if c.kind != scalar && c.text != "" {
			p.put(c.text, " ")
		}
		p.value(c, place{depth: at.depth + 1, all: at.all})
		p.put("\n")
	}
	if hidden > 0 {
		p.put("\n")
		p.tally(at.depth+1, hidden, hiddenFormat, "block")
	}
	p.close(at, "}")
}
