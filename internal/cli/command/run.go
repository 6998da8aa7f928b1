package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// pendingLimit is how many pending creates are named at the end of a run.
const pendingLimit = 200

// View is a language's part in following a run. Any field may be nil. Progress
// is out of the way while Message and Approve run.
type View struct {
	// Message gets what the Program sent with Host.Show.
	Message func([]byte)
	// Approve asks the user; see ui.UI.Confirm.
	Approve func(ctx context.Context) bool
	// Progress replaces the usual display.
	Progress func([]engine.Progress)
	// Listen gets the progress too, however it is shown.
	Listen func([]engine.Progress)
	// Quiet leaves standard output to the caller: no progress is shown, and no
	// warnings unless the run fails.
	Quiet bool
}

// Run starts a run and follows it: it shows progress and the trace's link,
// passes on Ctrl-C, and at the end shows the run's diagnostics and names the
// pending creates. If the run failed, the Ending comes with ErrShown. If it was
// detached, the user has been told how to attach.
func (e *Env) Run(ctx context.Context, client engine.Client, request engine.Request, view View) (engine.Ending, error) {
	if request.Detach && client.Embedded() {
		return engine.Ending{}, Errorf("Cannot detach without a fleet",
			"With no fleet the run takes place inside this process, and would end with it. Set FLOTILLA_NATS_URL, or leave out -detach.")
	}
	observer, closeView := e.observe(view)
	if show := observer.Progress; view.Listen != nil {
		observer.Progress = func(events []engine.Progress) {
			view.Listen(events)
			if show != nil {
				show(events)
			}
		}
	}
	observer.Started = func(run, _, trace string) {
		if !client.Embedded() && !view.Quiet {
			e.UI.Noticef("Run %s on stack %s", run, request.Stack)
		}
		e.showTrace(trace)
	}
	var ending engine.Ending
	err := e.WhileBusy(ctx, func() (err error) {
		interrupts, stop := e.divertInterrupts()
		defer stop()
		observer.Interrupts = interrupts
		ending, err = client.Run(ctx, request, observer)
		return err
	})
	closeView()
	if err != nil || view.Quiet && !ending.Summary.Diags.HasErrors() {
		return ending, err
	}
	if ending.Detached {
		e.sayDetached(ending.Run)
		return ending, nil
	}
	return ending, e.conclude(ending)
}

// Attach is like Run for a run that has been started. Ctrl-C only stops following it.
func (e *Env) Attach(ctx context.Context, client engine.Client, run string, view View) (engine.Ending, error) {
	observer, closeView := e.observe(view)
	observer.Started = func(_, _, trace string) { e.showTrace(trace) }
	ending, err := client.Attach(ctx, run, observer)
	closeView()
	if err != nil && errors.Is(context.Cause(ctx), ErrInterrupted) {
		e.sayDetached(run)
		return ending, ErrShown
	}
	if err != nil {
		return ending, err
	}
	return ending, e.conclude(ending)
}

func (e *Env) observe(view View) (_ engine.Observer, closeView func()) {
	observer := engine.Observer{Message: view.Message, Approve: view.Approve, Progress: view.Progress}
	if view.Progress != nil || view.Quiet {
		return observer, func() {}
	}
	progress := e.UI.Progress()
	observer.Progress = progress.Update
	if view.Message != nil {
		observer.Message = func(message []byte) {
			progress.Hide()
			view.Message(message)
			progress.Show()
		}
	}
	if view.Approve != nil {
		observer.Approve = func(ctx context.Context) bool {
			progress.Hide()
			return view.Approve(ctx)
		}
	}
	return observer, progress.Close
}

// divertInterrupts passes interrupts to a run, saying what each does.
func (e *Env) divertInterrupts() (<-chan struct{}, func()) {
	notices := []string{
		"\nInterrupt received. Starting nothing new, asking the calls in flight to stop, and waiting for their answers.\nInterrupt again to abort them.",
		"\nAborting the calls in flight. A create whose outcome is unknown will be recorded as pending.",
	}
	in, out := make(chan struct{}, len(notices)), make(chan struct{}, len(notices))
	done := make(chan struct{})
	var relay sync.WaitGroup
	relay.Go(func() {
		for _, notice := range notices {
			select {
			case <-in:
				e.UI.Noticef("%s", notice)
				out <- struct{}{}
			case <-done:
				return
			}
		}
	})
	e.run.Store(&in)
	return out, func() {
		e.run.Store(nil)
		close(done)
		relay.Wait()
	}
}

func (e *Env) showTrace(link string) {
	if link != "" {
		e.UI.Noticef("Trace: %s", link)
	}
}

func (e *Env) sayDetached(run string) {
	const text = "\nRun %[1]s goes on without this terminal.\n  Follow it:  flotilla attach %[1]s\n  Stop it:    flotilla cancel %[1]s"
	e.UI.Resultf(text, run)
}

func (e *Env) conclude(ending engine.Ending) error {
	err := e.Check(ending.Summary.Diags)
	if len(ending.Pending) == 0 {
		return err
	}
	var names strings.Builder
	for _, p := range ending.Pending[:min(len(ending.Pending), pendingLimit)] {
		fmt.Fprintf(&names, "  %s\n", strings.TrimSuffix(p.Address+": "+p.Reason, ": "))
	}
	if more := len(ending.Pending) - pendingLimit; more > 0 {
		fmt.Fprintf(&names, "  and %d more, which \"flotilla state pending\" lists\n", more)
	}
	advice := ResolveAdvice
	if slices.ContainsFunc(ending.Pending, func(p engine.Pending) bool { return p.Action.Provisioner() != "" }) {
		advice += "\n\nAn object whose provisioner is pending is in the state already. After -retry the next apply replaces it if it is tainted; \"flotilla untaint\" keeps it."
	}
	e.UI.Warnf(Count(len(ending.Pending), "pending create"),
		"What came of these calls is not known, so their objects may exist. Flotilla will not repeat them, and holds back what depends on them.\n\n%s\n%s",
		names.String(), advice)
	return err
}

// ResolveAdvice tells the user how to end a pending create.
const ResolveAdvice = `Look for each object, then run one of:
  flotilla state resolve ADDRESS -id ID    it exists: adopt it
  flotilla state resolve ADDRESS -retry    it does not: allow another try`

// Count words a number of things: "1 run", "2 runs".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
