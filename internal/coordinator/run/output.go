package run

import (
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
)

const (
	// outputEvery is how far the stored output may lag behind the run.
	outputEvery = 500 * time.Millisecond
	// maxProgress and maxMessages bound what one owner stores of each, in bytes.
	maxProgress = 16 << 20
	maxMessages = 64 << 20
	// maxRefreshes bounds the lines about reading objects, so that what a small change
	// stores does not grow with its stack.
	maxRefreshes = 100
)

// output keeps a run's events with it, for "flotilla logs" and the web page.
type output struct {
	run    *Run
	events *mailbox.Box[messages.Event]
	// closing asks for the last write, and closed confirms it.
	closing, closed chan struct{}

	unwritten          []messages.Event
	parts              int
	progress, messages int
	// refreshes counts their lines, and omitted the ends among them that were left out since the last write.
	refreshes, omitted int
	cut                bool
}

func newOutput(r *Run) *output {
	return &output{run: r, events: mailbox.New[messages.Event](), closing: make(chan struct{}), closed: make(chan struct{})}
}

// keep writes until the output is closed, or the run is given up.
func (o *output) keep() {
	defer close(o.closed)
	for {
		select {
		case <-o.run.ctx.Done():
			return
		case <-o.closing:
			o.write()
			return
		case <-time.After(outputEvery):
			o.write()
		}
	}
}

// close returns when all events are written.
func (o *output) close() {
	close(o.closing)
	<-o.closed
}

// write does not fail the run: its output is less precious than its results.
func (o *output) write() {
	wasCut := o.cut
	for _, e := range o.events.Take() {
		if e.Progress != nil {
			if e.Progress = o.thin(e.Progress); e.Progress == nil {
				continue
			}
		}
		if o.admit(e) {
			o.unwritten = append(o.unwritten, e)
		}
	}
	if o.omitted > 0 {
		o.unwritten = append(o.unwritten, messages.Event{Refreshed: o.omitted})
		o.omitted = 0
	}
	if o.cut && !wasCut {
		notice := engine.Progress{Stage: engine.StageNotice, Text: "The run's output is too long to keep whole; parts are left out from here on."}
		o.unwritten = append(o.unwritten, messages.Event{Progress: []engine.Progress{notice}})
	}
	if len(o.unwritten) == 0 {
		return
	}
	if err := o.run.hold.KeepOutput(o.run.ctx, o.run.info.ID, o.run.epoch, o.parts, o.unwritten); err != nil {
		o.run.log.Debug("the run's output is not stored yet", "error", err)
		return
	}
	o.unwritten = nil
	o.parts++
}

// thin leaves out the uneventful refreshes after the first few.
func (o *output) thin(progress []engine.Progress) (kept []engine.Progress) {
	for _, p := range progress {
		uneventful := p.Action == engine.ActionRefresh && (p.Stage == engine.StageStarted || p.Stage == engine.StageDone)
		if uneventful {
			o.refreshes++
		}
		if !uneventful || o.refreshes <= maxRefreshes {
			kept = append(kept, p)
			continue
		}
		if o.refreshes == maxRefreshes+1 {
			kept = append(kept, engine.Progress{Stage: engine.StageNotice, Text: "Further refreshes are not kept."})
		}
		if p.Stage == engine.StageDone {
			o.omitted++
		}
	}
	return kept
}

func (o *output) admit(e messages.Event) bool {
	if strings.HasPrefix(e.Once, engine.Fleeting) {
		return false
	}
	o.messages += len(e.Message)
	o.progress += sizeOf(e) - len(e.Message)
	// One who must approve a plan is shown it, whatever its size.
	tooLong := e.Message != nil && o.messages > maxMessages && o.run.info.Review == nil || e.Progress != nil && o.progress > maxProgress
	o.cut = o.cut || tooLong
	return !tooLong && !e.Question
}
