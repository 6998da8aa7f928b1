package holders

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

// workingCopy is one engine's stack: a runner's own, or a fleet's. The world's mutex guards it.
type workingCopy struct {
	fleet bool
	// lost says that it went with its runner's disk.
	lost     bool
	stack    holder.Stack
	revision int64
	writers  []*writer
}

type writer struct {
	engine.Writer
	by *command
}

func newWorkingCopy(fleet bool) *workingCopy {
	return &workingCopy{fleet: fleet, stack: holder.NewStack(nil, nil)}
}

func (e *workingCopy) begin(by *command, name string) (*writer, error) {
	if slices.ContainsFunc(e.writers, func(w *writer) bool { return w.Open }) {
		return nil, engine.ErrBusy
	}
	w := &writer{engine.Writer{Run: fmt.Sprintf("%s-%d", by.name, len(e.writers)), Command: name, Open: true}, by}
	e.writers = append(e.writers, w)
	return w, nil
}

func (e *workingCopy) commit(edit engine.Edit) {
	e.stack.Apply(edit)
	e.revision++
}

// client is a command's way to its engine. It implements session.Store.
type client struct{ *command }

func (c client) ask(ctx context.Context, f func(*workingCopy) error) error {
	c.travel(ctx, c.luck("engine"))
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	if c.dead {
		return errors.New("the command is dead")
	}
	return f(c.copy)
}

func (c client) State(ctx context.Context, _ string, _ int64) (s engine.Snapshot, err error) {
	err = c.ask(ctx, func(e *workingCopy) error {
		s = engine.Snapshot{Revision: e.revision, Records: maps.Clone(e.stack.Records), Pending: e.stack.PendingList()}
		return nil
	})
	return s, err
}

func (c client) Revision(ctx context.Context, stack string) (int64, error) {
	s, err := c.State(ctx, stack, 0)
	return s.Revision, err
}

func (c client) Write(ctx context.Context, _, name string, revision int64, edit engine.Edit) (after int64, err error) {
	err = c.ask(ctx, func(e *workingCopy) error {
		w, err := e.begin(c.command, name)
		if err != nil {
			return err
		}
		w.Open = false
		if revision != e.revision {
			w.Command = "failed"
			return engine.ErrMoved
		}
		c.w.logf("%s: %s: %d writes, %d pends, resolves %v", c.name, name, len(edit.Writes), len(edit.Pends), edit.Resolves)
		e.commit(edit)
		after = e.revision
		return nil
	})
	return after, err
}

func (c client) Writers(ctx context.Context, _ string) (list []engine.Writer, err error) {
	err = c.ask(ctx, func(e *workingCopy) error {
		for _, w := range e.writers {
			list = append(list, engine.Writer{Run: w.Run, Command: w.Command, Open: w.Open, Own: w.by == c.command})
		}
		return nil
	})
	return list, err
}
