package web

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

const (
	// keptTails is how many runs' events stay in memory.
	keptTails = 8
	// shownDiags bounds the errors, and the warnings, that come with every look at a run.
	shownDiags = 200
)

type wordedPlan = func() (*content.Plan, error)

// tails holds those of the runs that were last looked at, the latest last.
type tails struct {
	mu   sync.Mutex
	kept []*tail
}

func (all *tails) of(run journal.Run, languages content.Languages) *tail {
	all.mu.Lock()
	defer all.mu.Unlock()
	var t *tail
	if i := slices.IndexFunc(all.kept, func(t *tail) bool { return t.id == run.ID }); i >= 0 {
		t = all.kept[i]
		all.kept = slices.Delete(all.kept, i, i+1)
	} else {
		t = &tail{id: run.ID, read: languages.Reader(run.Language), seen: map[string]bool{}, reviewed: map[int]int{}}
		t.run.Stacks = map[string]*content.Standing{}
	}
	all.kept = append(slices.Delete(all.kept, 0, max(len(all.kept)+1-keptTails, 0)), t)
	return t
}

// tail is what has been read of one run's log. Each event is fetched once.
type tail struct {
	id string
	// read is nil for a run that has no language.
	read content.Reader

	mu     sync.Mutex
	after  string
	ending *engine.Ending
	// seen holds the Once of each message.
	seen map[string]bool
	run  content.Run
	// reviewed gives, by round, how many plans had been shown when its review began.
	reviewed map[int]int
	lines    []logLine
	calls    callCounts
}

// logLine is one event in the life of a call, or a notice.
type logLine struct {
	Stage   string        `json:"stage"`
	Address string        `json:"address,omitempty"`
	Action  engine.Action `json:"action,omitempty"`
	Text    string        `json:"text,omitempty"`
	// Took is in milliseconds.
	Took int64 `json:"took,omitempty"`
}

// callCounts counts the calls that have ended: reads, and changes by how they went.
type callCounts struct {
	Read    int `json:"read"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	Pending int `json:"pending"`
}

// stages leaves out waiting, which comes again whenever a queue moves. A run's waits say it better.
var stages = map[engine.Stage]string{
	engine.StageStarted: "started", engine.StageOutput: "output", engine.StageRetrying: "retrying", engine.StageDone: "done",
	engine.StageFailed: "failed", engine.StagePending: "pending", engine.StageSkipped: "skipped", engine.StageNotice: "notice",
}

func (t *tail) catchUp(ctx context.Context, c *client.Client) error {
	for t.ending == nil {
		page, err := c.Log(ctx, t.id, t.after)
		if err != nil {
			return err
		}
		t.after = page.After
		t.ending = page.Ending
		for _, e := range page.Events {
			t.take(e)
		}
		if len(page.Events) == 0 {
			break
		}
	}
	return nil
}

func (t *tail) take(e messages.Event) {
	t.calls.Read += e.Refreshed
	for _, p := range e.Progress {
		t.note(p)
	}
	if e.InReview {
		t.reviewed[e.Round] = len(t.run.Plans)
	}
	if e.Message == nil || t.read == nil || t.seen[e.Once] {
		return
	}
	t.seen[e.Once] = e.Once != ""
	if err := t.read(&t.run, e.Message); err != nil {
		// It may have been a plan, or a part of one, and then no other must pass for the whole.
		t.run.Diags = append(t.run.Diags, diag.Errorf("A message of the run cannot be read", "%v", err)...)
		t.run.Plans = append(t.run.Plans, func() (*content.Plan, error) { return nil, err })
		t.read = nil
	}
}

func (t *tail) note(p engine.Progress) {
	reads := slices.Contains([]engine.Action{engine.ActionRefresh, engine.ActionRead, engine.ActionOpen, engine.ActionClose}, p.Action)
	switch {
	case p.Stage == engine.StageFailed:
		t.calls.Failed++
	case p.Stage == engine.StagePending:
		t.calls.Pending++
	case p.Stage == engine.StageDone && reads:
		t.calls.Read++
	case p.Stage == engine.StageDone:
		t.calls.Done++
	}
	if p.Stage == engine.StageStarted || p.Stage == engine.StageDone {
		// It is the object's id, which providers often make out of arguments that are sensitive.
		p.Text = ""
	}
	if stage := stages[p.Stage]; stage != "" && (!reads || p.Stage != engine.StageStarted) {
		t.lines = append(t.lines, logLine{Stage: stage, Address: engine.Qualified(p.Folder, p.Address), Action: p.Action, Text: p.Text, Took: p.Took.Milliseconds()})
	}
}

// story is what a run's log comes to.
type story struct {
	// Plans and Lines count those that can be asked for.
	Plans int        `json:"plans"`
	Lines int        `json:"lines"`
	Calls callCounts `json:"calls"`
	// Stacks are those of an estate.
	Stacks []standingRow `json:"stacks"`
	// Diags has the errors first. MoreDiags counts those that are left out.
	Diags     []diagRow `json:"diags"`
	MoreDiags int       `json:"more_diags"`
}

type standingRow struct {
	Folder string `json:"folder"`
	Name   string `json:"name"`
	content.Standing
}

type diagRow struct {
	Warning bool   `json:"warning,omitempty"`
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	Address string `json:"address,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
}

func (t *tail) story(run journal.Run) story {
	s := story{Plans: len(t.run.Plans), Lines: len(t.lines), Calls: t.calls, Stacks: []standingRow{}, Diags: []diagRow{}}
	for _, folder := range slices.Sorted(maps.Keys(run.Stacks)) {
		row := standingRow{Folder: folder, Name: run.Stacks[folder]}
		if standing := t.run.Stacks[folder]; standing != nil {
			row.Standing = *standing
		}
		s.Stacks = append(s.Stacks, row)
	}
	all := t.run.Diags
	if t.ending != nil {
		all = slices.Concat(t.ending.Summary.Diags, all)
	}
	seen := map[diag.Diagnostic]bool{}
	for _, warnings := range []bool{false, true} {
		room := shownDiags
		for _, d := range all {
			if d.Warning != warnings || seen[d] {
				continue
			}
			seen[d] = true
			if room == 0 {
				s.MoreDiags++
				continue
			}
			room--
			s.Diags = append(s.Diags, diagRow{Warning: d.Warning, Summary: d.Summary, Detail: d.Detail, Address: d.Address, File: d.File, Line: d.Start.Line})
		}
	}
	return s
}
