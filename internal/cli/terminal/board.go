package terminal

import (
	"container/list"
	"fmt"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

const (
	idLimit     = 80
	workingRows = 12
	waitingRows = 4
)

// words is how progress speaks of an action.
type words struct {
	// doing is as in "Creating", and noun as in "Creation".
	doing, noun string
}

var wordings = map[engine.Action]words{
	engine.ActionRefresh:   {"Refreshing state", "Refresh"},
	engine.ActionRead:      {"Reading", "Read"},
	engine.ActionOpen:      {"Opening", "Open"},
	engine.ActionClose:     {"Closing", "Close"},
	engine.ActionImport:    {"Importing", "Import"},
	engine.ActionCreate:    {"Creating", "Creation"},
	engine.ActionUpdate:    {"Modifying", "Modifications"},
	engine.ActionDelete:    {"Destroying", "Destruction"},
	engine.ActionProvision: {"Provisioning", "Provisioning"},
	engine.ActionConstruct: {"Constructing", "Construction"},
}

func wording(a engine.Action) words {
	if a.Provisioner() != "" {
		a = engine.ActionProvision
	}
	if w, ok := wordings[a]; ok {
		return w
	}
	return words{"Working", "Work"}
}

// Describe words an event as one line of clean text.
func Describe(e engine.Progress) string {
	w, address := wording(e.Action), CleanLine(e.Address)
	text := CleanLine(Shorten(strings.TrimRight(e.Text, "\r\n"), detailLimit))
	id := ""
	if text != "" && (e.Action != engine.ActionDelete || e.Stage == engine.StageStarted) {
		id = " [id=" + Shorten(text, idLimit) + "]"
	}
	switch e.Stage {
	case engine.StageWaiting:
		return address + ": waiting for " + strings.TrimPrefix(text, "waiting for ")
	case engine.StageStarted:
		if e.Action.Provisioner() != "" {
			return address + ": Provisioning with '" + e.Action.Provisioner() + "'..."
		}
		return address + ": " + w.doing + "..." + id
	case engine.StageRetrying:
		return address + ": Retrying: " + text
	case engine.StageDone:
		return address + ": " + w.noun + " complete after " + seconds(e.Took) + id
	case engine.StageFailed:
		return address + ": " + w.noun + " errored after " + seconds(e.Took)
	case engine.StagePending:
		return strings.TrimSuffix(address+": "+w.noun+" is pending, its outcome unknown: "+text, ": ")
	case engine.StageSkipped:
		return strings.TrimSuffix(address+": "+w.noun+" skipped: "+text, ": ")
	}
	output := Clean(Shorten(strings.TrimRight(e.Text, "\r\n"), detailLimit))
	if address == "" {
		return output
	}
	if e.Action.Provisioner() != "" {
		address += " (" + e.Action.Provisioner() + ")"
	}
	return address + ": " + strings.ReplaceAll(output, "\n", "\n"+address+": ")
}

func seconds(d time.Duration) string { return d.Round(time.Second).String() }

type callKey struct {
	address string
	action  engine.Action
}

// call is one that works or waits, with its latest event.
type call struct {
	engine.Progress
	since, reminded time.Time
	queue           *list.List
	place           *list.Element
}

// board is the state behind Progress. It has no clock and does no I/O. An event
// costs constant time, and so does a frame, however many calls wait.
type board struct {
	style            Style
	live             bool
	calls            map[callKey]*call
	working, waiting *list.List
	done, failed     int
	lines            []byte
	// commands counts the provisioners that work.
	commands int
}

func newBoard(style Style, live bool) board {
	return board{style: style, live: live, calls: map[callKey]*call{}, working: list.New(), waiting: list.New()}
}

func (b *board) idle() bool { return len(b.calls) == 0 }

// take returns the lines that are due.
func (b *board) take() []byte {
	lines := b.lines
	b.lines = nil
	return lines
}

func (b *board) say(line string) { b.lines = append(append(b.lines, line...), '\n') }

func (b *board) record(e engine.Progress, now time.Time) {
	switch e.Stage {
	case engine.StageWaiting:
		if b.move(e, b.waiting, now) && !b.live {
			b.say(Describe(e))
		}
	case engine.StageStarted:
		if b.move(e, b.working, now) && (!b.live || e.Action.Provisioner() != "") {
			b.say(Describe(e))
		}
	case engine.StageRetrying:
		b.move(e, b.waiting, now)
		b.say(b.style.Yellow(Describe(e)))
	case engine.StageDone:
		b.end(e)
		b.done++
		if e.Action != engine.ActionRefresh {
			b.say(b.style.Bold(Describe(e)))
		}
	case engine.StageFailed, engine.StagePending:
		b.end(e)
		b.failed++
		b.say(b.style.Red(Describe(e)))
	case engine.StageSkipped:
		b.end(e)
		if e.Text != "" {
			b.say(b.style.Faint(Describe(e)))
		}
	default:
		b.say(Describe(e))
	}
}

// move puts a call in a queue, and reports whether it was not there before.
func (b *board) move(e engine.Progress, queue *list.List, now time.Time) bool {
	key := callKey{e.Address, e.Action}
	if c := b.calls[key]; c != nil && c.queue == queue {
		c.Progress = e
		return false
	}
	b.end(e)
	c := &call{Progress: e, since: now, reminded: now, queue: queue}
	c.place = queue.PushBack(c)
	b.calls[key] = c
	if b.isCommand(c) {
		b.commands++
	}
	return true
}

func (b *board) end(e engine.Progress) {
	key := callKey{e.Address, e.Action}
	if c := b.calls[key]; c != nil {
		c.queue.Remove(c.place)
		delete(b.calls, key)
		if b.isCommand(c) {
			b.commands--
		}
	}
}

func (b *board) isCommand(c *call) bool {
	return c.Action.Provisioner() != "" && c.queue == b.working
}

// drawn reports whether the live view is to be shown. A provisioner may be prompting
// on the terminal, and each frame would erase its question.
func (b *board) drawn() bool { return b.live && b.commands == 0 }

// remind says which calls are still working, and sums up those that wait, so
// that a log is never silent for long.
func (b *board) remind(now time.Time) {
	for el := b.working.Front(); el != nil; el = el.Next() {
		if c := el.Value.(*call); now.Sub(c.reminded) >= stillPeriod {
			c.reminded = c.reminded.Add(now.Sub(c.reminded).Truncate(stillPeriod))
			b.say(fmt.Sprintf("%s: Still %s... [%s elapsed]",
				CleanLine(c.Address), strings.ToLower(wording(c.Action).doing), seconds(c.reminded.Sub(c.since))))
		}
	}
	if b.working.Len() > 0 || b.waiting.Len() == 0 {
		return
	}
	if c := b.waiting.Front().Value.(*call); now.Sub(c.reminded) >= stillPeriod {
		c.reminded = now
		b.say(fmt.Sprintf("%s [%s so far, %d waiting in all]", Describe(c.Progress), seconds(now.Sub(c.since)), b.waiting.Len()))
	}
}

// rows draws the live view: the calls that have worked and waited longest, and a count.
func (b *board) rows(now time.Time, width, height int) []string {
	var rows []string
	add := func(queue *list.List, limit int, colour func(string) string) {
		for el := queue.Front(); el != nil && limit > 0 && len(rows) < height-2; el = el.Next() {
			c := el.Value.(*call)
			elapsed := " " + seconds(now.Sub(c.since).Truncate(time.Second))
			rows = append(rows, "  "+colour(fit(Describe(c.Progress), width-3-len(elapsed)))+b.style.Faint(elapsed))
			limit--
		}
	}
	add(b.working, workingRows, b.style.Cyan)
	add(b.waiting, waitingRows, b.style.Faint)
	count := fmt.Sprintf("%d done, %d working, %d waiting", b.done, b.working.Len(), b.waiting.Len())
	if b.failed > 0 {
		count += fmt.Sprintf(", %d failed", b.failed)
	}
	return append(rows, b.style.Bold(fit(count, width-1)))
}

// fit cuts a row so that it cannot wrap, which would spoil erasing it. It takes
// every character that may be wide for two columns.
func fit(row string, columns int) string {
	const firstWide = 0x1100
	used, cut := 0, 0
	for i, r := range row {
		if used <= columns-3 {
			cut = i
		}
		if used++; r >= firstWide {
			used++
		}
		if used > columns {
			return row[:cut] + "..."
		}
	}
	return row
}
