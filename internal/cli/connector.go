package cli

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
)

// connector is the command.Connector of the real program.
type connector struct {
	client.Settings
	signals chan<- os.Signal
}

func (c *connector) Open(ctx context.Context, env *command.Env) (engine.Client, error) {
	// A run on a fleet outlives its terminal. One in this process cannot, so it
	// stops in good order, unless nohup has asked for it to go on.
	if !c.Fleet() && !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(c.signals, syscall.SIGHUP)
	}
	store, err := c.store(env)
	if err != nil {
		return nil, err
	}
	all := executors()
	maps.Copy(all, env.Executors)
	opened, err := client.Open(ctx, client.Options{
		Dir: env.Dir, Store: store, Settings: c.Settings, Env: env.Environ,
		Executors: all, Programs: programs(), Log: env.Log,
		OutputsSuffice: env.OutputsSuffice, Notice: func(text string) { env.UI.Noticef("%s", text) },
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// store finds the embedded fleet's store. A fleet needs none, but one that is still
// in the folder must leave before a local provider can put it in an archive.
func (c *connector) store(env *command.Env) (statedir.Store, error) {
	if _, err := os.Stat(filepath.Join(env.Dir, statedir.InFolder)); err != nil && c.Fleet() {
		return statedir.Store{}, nil
	}
	return env.Store()
}
