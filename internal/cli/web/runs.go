package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/report"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// runRow is a run as lists show it.
type runRow struct {
	ID string `json:"id"`
	// Stack is only a title if the run is an Estate's.
	Stack   string            `json:"stack"`
	Estate  bool              `json:"estate,omitempty"`
	Command string            `json:"command"`
	Status  journal.RunStatus `json:"status"`
	User    string            `json:"user,omitempty"`
	Host    string            `json:"host,omitempty"`
	Started time.Time         `json:"started"`
	Ended   time.Time         `json:"ended,omitzero"`
	Working int               `json:"working,omitempty"`
	Waits   []waitRow         `json:"waits,omitempty"`
}

type waitRow struct {
	For     messages.Awaited `json:"for"`
	Name    string           `json:"name"`
	Text    string           `json:"text"`
	Calls   int              `json:"calls"`
	Holders []party          `json:"holders"`
}

func rowOf(run journal.Run, activity messages.Activity) runRow {
	row := runRow{
		ID: run.ID, Stack: run.Stack, Estate: len(run.Stacks) > 0, Command: run.Command, Status: run.Status,
		User: run.User, Host: run.Host, Started: run.Started, Ended: run.Ended, Working: activity.Working,
	}
	for _, w := range activity.Waits {
		row.Waits = append(row.Waits, waitRow{For: w.For, Name: w.Name, Text: report.Awaited(run, w), Calls: w.Calls, Holders: parties(w.Holders)})
	}
	return row
}

// listRuns lists the wanted runs, the latest first.
func listRuns(ctx context.Context, c *client.Client, wanted func(journal.Run) bool) ([]runRow, error) {
	runs, err := c.Runs(ctx)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run journal.Run) bool { return !wanted(run) })
	activities, err := c.Activities(ctx, runs)
	rows := []runRow{}
	for _, run := range slices.Backward(runs) {
		rows = append(rows, rowOf(run, activities[run.ID]))
	}
	return rows, err
}

func (s *Server) runs(ctx context.Context, c *client.Client, _ *http.Request) (any, error) {
	return listRuns(ctx, c, func(journal.Run) bool { return true })
}

// runView is all of a run but its plans, its log and its trace, which are large.
type runView struct {
	runRow
	story
	Stopping bool `json:"stopping"`
	// Review is set while the run waits for a second person, once its plan is among the Plans.
	Review *reviewView `json:"review"`
}

type reviewView struct {
	Round int `json:"round"`
	// Plan is the number of that round's among the run's, from 1. It is 0 if the run has shown none.
	Plan       int       `json:"plan"`
	Teams      []string  `json:"teams"`
	Expires    time.Time `json:"expires"`
	ApprovedBy []string  `json:"approved_by"`
	// Own says that the user submitted the run, and so cannot decide on it.
	Own bool `json:"own"`
}

// follow describes a run, and brings its tail up to date. The fleet checks the user's rights every time.
func (s *Server) follow(ctx context.Context, c *client.Client, r *http.Request, read func(journal.Run, *tail)) error {
	run, err := c.Describe(ctx, r.PathValue("run"))
	if err != nil {
		return err
	}
	t := s.tails.of(run, s.cfg.Languages)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.catchUp(ctx, c); err != nil {
		return err
	}
	read(run, t)
	return nil
}

func (s *Server) run(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	var view runView
	var run journal.Run
	err := s.follow(ctx, c, r, func(described journal.Run, t *tail) {
		run = described
		view.story = t.story(run)
		if !run.InReview() {
			return
		}
		if plan, shown := t.reviewed[run.Review.Round]; shown {
			view.Review = &reviewView{
				Round: run.Review.Round, Plan: plan, Teams: run.Review.Teams, Expires: run.Review.Expires,
				ApprovedBy: orEmpty(run.Review.ApprovedBy), Own: run.Client.User == c.User(),
			}
		}
	})
	if err != nil {
		return nil, err
	}
	activities, err := c.Activities(ctx, []journal.Run{run})
	view.runRow = rowOf(run, activities[run.ID])
	view.Stopping = run.Halt != engine.Going && run.Ended.IsZero()
	return view, err
}

func number(r *http.Request, name string) (int, error) {
	n, err := strconv.Atoi(r.FormValue(name))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s must be a whole number, and is %q", name, r.FormValue(name))
	}
	return n, nil
}

func (s *Server) plan(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	n, err := number(r, "number")
	if err != nil {
		return nil, err
	}
	var plans []wordedPlan
	if err := s.follow(ctx, c, r, func(_ journal.Run, t *tail) { plans = t.run.Plans }); err != nil {
		return nil, err
	}
	if n < 1 || n > len(plans) {
		return nil, fmt.Errorf("the run has no plan %d", n)
	}
	plan, err := plans[n-1]()
	if err != nil {
		return nil, err
	}
	shown := *plan
	shown.Groups = orEmpty(plan.Groups)
	return shown, nil
}

func (s *Server) log(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	from, err := number(r, "from")
	if err != nil {
		return nil, err
	}
	var lines []logLine
	err = s.follow(ctx, c, r, func(_ journal.Run, t *tail) { lines = t.lines[min(from, len(t.lines)):] })
	return orEmpty(lines), err
}

type traceView struct {
	report.Page
	// Link leads to the run in the user's own viewer of traces, if there is one.
	Link string `json:"link"`
}

func (s *Server) trace(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	run, err := c.Describe(ctx, r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	entries, err := c.Journal(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	return traceView{report.New(run, entries, time.Now()).Page(), telemetry.Link(run.Trace, s.cfg.Getenv)}, nil
}

// approve answers with the rules that still lack an approver. The page names the round that it has shown.
func (s *Server) approve(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	round, err := number(r, "round")
	if err != nil {
		return nil, err
	}
	lacking, err := c.Approve(ctx, r.PathValue("run"), round)
	return orEmpty(lacking), err
}

func (s *Server) reject(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	round, err := number(r, "round")
	if err != nil {
		return nil, err
	}
	return nil, c.Reject(ctx, r.PathValue("run"), round)
}

func (s *Server) cancel(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	return nil, c.Cancel(ctx, r.PathValue("run"), false)
}
