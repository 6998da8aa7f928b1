package command

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
)

const busyRetry = 500 * time.Millisecond

// ErrInterrupted is the cause of a context that the user's Ctrl-C ended.
var ErrInterrupted = errors.New("interrupted")

// Env is a command's surroundings.
type Env struct {
	// Dir is the absolute path of the configuration's folder, after -chdir.
	Dir string
	// StartDir is the folder that the user was in.
	StartDir string
	// UserDir, if set, is a folder below Dir from which the user's relative paths start.
	UserDir string
	// Program is the name under which the binary was started, without folder or ".exe".
	Program string
	UI      *terminal.UI
	// Environ is the environment, as KEY=VALUE.
	Environ []string
	// Version is Flotilla's own.
	Version string
	// Interrupts carries the user's Ctrl-C. Only this package reads it.
	Interrupts <-chan struct{}
	Connector  Connector
	// Executors are for this command's own worker, beside those that every command has.
	Executors engine.Executors
	// Log is what the user wants logged.
	Log engine.UserLog
	// StackFlag is the value of -stack.
	StackFlag string
	// Patience is how long to wait for a folder or a stack that is in use.
	Patience time.Duration

	// OutputsSuffice says that the command reads nothing of a stack but its outputs.
	OutputsSuffice bool
	// Locate, if set, calls UseStore for a command that belongs to no language.
	Locate func(*Env)

	// run receives the interrupts while a run is followed.
	run atomic.Pointer[chan struct{}]
	// store is what UseStore was given.
	store *statedir.Store
}

// Connector opens the fleet that the user named, or the embedded one.
type Connector interface {
	AddFlags(fs *flag.FlagSet, getenv func(string) string)
	// Fleet reports whether the user named a fleet.
	Fleet() bool
	// Open connects. For the embedded fleet it locks the folder, or fails naming
	// the holder. The caller closes the client.
	Open(ctx context.Context, env *Env) (engine.Client, error)
}

// Getenv returns the value of a variable, or "".
func (e *Env) Getenv(name string) string {
	for _, entry := range slices.Backward(e.Environ) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// Path resolves a path that the user wrote.
func (e *Env) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(cmp.Or(e.UserDir, e.Dir), path)
}

// ChangeDir goes on as if the command had been started in another folder.
func (e *Env) ChangeDir(dir string) (err error) {
	if err = os.Chdir(dir); err == nil {
		e.Dir, err = os.Getwd()
	}
	return err
}

// AsPulumi reports whether the binary runs under the name "pulumi". Its commands then
// have Pulumi's JSON, exit codes and words, which the Automation API relies on.
func (e *Env) AsPulumi() bool { return e.Program == "pulumi" }

// Fleet reports whether the user named a fleet.
func (e *Env) Fleet() bool { return e.Connector.Fleet() }

// FindStore gives the store of a place where state lives.
func (e *Env) FindStore(place string) (statedir.Store, error) {
	return statedir.Find(e.Getenv, e.Dir, place)
}

// UseStore has the embedded fleet open another store than the folder's own.
func (e *Env) UseStore(store statedir.Store) { e.store = &store }

// Store gives the store that the embedded fleet opens.
func (e *Env) Store() (statedir.Store, error) {
	if e.store == nil && e.Locate != nil {
		e.Locate(e)
	}
	if e.store != nil {
		return *e.store, nil
	}
	return e.FindStore(e.Dir)
}

// WithClient calls f with a connection that is closed afterwards.
func (e *Env) WithClient(ctx context.Context, f func(engine.Client) error) error {
	var client engine.Client
	err := e.WhileBusy(ctx, func() (err error) {
		client, err = e.Connector.Open(ctx, e)
		return err
	})
	if err != nil {
		return err
	}
	defer func() {
		// All that the command did is committed by now, so this is no failure of it.
		if err := client.Close(); err != nil {
			e.UI.Warnf("Failed to shut down cleanly", "%v", err)
		}
	}()
	return f(client)
}

// WhileBusy calls try again for as long as it fails with engine.ErrBusy and
// Patience lasts.
func (e *Env) WhileBusy(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(e.Patience)
	for first := true; ; first = false {
		err := try()
		if !errors.Is(err, engine.ErrBusy) || !time.Now().Before(deadline) {
			return err
		}
		if first {
			e.UI.Noticef("Waiting up to %s: %v", e.Patience, err)
		}
		select {
		case <-time.After(min(busyRetry, time.Until(deadline))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Check shows diagnostics, and returns ErrShown if there is an error among them.
func (e *Env) Check(list diag.List) error {
	e.UI.Diagnostics(list)
	if list.HasErrors() {
		return ErrShown
	}
	return nil
}

// watchInterrupts hands each interrupt to the run that is being followed, or
// else ends the context.
func (e *Env) watchInterrupts(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-e.Interrupts:
			case <-done:
				return
			}
			run := e.run.Load()
			if run == nil {
				cancel(ErrInterrupted)
				continue
			}
			select {
			case *run <- struct{}{}:
			default:
			}
		}
	}()
	return ctx, func() {
		close(done)
		cancel(nil)
	}
}
