package command

import (
	"flag"
	"fmt"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
)

const (
	helpWidth  = 78
	helpIndent = 26
)

func (c *Command) help(env *Env, flags *Flags) string {
	text := c.usage(env) + "\n\n" + indent(terminal.Wrap(strings.TrimSuffix(c.Summary, ".")+".", helpWidth-2), 2) + "\n"
	if c.Help != "" {
		text += "\n" + indent(terminal.Wrap(c.Help, helpWidth-2), 2) + "\n"
	}
	var own, fleet strings.Builder
	flags.VisitAll(func(fl *flag.Flag) {
		switch {
		case fl.Usage == "":
		case flags.fleet[fl.Name]:
			fleet.WriteString(flags.describe(fl))
		default:
			own.WriteString(flags.describe(fl))
		}
	})
	text += "\nOptions:\n" + own.String()
	if fleet.Len() > 0 {
		text += "\nFleet options:\n" + fleet.String()
	}
	return text
}

func (f *Flags) describe(fl *flag.Flag) string {
	value, usage := flag.UnquoteUsage(fl)
	name := "-" + fl.Name
	switch {
	case isSwitch(fl) && fl.DefValue == "true":
		name += "=false"
	case !isSwitch(fl):
		name += "=" + strings.ToUpper(value)
	}
	for alias, long := range f.aliases {
		if long == fl.Name {
			name += ", -" + alias
		}
	}
	return HelpRow(name, usage)
}

// HelpRow lays out a flag or command beside its description.
func HelpRow(name, description string) string {
	body := indent(terminal.Wrap(description, helpWidth-helpIndent), helpIndent)
	if len(name) > helpIndent-4 {
		return "  " + name + "\n" + body + "\n"
	}
	return fmt.Sprintf("  %-*s%s\n", helpIndent-2, name, strings.TrimLeft(body, " "))
}

func indent(text string, columns int) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = strings.Repeat(" ", columns) + line
		}
	}
	return strings.Join(lines, "\n")
}

// Nearest returns the name that word is most likely a slip for, or "".
func Nearest(word string, names []string) string {
	nearest, least := "", 3
	for _, name := range names {
		if d := levenshtein.Distance(word, name, nil); d < least && d < len(word) {
			nearest, least = name, d
		}
	}
	return nearest
}
