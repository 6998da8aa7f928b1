package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// estateView shows a run on many stacks: a line as each is done, and their plans together.
type estateView struct {
	*view
	operation job.Operation
	// saved says that the plans were shown when they were made.
	saved bool
	// stacks holds the latest news of each, by its folder.
	stacks map[string]*standing
	// total is how many there are, or 0 if that is not known, and reviews how often plans were shown.
	total, reviews int
	// warned holds the diagnostics that have been shown.
	warned sync.Map
}

// standing is a report, with what its plan comes to.
type standing struct {
	*job.Report
	changes bool
	counts  plan.Counts
	unread  int
}

func newEstateView(env *command.Env, o *options) *estateView {
	return &estateView{view: newView(env, o), stacks: map[string]*standing{}}
}

// diagnostics shows those of one stack. It is safe for concurrent use.
func (v *estateView) diagnostics(folder string, list diag.List) {
	list = slices.Clone(list)
	if v.options.omit != nil {
		list = slices.DeleteFunc(list, v.options.omit)
	}
	if v.options.omit != nil {
		list = slices.DeleteFunc(list, v.options.omit)
	}
	for i, d := range list {
		if d.File != "" {
			list[i].File = fileIn(folder, d.File)
		}
	}
	if v.stream != nil {
		v.stream.Of(folder).Diagnostics(list)
	}
	if v.options.json {
		return
	}
	// The warnings of a module that 200 stacks use are shown once.
	list = slices.DeleteFunc(list, func(d diag.Diagnostic) bool {
		d.Address = ""
		_, shown := v.warned.LoadOrStore(d, true)
		return shown && d.Warning && d.File != "" && !v.options.folding.AllWarnings
	})
	for i, d := range list {
		list[i].Address = engine.Qualified(folder, d.Address)
	}
	if len(list) > 0 {
		v.env.UI.ShowDiagnostics(list)
	}
}

// stackSink takes what a command on one stack would show.
type stackSink struct {
	view   *estateView
	folder string
}

func (v *estateView) sink(folder string) terminal.Sink { return stackSink{v, folder} }

func (s stackSink) Diagnostics(list diag.List) { s.view.diagnostics(s.folder, list) }

func (s stackSink) Notice(text string) { s.view.env.UI.Noticef("%s", engine.Qualified(s.folder, text)) }

// observe returns the view of a run.
func (v *estateView) observe(total int, operation job.Operation, mode plan.Mode) command.View {
	v.total = total
	v.operation = operation
	v.mode = mode
	observer := v.view.observe()
	observer.Message = v.message
	return observer
}

func (v *estateView) message(data []byte) {
	news, err := job.DecodeNews(data)
	switch {
	case err != nil:
	case news.Report != nil:
		err = v.take(news.Report)
	case news.Review && !v.options.json && !v.saved && v.operation != job.Validate:
		err = v.review()
	}
	v.err = errors.Join(v.err, err)
}

func (v *estateView) take(report *job.Report) (err error) {
	s := &standing{Report: report, counts: report.Done}
	v.stacks[report.Folder] = s
	var p *plan.Plan
	if report.Plan != nil {
		if p, err = plan.Decode(report.Plan); err != nil {
			return err
		}
		s.changes = p.HasChanges()
		s.counts = p.Counts()
		s.unread = len(p.Unread)
		if !v.keep && (!s.changes || v.options.json) {
			report.Plan = nil
		}
	}
	quiet := v.options.json || v.options.concise || v.operation == job.Validate || v.saved && s.Status == job.Planned
	idle := s.Status == job.Applied && s.Done == plan.Counts{}
	if !quiet && !idle {
		v.env.UI.Printf("%s %s%s\n", engine.Qualified(s.Folder, ""), s.describe(), v.tally(s.Status))
	}
	v.diagnostics(s.Folder, s.Diags)
	if v.stream != nil {
		return v.write(s, p)
	}
	return nil
}

func (s *standing) describe() string {
	n := s.counts
	switch {
	case s.Status == job.Planned && !s.changes:
		return "No changes."
	case s.Status == job.Planned:
		return "Planned: " + toDo(n) + "."
	case s.Status == job.Applied:
		return fmt.Sprintf("Applied: %d added, %d changed, %d destroyed.", n.Add, n.Change, n.Destroy)
	case s.Status == job.Waiting:
		return "Waiting: " + s.Because + "."
	case s.Status == job.Held:
		return "Held back: " + s.Because + "."
	}
	return "Failed."
}

func toDo(n plan.Counts) string {
	text := fmt.Sprintf("%d to add, %d to change, %d to destroy", n.Add, n.Change, n.Destroy)
	if n.Import > 0 {
		text = fmt.Sprintf("%d to import, %s", n.Import, text)
	}
	if n.Forget > 0 {
		text = fmt.Sprintf("%s, %d to forget", text, n.Forget)
	}
	return text
}

// tally says how far the run is, when a stack has come to a status.
func (v *estateView) tally(status job.Status) string {
	switch {
	case v.total == 0:
		return ""
	case status == job.Applied:
		return fmt.Sprintf(" (%d of %d)", len(v.having(job.Applied)), v.total)
	case v.reviews == 0:
		return fmt.Sprintf(" (%d of %d)", len(v.stacks), v.total)
	}
	return ""
}

// write gives the JSON that a command on the stack alone would, and then its status.
func (v *estateView) write(s *standing, p *plan.Plan) error {
	stream := v.stream.Of(s.Folder)
	switch {
	case p != nil && v.saved:
		stream.Changes(p)
	case p != nil:
		stream.Plan(p)
	case s.Status == job.Applied:
		state, err := tfstate.FromRecords(s.Outputs)
		if err != nil {
			return err
		}
		own := view{env: v.env, stream: stream, options: &options{json: true}}
		own.applied(v.verb(), s.Done)
		stream.Outputs(state.Outputs)
	}
	if v.operation == job.Validate && s.Status == job.Planned {
		stream.Status("valid", "", nil, engine.Qualified(s.Folder, "Valid."))
	} else {
		stream.Status(string(s.Status), s.Because, s.Needs, engine.Qualified(s.Folder, s.describe()))
	}
	return nil
}

func (v *estateView) verb() string {
	if v.mode == plan.Destroy {
		return destroyName
	}
	return applyName
}

// having lists the stacks that have one of some statuses, in the order of their folders.
func (v *estateView) having(statuses ...job.Status) (list []*standing) {
	for _, folder := range slices.Sorted(maps.Keys(v.stacks)) {
		if s := v.stacks[folder]; slices.Contains(statuses, s.Status) {
			list = append(list, s)
		}
	}
	return list
}

func (v *estateView) status(folder string) job.Status {
	if s := v.stacks[folder]; s != nil {
		return s.Status
	}
	return ""
}

func (v *estateView) hasChanges() bool {
	return slices.ContainsFunc(v.having(job.Planned, job.Waiting), func(s *standing) bool { return s.changes || s.Status == job.Waiting })
}

// review shows the plans together, and sums them up.
func (v *estateView) review() error {
	v.reviews++
	plans := render.Estate{Options: renderOptions(v.env, v.options)}
	var rows [][]string
	var sum plan.Counts
	unchanged := 0
	for _, s := range v.having(job.Planned) {
		plans.AddUnread(s.Folder, s.unread)
		if !s.changes {
			unchanged++
			continue
		}
		p, err := plan.Decode(s.Plan)
		if err == nil {
			err = plans.Add(s.Folder, p)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Folder, err)
		}
		sum = sum.Plus(s.counts)
		rows = append(rows, []string{s.Folder, strconv.Itoa(s.counts.Add), strconv.Itoa(s.counts.Change), strconv.Itoa(s.counts.Destroy)})
	}
	if err := plans.Write(v.env.UI.Out()); err != nil {
		return err
	}
	ui := v.env.UI
	if len(rows) > 0 {
		ui.Printf("\n")
		ui.Table([]string{"STACK", "ADD", "CHANGE", "DESTROY"}, rows)
	}
	left := v.leftOut()
	if len(rows) == 0 && left == "" {
		ui.Printf("\n"+success(v.env, "No changes.")+" There is nothing to do in %s.\n", command.Count(unchanged, "stack"))
		return nil
	}
	ui.Printf("\n"+ui.Style().Bold("Plan:")+" %s, in %s; %d unchanged%s.\n", toDo(sum), command.Count(len(rows), "stack"), unchanged, left)
	return nil
}

// leftOut lists the stacks that have no plan or apply, and gives their numbers as the end of a sentence.
func (v *estateView) leftOut() string {
	var numbers strings.Builder
	for _, kind := range []struct {
		status job.Status
		word   string
	}{{job.Waiting, "waiting"}, {job.Held, "held back"}, {job.Failed, "failed"}} {
		list := v.having(kind.status)
		if len(list) == 0 {
			continue
		}
		fmt.Fprintf(&numbers, ", %d %s", len(list), kind.word)
		if v.options.json {
			continue
		}
		v.env.UI.Printf("\n")
		for _, s := range list {
			v.env.UI.Printf(v.env.UI.Style().Yellow("%s")+"\n", terminal.Wrap(engine.Qualified(s.Folder, s.describe()), v.env.UI.Width()-1))
		}
	}
	return numbers.String()
}

// applied sums up an apply that has ended with an error or without, and gives the command's.
func (v *estateView) applied(operation string, err error) error {
	var sum plan.Counts
	for _, s := range v.having(job.Applied, job.Failed) {
		sum = sum.Plus(s.Done)
	}
	applied, waiting := len(v.having(job.Applied)), len(v.having(job.Waiting))
	if err == nil && waiting == 0 {
		v.view.applied(operation, sum)
		return nil
	}
	if applied > 0 || sum != (plan.Counts{}) || err == nil {
		v.env.UI.Resultf("\nNot complete: %d added, %d changed, %d destroyed; %s applied%s.", sum.Add, sum.Change, sum.Destroy, command.Count(applied, "stack"), v.leftOut())
	}
	if err != nil {
		return err
	}
	return command.Errorf("Some stacks are still waiting", "The saved plan does not say what to do in %s. Make another, now that those before them are applied.", command.Count(waiting, "stack"))
}
