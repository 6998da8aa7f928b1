package terminal

import (
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

const (
	framePeriod = 100 * time.Millisecond
	// stillPeriod is how often a pipe is told that a call is still working.
	stillPeriod = 10 * time.Second
)

// Progress shows the calls of one run: in a pipe as plain lines, on a terminal
// as the finished ones above a live view of those that work and wait.
type Progress struct {
	ui   *UI
	stop chan struct{}

	mu    sync.Mutex
	board board
	// hidden keeps the live view away from a plan or a prompt, until the next event.
	hidden bool
}

// Progress starts showing progress. The caller must Close it.
func (u *UI) Progress() *Progress {
	p := &Progress{ui: u, stop: make(chan struct{}), board: newBoard(u.Style(), bool(u.Style())), hidden: true}
	period := time.Second
	if p.board.live {
		period = framePeriod
	}
	go func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				p.tick(now)
			case <-p.stop:
				return
			}
		}
	}()
	return p
}

// Update takes in events. On a terminal they are drawn with the next frame.
func (p *Progress) Update(events []engine.Progress) {
	if p.ui.copied != nil {
		p.ui.copied.Progress(events)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, e := range events {
		if e.Folder != "" {
			// An estate may have 100,000 reads that go well.
			if reads := e.Action == engine.ActionRefresh || e.Action == engine.ActionRead; reads && e.Stage != engine.StageFailed {
				continue
			}
			e.Address = engine.Qualified(e.Folder, e.Address)
		}
		p.board.record(e, now)
		// A notice can come while the user is being asked something.
		p.hidden = p.hidden && e.Stage == engine.StageNotice
	}
	if !p.board.drawn() || p.hidden {
		p.ui.paint(p.board.take(), nil)
	}
}

// Hide writes what is due and takes the live view away until the next event, so
// that the caller can write or ask.
func (p *Progress) Hide() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hidden = true
	p.ui.paint(p.board.take(), nil)
}

// Show brings the live view back after Hide, if any call works or waits.
func (p *Progress) Show() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hidden = p.board.idle()
}

// Close ends the display.
func (p *Progress) Close() {
	close(p.stop)
	p.Hide()
}

func (p *Progress) tick(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.hidden:
	case p.board.drawn():
		width, height := p.ui.out.size()
		p.ui.paint(p.board.take(), p.board.rows(now, width, height))
	default:
		p.board.remind(now)
		p.ui.paint(p.board.take(), nil)
	}
}
