package client

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"time"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/worker"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// embeddedSlots leaves the caps of the run and its seats to set the pace.
const embeddedSlots = 4096

// EndedFlag, as the program's first argument, says that the rest are for ReportEnded.
const EndedFlag = "-worker-ended"

func (c *Client) hostWorker() (err error) {
	cfg := worker.Config{
		Bus: c.bus, Log: c.log, Pool: messages.LocalPool, Slots: embeddedSlots,
		Executors: c.opts.Executors, Env: connect.WithoutCredentials(c.opts.Env),
		CacheDir: statedir.CacheDir(c.getenv), LocalDir: c.opts.Dir, Enlist: c.takeLease,
	}
	if wanted := c.opts.Log.Providers; wanted != nil {
		cfg.WriteLog = wanted.Write
	}
	if !c.Embedded() {
		cfg.Slots = messages.DefaultSlots
		cfg.Ended = c.endedCommand()
		if cfg.Cutoff, err = c.duration("FLOTILLA_CUTOFF", messages.DefaultCutoff, time.Second); err != nil {
			return err
		}
	}
	c.worker = worker.New(cfg)
	return nil
}

// duration reads a setting that the CLI has only as a variable.
func (c *Client) duration(variable string, unset, least time.Duration) (time.Duration, error) {
	text := c.getenv(variable)
	if text == "" {
		return unset, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < least {
		return 0, fmt.Errorf("%s is %q; it must be a time such as %s, and at least %s", variable, text, unset, least)
	}
	return d, nil
}

// takeLease has a coordinator take the lease, since a CLI has no etcd.
func (c *Client) takeLease(ctx context.Context, info messages.Worker) (ttl time.Duration, err error) {
	err = c.ask(ctx, "", messages.Enlist{Worker: info}, &ttl)
	return ttl, err
}

// endedCommand returns the command that calls ReportEnded for this process, or nil.
func (c *Client) endedCommand() *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	cmd := exec.Command(self, EndedFlag, c.bus.Self().ID)
	// Variables, since other users can read a command line.
	cmd.Env = append(c.opts.Settings.nats.Variables(), fmt.Sprint("FLOTILLA_INSECURE=", c.opts.Settings.insecure))
	return cmd
}

// ReportEnded tells the fleet that the CLI with an id has ended, and its providers with it.
// The fleet would otherwise wait for it to come back.
func ReportEnded(ctx context.Context, id string) error {
	var settings Settings
	settings.AddFlags(flag.NewFlagSet("", flag.ContinueOnError), os.Getenv)
	log := slog.New(slog.DiscardHandler)
	nc, user, err := settings.nats.Connect("flotilla "+id, settings.insecure, log)
	if err != nil {
		return err
	}
	defer nc.Close()
	c := &Client{bus: rpc.New(nc, wire.Peer{Role: wire.Client, User: user, ID: id}, log)}
	if err := c.bus.Listen(func(*rpc.Incoming) {}); err != nil {
		return err
	}
	return c.persist(ctx, firstContact, func(patience time.Duration) error {
		return c.bus.Request(ctx, rpc.Coordinator(wire.AnyCoordinator), messages.Renew{Worker: id, Leave: true}, new(time.Duration), patience)
	})
}
