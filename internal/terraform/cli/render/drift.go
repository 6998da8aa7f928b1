package render

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// drift writes the changes made outside, and reports whether it wrote any. Unless
// the plan only refreshes, it keeps to those that the plan is computed from.
func (p *printer) drift(pl *plan.Plan) (shown bool, err error) {
	relevant := map[addrs.Instance][]schema.Path{}
	for _, a := range pl.Relevant {
		relevant[a.Address] = append(relevant[a.Address], a.Path)
	}
	for _, c := range pl.Drift {
		paths := relevant[c.Address]
		if pl.Mode == plan.RefreshOnly {
			paths = []schema.Path{{}}
		}
		if len(paths) == 0 {
			continue
		}
		values, b, err := p.decode(pl, c)
		if err != nil {
			return shown, err
		}
		body := compareBlock(onlyAt(values, paths), b)
		if body.action == same && pl.Mode != plan.RefreshOnly {
			continue
		}
		if !shown {
			shown = true
			tool := "Flotilla"
			if p.StandsInFor != "" {
				// Atlantis knows the note by this name alone.
				tool = "Terraform"
			}
			p.put("\n", p.Style.Bold(p.Style.Cyan("Note:")), " ", p.Style.Bold("Objects have changed outside of "+tool), "\n")
			p.paragraph("Flotilla detected the following changes made outside of Flotilla since the last apply which may have affected this plan:")
		}
		p.change(c, p.driftHeading(c), body)
	}
	if !shown {
		return false, nil
	}
	p.put("\n")
	if pl.Mode == plan.RefreshOnly {
		p.paragraph("This is a refresh-only plan, so Flotilla will not take any actions to undo these. If you were expecting these changes " +
			"then you can apply this plan to record the updated values in the Flotilla state without changing any remote objects.")
	} else {
		p.paragraph("Unless you have made equivalent changes to your configuration, or ignored the relevant attributes using " +
			"ignore_changes, the following plan may include actions to undo or respond to these changes.")
	}
	return true, nil
}

// onlyAt undoes the changes of the attributes that no path leads into.
func onlyAt(values pair, paths []schema.Path) pair {
	whole := slices.ContainsFunc(paths, func(p schema.Path) bool { return len(p) == 0 })
	if whole || !filled(values.before) || values.before.IsMarked() || values.after.IsMarked() {
		return values
	}
	kept, after := members(values.before), members(values.after)
	for _, path := range paths {
		if v, ok := after[path[0].Name]; ok {
			kept[path[0].Name] = v
		} else {
			delete(kept, path[0].Name)
		}
	}
	values.after = cty.ObjectVal(kept)
	return values
}

func (p *printer) driftHeading(c *plan.Change) []string {
	if c.Action == plan.NoOp {
		return p.heading(c)
	}
	lines := p.heading(c)
	lines[0] = p.subject(c) + " has changed"
	if c.Action == plan.Delete {
		lines[0] = p.subject(c) + " has been deleted"
	}
	return lines
}
