package render

import (
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// Groups gives what Write would show, for the web page.
func (e *Estate) Groups() []content.Group {
	groups := make([]content.Group, len(e.groups))
	for i, g := range e.groups {
		members := []content.Member{{Folder: g.first.folder, Address: g.first.subject}}
		for _, m := range g.members {
			members = append(members, content.Member{Folder: m.folder, Address: m.subject, Differs: unindent(m.variant)})
		}
		groups[i] = content.Group{Action: g.first.pageAction(), Title: g.first.title, Lines: g.first.lines, Members: members}
	}
	return groups
}

// unindent gives a variant's lines as they stand in their own change.
func unindent(variant string) string {
	return strings.Trim(strings.ReplaceAll("\n"+variant, "\n  ", "\n"), "\n")
}

func (it item) pageAction() content.Action {
	switch {
	case it.subject == "" && it.kind == it.folder:
		return content.Drift
	case it.subject == "":
		return content.Outputs
	case it.action.Replaces():
		return content.Replace
	case it.action == plan.Create:
		return content.Create
	case it.action == plan.Update:
		return content.Update
	case it.action == plan.Delete:
		return content.Delete
	case it.action == plan.Forget:
		return content.Forget
	}
	return content.Other
}
