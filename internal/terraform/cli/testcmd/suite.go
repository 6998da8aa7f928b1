// Package testcmd runs a module's tests. Each run block is a plan and perhaps its apply,
// on a stack that exists only for its file, in a store that exists only for the command.
//
// It keeps these invariants:
//   - A real object is in a stack until it is destroyed, or is in a file that the user was told of.
//   - The store is deleted only when all its stacks are retired. The next command sees to one that is left.
//   - What a mock made up never goes to a real provider for a change.
package testcmd

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
)

// Options is a folder's tests, and how to run them.
type Options struct {
	Main   config.Collected
	Suite  *config.Suite
	Inputs config.Inputs
	// Base has what all runs share: the providers, the workspace and the folders.
	Base   job.Input
	Policy []byte
	// Site is where the providers run whose functions an assertion calls.
	Site engine.Site
	// Cipher is that of the folder's state, and so of a state that a test leaves.
	Cipher *encryption.Cipher

	Filters []string
	Verbose bool
	Render  render.Options
}

// status is the verdict on a run or a file. The graver one is the greater.
type status uint8

const (
	skipped status = iota
	passed
	failed
	errored
)

// runner is one command.
type runner struct {
	Options
	env    *command.Env
	client engine.Client
	view   view

	// stopped is set by the first interrupt, and aborted by the second, which goes to the run through halts.
	stopped, aborted atomic.Bool
	halts            chan struct{}
	// stacks counts those that have been named, and retired holds those that are done with.
	stacks  int
	retired map[string]bool
	// littered says that objects that exist outside their state are left.
	littered bool
}

// Run runs the tests. The error is command.ErrShown unless they all pass and leave nothing.
func Run(ctx context.Context, env *command.Env, o Options) error {
	r := &runner{Options: o, env: env, view: view{ui: env.UI, stream: jsonstream.Of(env.UI), render: o.Render}, halts: make(chan struct{}, 2)}
	files := r.chosen()
	r.view.abstract(files)
	var total tally
	err := r.withStore(ctx, func() {
		defer r.watchInterrupts()()
		for _, file := range files {
			if !r.aborted.Load() {
				total.add(r.runFile(ctx, file))
			}
		}
	})
	if err != nil {
		return err
	}
	if r.aborted.Load() {
		return command.ErrShown
	}
	r.view.conclusion(total)
	if total.status() != passed || r.littered || r.stopped.Load() {
		return command.ErrShown
	}
	return nil
}

// chosen gives the files that the filters leave.
func (r *runner) chosen() []*config.TestFile {
	if len(r.Filters) == 0 {
		return r.Suite.Files
	}
	wanted := map[string]bool{}
	for _, filter := range r.Filters {
		name := path.Clean(filepath.ToSlash(filter))
		wanted[name] = true
		if !slices.ContainsFunc(r.Suite.Files, func(f *config.TestFile) bool { return f.Name == name }) {
			r.env.UI.Diagnostics(diag.Warningf("Unknown test file", "There is no test file %s. A filter is a path from the configuration's folder.", filter))
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Suite.Files), func(f *config.TestFile) bool { return !wanted[f.Name] })
}

// watchInterrupts lets a run block end after the first, since a call that is cut off may leave its outcome unknown.
func (r *runner) watchInterrupts() (stop func()) {
	interrupts, release := r.env.TakeInterrupts()
	done := make(chan struct{})
	next := func() bool {
		select {
		case <-interrupts:
			return true
		case <-done:
			return false
		}
	}
	go func() {
		if !next() {
			return
		}
		r.stopped.Store(true)
		r.env.UI.Noticef("\nInterrupt received. The run block under way ends, and then what the tests have made is destroyed.\n" +
			"Interrupt again to stop at once, and to have their state saved instead.")
		if !next() {
			return
		}
		r.aborted.Store(true)
		r.env.UI.Noticef("\nAborting the calls in flight. Nothing more is destroyed.")
		// To a run, the first means to start nothing, and the second to give up.
		r.halts <- struct{}{}
		r.halts <- struct{}{}
	}()
	return func() {
		release()
		close(done)
	}
}

// tally counts runs by their status.
type tally [errored + 1]int

func (t *tally) add(results []*result) {
	for _, r := range results {
		t[r.status]++
	}
}

func (t tally) status() status {
	switch {
	case t[errored] > 0:
		return errored
	case t[failed] > 0:
		return failed
	}
	return passed
}
