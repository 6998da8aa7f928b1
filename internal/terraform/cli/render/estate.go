package render

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// namedInstances is how many instances of a block are named among like changes. The list of
// what is destroyed names all.
const namedInstances = 4

// leadOfElement matches the indentation and the symbol of a line, in colour or not.
var leadOfElement = regexp.MustCompile(`^(\x1b\[[0-9;]*m|[ +~-])*`)

// Estate gathers the plans of many stacks, to show like changes once. Changes are alike if
// they do the same to the same attributes of the same block. No new value goes unshown.
type Estate struct {
	Options
	groups  []*group
	byShape map[string]*group
	// doomed lists what is destroyed, a line for each stack.
	doomed []string
	// unread counts the objects that were not read, and unreadLines has a line for each stack with any.
	unread      int
	unreadLines []string
}

// group is the changes of one shape. The first is shown whole.
type group struct {
	first   item
	members []member
}

// member is one of the others. variant holds its differences from the first.
type member struct{ folder, subject, variant string }

// item is one change, or a stack's outputs.
type item struct {
	folder, subject string
	// kind is the same for items that may be alike, and title is the first line.
	kind, title string
	lines       []string
	action      plan.Action
}

// Worded is the plan of one stack as text, before it is compared with others.
type Worded struct {
	items  []item
	doomed []string
}

// Add takes the plan of the stack in a folder.
func (e *Estate) Add(folder string, pl *plan.Plan) error {
	w, err := e.Word(folder, pl)
	e.Take(w)
	return err
}

// Take is the second half of Add.
func (e *Estate) Take(w Worded) {
	for _, it := range w.items {
		e.add(it)
	}
	e.doomed = append(e.doomed, w.doomed...)
}

// Word is the first half of Add, and the slow one. It is safe for concurrent use.
func (e *Estate) Word(folder string, pl *plan.Plan) (w Worded, _ error) {
	var text strings.Builder
	p := newPrinter(&text, e.Options)
	p.terse = true
	take := func() []string {
		_ = p.Flush() // a Builder cannot fail
		defer text.Reset()
		return strings.Split(strings.Trim(text.String(), "\n"), "\n")
	}

	drifted, err := p.drift(pl)
	if err != nil {
		return w, err
	}
	if lines := take(); drifted {
		w.items = append(w.items, item{folder: folder, kind: folder, title: "Changes outside of Flotilla", lines: lines})
	}
	var doomed []string
	for _, c := range pl.Changes {
		if c.Unchanged() || c.Action == plan.Delete && c.Address.Resource.Mode == addrs.Data {
			continue
		}
		values, b, err := p.decode(pl, c)
		if err != nil {
			return w, err
		}
		heading := p.heading(c)
		p.change(c, heading[1:], compareBlock(values, b))
		subject := objectName(c)
		kind := c.Address.Config().String() + strings.Replace(heading[0], p.subject(c), "", 1)
		w.items = append(w.items, item{folder: folder, subject: subject, kind: kind, title: heading[0], lines: take(), action: c.Action})
		if c.Action.Replaces() {
			subject += " (replaced)"
		}
		if c.Action.Deletes() {
			doomed = append(doomed, subject)
		}
	}
	if len(doomed) > 0 {
		w.doomed = append(w.doomed, engine.Qualified(folder, strings.Join(doomed, ", ")))
	}
	outputs, err := p.compareOutputs(pl.Outputs)
	if err == nil && len(outputs.children) > 0 {
		p.members(outputs, place{})
		w.items = append(w.items, item{folder: folder, kind: "outputs", title: "Changes to outputs", lines: take()})
	}
	return w, err
}

func (e *Estate) add(it item) {
	shape := []string{it.kind}
	for _, line := range it.lines {
		if strings.HasPrefix(line, "  # ") {
			line = "#"
		}
		label, _, named := strings.Cut(line, " = ")
		if !named && strings.HasSuffix(line, ",") {
			// An element of a list is known by its place and its symbol.
			label = leadOfElement.FindString(line)
		}
		shape = append(shape, label)
	}
	key := strings.Join(shape, "\n")
	g := e.byShape[key]
	if g == nil {
		if e.byShape == nil {
			e.byShape = map[string]*group{}
		}
		g = &group{first: it}
		e.byShape[key] = g
		e.groups = append(e.groups, g)
		return
	}
	g.members = append(g.members, member{it.folder, it.subject, g.first.differences(it)})
}

// differences gives the lines of a like item that say something else than that an old value is another.
func (first item) differences(other item) string {
	if first.action == plan.Delete || first.action == plan.Forget {
		return ""
	}
	const unknown = " (known after apply)"
	var lines strings.Builder
	for i, line := range other.lines {
		if line != first.lines[i] && (!strings.HasSuffix(line, unknown) || !strings.HasSuffix(first.lines[i], unknown)) {
			lines.WriteString("  " + line + "\n")
		}
	}
	return lines.String()
}

// Write shows the changes. Those that destroy something come last, and are then listed again.
func (e *Estate) Write(w io.Writer) error {
	p := newPrinter(w, e.Options)
	p.unreadList(e.unread, e.unreadLines)
	for _, deletes := range []bool{false, true} {
		for _, g := range e.groups {
			if g.first.action.Deletes() == deletes {
				p.group(g)
			}
		}
	}
	if len(e.doomed) > 0 {
		p.put("\n", p.Style.Bold(p.Style.Red("These objects will be destroyed:")), "\n")
	}
	for _, line := range e.doomed {
		p.hanging("  "+p.Style.Red("-")+" ", line)
	}
	return p.Flush()
}

func (p *printer) group(g *group) {
	p.put("\n  # ", p.Style.Bold(terminal.CleanLine(engine.Qualified(g.first.folder, ""))), " ", g.first.title, "\n", strings.Join(g.first.lines, "\n"), "\n")
	variants, byVariant := inOrder(g.members, func(m member) string { return m.variant })
	slices.SortStableFunc(variants, func(a, b string) int { return min(len(a), 1) - min(len(b), 1) })
	for _, variant := range variants {
		where := whereabouts(byVariant[variant], g.first.subject)
		switch line := strings.TrimSpace(variant); {
		case variant == "":
			p.hanging("    ", "Likewise "+where)
		case len(byVariant[variant]) == 1 && !strings.Contains(line, "\n"):
			// Each of 200 stacks may have a value of its own.
			p.put("    Likewise ", terminal.CleanLine(where), ", but with: ", line, "\n")
		default:
			p.hanging("    ", "Likewise "+where+", but with:")
			p.put(variant)
		}
	}
}

// whereabouts names members by their stacks, and by their addresses unless that is just the one
// that is shown. Stacks that have the same ones are named together.
func whereabouts(members []member, shown string) string {
	folders, byFolder := inOrder(members, func(m member) string { return m.folder })
	sets, bySet := inOrder(folders, func(folder string) string {
		var subjects []string
		for _, m := range byFolder[folder] {
			subjects = append(subjects, m.subject)
		}
		switch n := len(subjects); {
		case n > namedInstances:
			return fmt.Sprintf("%d instances", n)
		case n == 1 && subjects[0] == shown:
			return ""
		}
		return strings.Join(subjects, ", ")
	})
	for i, set := range sets {
		where := "in " + bySet[set][0]
		if n := len(bySet[set]); n > 1 {
			where = fmt.Sprintf("in each of %d stacks: %s", n, strings.Join(bySet[set], ", "))
		}
		sets[i] = strings.TrimSpace(set + " " + where)
	}
	return strings.Join(sets, "; ")
}

// inOrder groups items, and lists the keys as they first appear.
func inOrder[T any](items []T, key func(T) string) (keys []string, byKey map[string][]T) {
	byKey = map[string][]T{}
	for _, it := range items {
		k := key(it)
		if byKey[k] == nil {
			keys = append(keys, k)
		}
		byKey[k] = append(byKey[k], it)
	}
	return keys, byKey
}

// hanging writes a text after a lead of four columns, with its further lines indented.
func (p *printer) hanging(lead, text string) {
	p.put(lead, strings.ReplaceAll(terminal.Wrap(terminal.CleanLine(text), p.Width-7), "\n", "\n      "), "\n")
}
