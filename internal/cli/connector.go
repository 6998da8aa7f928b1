package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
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
	opened, err := client.Open(ctx, client.Options{
		Dir: env.Dir, Settings: c.Settings, Env: env.Environ,
		Executors: executors(), Programs: programs(),
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}
