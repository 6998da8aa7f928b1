package render

import (
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// The list of what was not read has at most unreadLines lines, and names up to unreadNames instances on each.
const (
	unreadLines = 20
	unreadNames = 3
)

// unread lists, block by block, what -minimal-refresh did not read.
func (p *printer) unread(instances []addrs.Instance) {
	var blocks []addrs.ConfigResource
	byBlock := map[addrs.ConfigResource][]string{}
	for _, i := range instances {
		block := i.Config()
		if byBlock[block] == nil {
			blocks = append(blocks, block)
		}
		byBlock[block] = append(byBlock[block], i.String())
	}
	lines := make([]string, len(blocks))
	for i, block := range blocks {
		names := byBlock[block]
		lines[i] = strings.Join(names, ", ")
		if len(names) > unreadNames {
			lines[i] = fmt.Sprintf("%s (%d instances)", block, len(names))
		}
	}
	p.unreadList(len(instances), lines)
}

func (p *printer) unreadList(objects int, lines []string) {
	if objects == 0 {
		return
	}
	count := fmt.Sprintf("%d objects were", objects)
	if objects == 1 {
		count = "1 object was"
	}
	p.paragraph(count + " not read, because of -minimal-refresh. This plan does not show changes made outside of Flotilla to:")
	for _, line := range lines[:min(len(lines), unreadLines)] {
		p.put("  ", terminal.CleanLine(line), "\n")
	}
	if more := len(lines) - unreadLines; more > 0 {
		p.put(fmt.Sprintf("  ... and %d more; -json names them all\n", more))
	}
}

// AddUnread takes the number of objects that a stack's plan did not read.
func (e *Estate) AddUnread(folder string, objects int) {
	if objects > 0 {
		e.unread += objects
		e.unreadLines = append(e.unreadLines, engine.Qualified(folder, fmt.Sprintf("%d of its objects", objects)))
	}
}
