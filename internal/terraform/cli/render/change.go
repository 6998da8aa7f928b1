package render

import (
	"fmt"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// symbol is three columns wide.
func (p *printer) symbol(a plan.Action) string {
	s := p.Style
	switch a {
	case plan.Create:
		return "  " + s.Green("+")
	case plan.Update:
		return "  " + s.Yellow("~")
	case plan.Delete:
		return "  " + s.Red("-")
	case plan.DeleteThenCreate:
		return s.Red("-") + "/" + s.Green("+")
	case plan.CreateThenDelete:
		return s.Green("+") + "/" + s.Red("-")
	case plan.ForgetThenCreate:
		return s.Red(".") + "/" + s.Green("+")
	case plan.Read:
		return " " + s.Cyan("<=")
	case plan.Forget:
		return "  " + s.Red(".")
	}
	return "   "
}

// change writes one object's change under its comments.
func (p *printer) change(c *plan.Change, comments []string, body *node) {
	p.put("\n")
	for _, comment := range comments {
		p.put("  # ", comment, "\n")
	}
	p.put(p.symbol(c.Action), " ")
	p.bare = c.Action == plan.Forget
	p.resource(c.Address.Resource, body, place{all: p.bare || c.ImportID != ""})
	p.bare = false
}

func (p *printer) resource(r addrs.Resource, body *node, at place) {
	keyword := "resource "
	if r.Mode == addrs.Data {
		keyword = "data "
	}
	p.put(keyword, strconv.Quote(r.Type), " ", strconv.Quote(r.Name), " ")
	if body.kind == block && len(body.children)+len(body.blocks) == 0 {
		p.put("{}")
	} else {
		p.value(body, at)
	}
	p.put("\n")
}

func (p *printer) subject(c *plan.Change) string {
	return p.Style.Bold(terminal.CleanLine(objectName(c)))
}

func objectName(c *plan.Change) string {
	if c.Deposed != "" {
		return c.Address.String() + " (deposed object " + c.Deposed + ")"
	}
	return c.Address.String()
}

// heading gives the comments above a change: what happens, and why.
func (p *printer) heading(c *plan.Change) []string {
	lines := []string{p.headline(c)}
	note := func(text string) { lines = append(lines, "("+terminal.CleanLine(text)+")") }
	if why := reason(c); why != "" {
		note(why)
	}
	if c.Deposed != "" && c.Action == plan.Delete {
		note("left over from a partially-failed replacement of this instance")
	}
	if c.Moved() && c.Action != plan.NoOp {
		note("moved from " + c.Previous.String())
	}
	if c.ByIdentity {
		note("imported by the identity " + c.ImportID)
	} else if c.ImportID != "" && (c.Action != plan.NoOp || c.Moved()) {
		note("imported from " + strconv.Quote(c.ImportID))
	}
	if c.ImportID != "" && c.Action.Deletes() {
		lines = append(lines, p.Style.Yellow("Warning: this will destroy the imported resource"))
	}
	if c.Pending {
		lines = append(lines, p.Style.Yellow(`Warning: the outcome of an earlier try is not known, so this waits for "flotilla state resolve"`))
	}
	return lines
}

func (p *printer) headline(c *plan.Change) string {
	name := p.subject(c)
	alarm := func(word string) string { return p.Style.Bold(p.Style.Red(word)) }
	switch {
	case c.Action == plan.Create:
		return name + " will be created"
	case c.Action == plan.Read:
		return name + " will be read during apply"
	case c.Action == plan.Update:
		return name + " will be updated in-place"
	case c.Action == plan.Delete:
		return name + " will be " + alarm("destroyed")
	case c.Action == plan.Forget:
		return name + " will be removed from the Flotilla state but will not be destroyed"
	case c.Action == plan.ForgetThenCreate:
		return name + " will be " + alarm("replaced") + ", and the old object forgotten instead of destroyed"
	case c.Action == plan.NoOp && c.Moved():
		return p.Style.Bold(terminal.CleanLine(c.Previous.String())) + " has moved to " + name
	case c.Action == plan.NoOp:
		return name + " will be imported"
	case c.Reason == plan.ReplaceBecauseTainted:
		return name + " is tainted, so it must be " + alarm("replaced")
	case c.Reason == plan.ReplaceByRequest:
		return name + " will be " + alarm("replaced") + ", as requested"
	case c.Reason == plan.ReplaceByTriggers:
		return name + " will be " + alarm("replaced") + " due to changes in replace_triggered_by"
	}
	return name + " must be " + alarm("replaced")
}

func reason(c *plan.Change) string {
	a := c.Address
	switch {
	case c.Reason == plan.ForgetBecauseOfConfig:
		return "because its lifecycle block says destroy = false"
	case c.Reason == plan.ForgetBecauseOfState:
		return "because its lifecycle block said destroy = false when it was last applied"
	case c.Action == plan.Forget:
		return ""
	}
	switch c.Reason {
	case plan.ReadBecauseConfigUnknown:
		return "config refers to values not yet known"
	case plan.ReadBecauseDependencyPending:
		return "depends on a resource or a module with changes pending"
	case plan.ReadBecauseCheckNested:
		return "config will be reloaded to verify a check block"
	case plan.DeleteBecauseNoResourceConfig:
		return fmt.Sprintf("because %s is not in configuration", a.Resource)
	case plan.DeleteBecauseNoModule:
		return fmt.Sprintf("because %s is not in configuration", a.Module)
	case plan.DeleteBecauseNoMoveTarget:
		return fmt.Sprintf("because %s was moved to %s, which is not in configuration", c.Previous, a)
	case plan.DeleteBecauseCountIndex:
		return fmt.Sprintf("because index %s is out of range for count", a.Key)
	case plan.DeleteBecauseEachKey:
		return fmt.Sprintf("because key %s is not in for_each map", a.Key)
	case plan.DeleteBecauseEnabledFalse:
		return "because enabled is false"
	case plan.DeleteBecauseWrongRepetition:
		switch a.Key {
		case addrs.Key{}:
			return "because resource uses count or for_each"
		case addrs.IntKey(a.Key.Int()):
			return "because resource does not use count"
		}
		return "because resource does not use for_each"
	}
	return ""
}
