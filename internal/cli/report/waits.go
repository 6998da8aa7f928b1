package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// namedHolders is how many of the runs that hold a limit are named in one line.
const namedHolders = 3

// Awaited words what a run waits for, so that it can follow "waits for".
func Awaited(run journal.Run, w messages.Wait) string {
	switch w.For {
	case messages.AwaitApproval:
		return approval(run)
	case messages.AwaitTakeover:
		return "a coordinator to take it over"
	case messages.AwaitPool:
		if w.Name == messages.LocalPool {
			return "the machine that started it"
		}
		return fmt.Sprintf("a worker in pool %q, which has none", w.Name)
	case messages.AwaitWorker:
		return fmt.Sprintf("worker %s, which is silent", w.Name)
	case messages.AwaitQuarantine:
		return "the cloud to finish calls whose outcome is unknown"
	case messages.AwaitLimit, messages.AwaitRate:
		return string(w.For) + " " + strings.TrimSpace(w.Name)
	case messages.AwaitRetry:
		return "another try after a failure"
	case messages.AwaitBackend:
		return "the state's backend"
	case messages.AwaitSlot:
		return fmt.Sprintf("a slot in pool %q, which its own calls fill", w.Name)
	}
	return strings.TrimSpace(string(w.For) + " " + w.Name)
}

func approval(run journal.Run) string {
	if run.InReview() {
		return "approval by a second person of team " + strings.Join(run.Review.Teams, " or ")
	}
	return "approval at the terminal that started it, on " + run.Host
}

// Waiting says in one line what a run waits for most, and who holds that. It is empty if it waits for nothing.
func Waiting(run journal.Run, waits []messages.Wait) string {
	if len(waits) == 0 {
		return ""
	}
	text := Awaited(run, waits[0])
	if holders := holdingRuns(run.ID, waits[0].Holders); len(holders) > 0 {
		text += ", held by " + strings.Join(holders, " and ")
	}
	if more := len(waits) - 1; more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}

func holdingRuns(run string, holders []messages.Ticket) (names []string) {
	for _, t := range holders {
		name := "run " + t.Run
		switch t.Run {
		case run:
			name = "its own calls"
		case "":
			name = "a run that you may not see"
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if more := len(names) - namedHolders; more > 0 {
		names = append(names[:namedHolders], fmt.Sprintf("%d more", more))
	}
	return names
}
