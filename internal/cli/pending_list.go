package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

func pendingCommand(language command.Language) command.Command {
	return command.Command{
		Name: "state pending", Summary: "List the creates whose outcome is unknown", Help: command.ResolveAdvice, Connects: true,
		Setup: func(f *command.Flags) command.Action {
			asJSON := f.Bool("json", false, "Write a JSON array.")
			return func(ctx context.Context, env *command.Env, _ []string) error {
				return withStack(ctx, env, language, "state pending", func(_ engine.Client, _ string, now engine.Snapshot) error {
					if *asJSON {
						return env.UI.JSON(append([]engine.Pending{}, now.Pending...))
					}
					showPending(env, now.Pending)
					return nil
				})
			}
		},
	}
}

// showPending gives each pending create what a person needs to find its object.
func showPending(env *command.Env, list []engine.Pending) {
	if len(list) == 0 {
		env.UI.Printf("Nothing is pending.\n")
	}
	for i, p := range list {
		if i > 0 {
			env.UI.Printf("\n")
		}
		env.UI.Printf("%s\n", p.Address)
		field := func(label string, lines ...string) {
			for _, line := range lines {
				env.UI.Printf("  %-9s %s\n", label, line)
				label = ""
			}
		}
		field("Action:", string(p.Action))
		field("Since:", p.Since.Local().Format(time.DateTime+" MST"))
		field("Run:", cmp.Or(p.Run, "not known"))
		field("Worker:", cmp.Or(p.Worker, "not known"))
		field("Reason:", p.Reason)
		field("Planned:", plannedLines(p.Values)...)
		field("Next:", nextSteps(p)...)
	}
}

func plannedLines(values json.RawMessage) (lines []string) {
	var attributes map[string]json.RawMessage
	// A provisioner has no values, and neither has a create of the first release.
	_ = json.Unmarshal(values, &attributes)
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		compact, _ := json.Marshal(attributes[name]) // It has just been decoded.
		lines = append(lines, name+" = "+string(compact))
	}
	return lines
}

func nextSteps(p engine.Pending) (lines []string) {
	switch {
	case p.MayRun(time.Now()):
		lines = append(lines, "Its call may still be running. When that has ended:")
	case p.ImportID != "":
		lines = append(lines, "The next run that may change it adopts "+p.ImportID+". If that fails:")
	case !p.Locator.IsZero():
		lines = append(lines, "The next run that may change it looks for "+p.Locator.String()+". If it stays pending:")
	}
	resolve := "flotilla state resolve '" + strings.ReplaceAll(p.Address, "'", `'\''`) + "'"
	if p.Action.Provisioner() != "" {
		return append(lines, resolve+" -id done   # if the command ran to its end", resolve+" -retry     # if not")
	}
	return append(lines, resolve+" -id ID   # if the object exists", resolve+" -retry   # if not")
}
