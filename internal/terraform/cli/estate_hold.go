package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/stacks"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
)

// held is a member's hold on its state.
type held struct {
	// name is the stack's in the engine.
	name string
	// stack is set from when the state is locked until release has been called.
	stack   *stack
	release func() error
	// mirror is the backend's, in a run that may change the stack.
	mirror *engine.Mirror
	// rest ends the periodic writes of the state, and may be called again.
	rest func()
}

// withStacks connects, and calls work while all members' states are locked and in the engine.
func (e *estate) withStacks(ctx context.Context, patience time.Duration, work func(engine.Client) error) error {
	e.Patience = patience
	e.shareKeys()
	if err := e.borrow(ctx); err != nil {
		return err
	}
	return e.WithClient(ctx, func(client engine.Client) error {
		err := e.lock(ctx, client, patience)
		if err == nil {
			err = work(client)
		}
		closeErr := e.each(func(m *member) error {
			if m.stack == nil {
				return nil
			}
			return m.release()
		})
		if _, isExit := errors.AsType[command.Exit](err); closeErr != nil && (err == nil || isExit) {
			return closeErr
		}
		return err
	})
}

// borrow readies the stacks that live in files for the embedded fleet of the estate's folder.
func (e *estate) borrow(ctx context.Context) error {
	if e.Fleet() {
		return nil
	}
	store, err := e.FindStore(e.Dir)
	if err != nil {
		return err
	}
	e.UseStore(store)
	// Yielding opens a store, and several files may share one.
	var yielding sync.Mutex
	return e.each(func(m *member) error {
		f := m.folder
		if f.cipher() != nil {
			return errEncryptedInEstate
		}
		if f.declared.Remote() {
			return nil
		}
		location, err := f.stored()
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(e.Dir, location.Path) // Borrowed fails if there is no such path
		m.name = backend.ShortAddress("./" + filepath.ToSlash(name))
		borrowed, err := location.Borrowed(e.Dir, store, m.name)
		if err == nil && location.MustYield(borrowed) {
			yielding.Lock()
			defer yielding.Unlock()
			err = f.withStack(ctx, e.command, using, func(s *stack) error { return s.home.(*localstate.Session).Yield(ctx) })
		}
		f.borrowed = &borrowed
		return err
	})
}

// lock takes the locks of the states. A command that may wait takes them one by one, in an order
// that all commands agree on, so no two wait for each other. One that may not takes the first
// alone, so that of two commands on one estate only one fails.
func (e *estate) lock(ctx context.Context, client engine.Client, patience time.Duration) error {
	keys := map[*member]string{}
	for _, m := range e.members {
		keys[m] = m.name
		if m.folder.borrowed != nil {
			keys[m] = statedir.Resolve(m.folder.borrowed.Path)
		}
	}
	queue := slices.SortedFunc(slices.Values(e.members), func(a, b *member) int { return strings.Compare(keys[a], keys[b]) })
	deadline := time.Now().Add(patience)
	for first := true; len(queue) > 0 && (first || patience > 0); first = false {
		m := queue[0]
		queue = queue[1:]
		m.folder.lockTimeout = max(time.Until(deadline), 0)
		if err := m.hold(ctx, client, e.command); err != nil {
			m.note(err)
			return e.showProblems()
		}
	}
	stacks.Each(queue, func(m *member) { m.note(m.hold(ctx, client, e.command)) })
	return e.showProblems()
}

// hold does all that a command on this stack alone would do before its run, and leaves the rest to release.
func (m *member) hold(ctx context.Context, client engine.Client, name string) error {
	m.env.Connector = sharedConnector{m.env.Connector, client}
	opened, released, closed := make(chan *stack), make(chan struct{}), make(chan error)
	go func() {
		closed <- m.folder.withStack(ctx, name, using, func(s *stack) error {
			opened <- s
			<-released
			return nil
		})
	}()
	m.release = func() error {
		close(released)
		return <-closed
	}
	select {
	case m.stack = <-opened:
		m.name = m.stack.name
		return nil
	case err := <-closed:
		return err
	}
}

// sharedConnector gives each member the estate's connection, which it does not close.
type sharedConnector struct {
	command.Connector
	client engine.Client
}

func (c sharedConnector) Open(context.Context, *command.Env) (engine.Client, error) {
	return sharedClient{c.client}, nil
}

type sharedClient struct{ engine.Client }

func (sharedClient) Close() error { return nil }

// follow keeps the member's state from falling far behind a run that may change it, until rest is called.
func (m *member) follow(ctx context.Context) error {
	request := engine.Request{Changes: true}
	if err := m.stack.home.Prepare(ctx, &request); err != nil {
		return err
	}
	m.mirror = request.Mirror
	ended := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { m.stack.home.During(ctx, localstate.FlushPeriod, func() { <-ended }) })
	m.rest = sync.OnceFunc(func() {
		close(ended)
		writer.Wait()
	})
	return nil
}

// mirror passes a run's groups on to the members' homes. It is nil if none has one.
func (e *estate) mirror() *engine.Mirror {
	homed := slices.DeleteFunc(slices.Clone(e.members), func(m *member) bool { return m.rest == nil })
	if len(homed) == 0 {
		return nil
	}
	mirror := &engine.Mirror{Keep: func(ctx context.Context, g engine.Group) error {
		concerned := slices.DeleteFunc(slices.Clone(homed), func(m *member) bool {
			_, edited := g.Edits[m.Folder]
			return !edited && !g.Resumed
		})
		var mu sync.Mutex
		var failures error
		stacks.Each(concerned, func(m *member) {
			if err := m.keep(ctx, engine.Group{Run: g.Run, Edit: g.Edits[m.Folder], Resumed: g.Resumed}); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures = errors.Join(failures, fmt.Errorf("in %s: %w", m.Folder, err))
			}
		})
		return failures
	}}
	for _, m := range homed {
		if m.mirror != nil && m.mirror.Lease > 0 && (mirror.Lease == 0 || m.mirror.Lease < mirror.Lease) {
			mirror.Lease = m.mirror.Lease
		}
	}
	return mirror
}

func (m *member) keep(ctx context.Context, g engine.Group) error {
	if m.mirror != nil {
		if err := m.mirror.Keep(ctx, g); err != nil {
			return err
		}
	}
	if !g.Edit.Publish {
		return nil
	}
	m.rest()
	return m.stack.home.Ensure(ctx)
}
