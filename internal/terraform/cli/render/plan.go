package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// Plan writes the drift that matters, the changes, their sum and the changes of
// outputs; or that there is nothing to do.
func Plan(w io.Writer, pl *plan.Plan, o Options) error {
	p := newPrinter(w, o)
	if err := p.plan(pl); err != nil {
		_ = p.Flush() // What was written shows how far the plan is sound.
		return err
	}
	p.unread(pl.Unread)
	return p.Flush()
}

func (p *printer) paragraph(text string) { p.put("\n", terminal.Wrap(text, p.Width-1), "\n") }

func (p *printer) plan(pl *plan.Plan) error {
	drifted, err := p.drift(pl)
	if err != nil {
		return err
	}
	changes := slices.DeleteFunc(slices.Clone(pl.Changes), func(c *plan.Change) bool {
		return c.Unchanged() || c.Action == plan.Delete && c.Address.Resource.Mode == addrs.Data
	})
	outputs, err := p.compareOutputs(pl.Outputs)
	if err != nil {
		return err
	}
	idle := len(changes) == 0 && len(outputs.children) == 0
	if idle && drifted && pl.Mode == plan.RefreshOnly && !pl.Errored {
		return nil
	}
	if drifted {
		p.put("\n", p.Style.Faint(strings.Repeat("─", p.Width-1)), "\n")
	}
	if idle {
		p.nothingToDo(pl)
		return nil
	}
	if err := p.changes(pl, changes); err != nil {
		return err
	}
	if len(outputs.children) > 0 {
		p.put("\nChanges to Outputs:\n")
		p.members(outputs, place{depth: -1})
		if len(changes) == 0 && !pl.Errored {
			p.paragraph("You can apply this plan to save these new output values to the Flotilla state, without changing any real infrastructure.")
		}
	}
	return nil
}

func (p *printer) nothingToDo(pl *plan.Plan) {
	headline, detail := "Your infrastructure matches the configuration.",
		"Flotilla has compared your real infrastructure against your configuration and found no differences, so no changes are needed."
	switch {
	case pl.Errored:
		p.put("\n", p.Style.Bold(p.Style.Red("Planning failed.")), " Flotilla encountered an error while generating this plan.\n")
		return
	case len(pl.Unread) > 0:
		detail = "Flotilla has compared the state against your configuration and found no differences, so no changes are planned."
	case pl.Mode == plan.RefreshOnly:
		headline, detail = "Your infrastructure still matches the configuration.",
			"Flotilla has checked that the real remote objects still match the result of your most recent changes, and found no differences."
	case pl.Mode == plan.Destroy:
		headline, detail = "No objects need to be destroyed.",
			"Either you have not created any objects yet or the existing objects were already deleted outside of Flotilla."
	}
	p.put("\n", p.Style.Bold(p.Style.Green("No changes.")), " ", p.Style.Bold(headline), "\n")
	p.paragraph(detail)
}

var legend = []struct {
	action  plan.Action
	meaning string
}{
	{plan.Create, "create"},
	{plan.Update, "update in-place (current -> planned)"},
	{plan.Delete, "destroy"},
	{plan.DeleteThenCreate, "destroy and then create replacement"},
	{plan.CreateThenDelete, "create replacement and then destroy"},
	{plan.ForgetThenCreate, "forget and then create replacement"},
	{plan.Read, "read (data resources)"},
	{plan.Forget, "forget"},
}

func (p *printer) changes(pl *plan.Plan, changes []*plan.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if slices.ContainsFunc(changes, func(c *plan.Change) bool { return c.Action != plan.NoOp }) {
		p.paragraph("Flotilla used the selected providers to generate the following execution plan. Resource actions are indicated with the following symbols:")
	}
	for _, entry := range legend {
		if slices.ContainsFunc(changes, func(c *plan.Change) bool { return c.Action == entry.action }) {
			p.put(p.symbol(entry.action), " ", entry.meaning, "\n")
		}
	}
	tool := cmp.Or(p.StandsInFor, "Flotilla")
	if pl.Errored {
		p.put("\n", tool, " planned the following actions, but then encountered a problem:\n")
	} else {
		p.put("\n", tool, " will perform the following actions:\n")
	}
	for _, c := range changes {
		values, b, err := p.decode(pl, c)
		if err != nil {
			return err
		}
		p.change(c, p.heading(c), compareBlock(values, b))
	}

	n := pl.Counts()
	p.put("\n", p.Style.Bold("Plan:"), " ")
	if n.Import > 0 {
		p.put(fmt.Sprintf("%d to import, ", n.Import))
	}
	p.put(fmt.Sprintf("%d to add, %d to change, %d to destroy", n.Add, n.Change, n.Destroy))
	if n.Forget > 0 {
		p.put(fmt.Sprintf(", %d to forget", n.Forget))
	}
	p.put(".\n")
	return nil
}

func (p *printer) decode(pl *plan.Plan, c *plan.Change) (pair, *schema.Block, error) {
	r := pl.Schema(c)
	if r == nil || r.Block == nil {
		return pair{}, nil, fmt.Errorf("the plan has no schema for %s", c.Address)
	}
	values, err := decodePair(c.Before, c.After, r.Block.ImpliedType())
	if err != nil {
		return pair{}, nil, fmt.Errorf("reading the plan for %s: %w", c.Address, err)
	}
	values.before, values.after = p.screen(values.before, r.Block), p.screen(values.after, r.Block)
	switch {
	case values.empty():
		values.before, values.after = cty.EmptyObjectVal, cty.EmptyObjectVal
	case c.Action == plan.Forget || c.Action == plan.NoOp && !present(values.after):
		values.after = values.before
	case c.Action == plan.NoOp && !present(values.before):
		values.before = values.after
	}
	values.replace = c.ReplacePaths
	return values, r.Block, nil
}

func decodePair(before, after schema.Value, ty cty.Type) (values pair, err error) {
	if values.before, err = before.Decode(ty); err == nil {
		values.after, err = after.Decode(ty)
	}
	return values.withoutNulls(), err
}

// compareOutputs gives the outputs that change as the attributes of a block.
func (p *printer) compareOutputs(outputs []plan.Output) (*node, error) {
	all := &node{kind: nested}
	width := 0
	for _, o := range outputs {
		width = max(width, utf8.RuneCountInString(o.Name))
	}
	for _, o := range outputs {
		if o.Action == plan.NoOp {
			continue
		}
		values, err := decodePair(o.Before, o.After, cty.DynamicPseudoType)
		if err != nil {
			return nil, fmt.Errorf("reading the plan for the output %q: %w", o.Name, err)
		}
		if o.Sensitive {
			values.before, values.after = hide(values.before), hide(values.after)
		}
		values.before, values.after = p.screen(values.before, nil), p.screen(values.after, nil)
		if values.empty() {
			continue
		}
		values.untyped = true
		n := compare(values).named(fmt.Sprintf("%-*s", width, o.Name))
		// Only its type, or whether it is sensitive, has changed.
		if n.action == same {
			n.action = updated
		}
		all.children = append(all.children, n)
	}
	return all, nil
}
