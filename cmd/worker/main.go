// Command worker hosts provider processes for a fleet, and makes their calls.
package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/fleet/daemon"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/worker"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func main() {
	d := daemon.New("worker", "Runs provider calls for a fleet. SIGTERM lets the calls in flight finish; a second one interrupts them.")
	cfg := worker.Config{Executors: executors(), Env: connect.WithoutCredentials(os.Environ())}
	d.Flags.IntVar(&cfg.Slots, "slots", messages.DefaultSlots, d.Setting("slots", "The most calls at once"))
	d.Flags.IntVar(&cfg.Seats, "seats", 0, d.Setting("seats", "The most provider processes at once; 0 is no limit"))
	d.Flags.StringVar(&cfg.Pool, "pool", messages.DefaultPool, d.Setting("pool", "The `name` by which a policy picks this worker"))
	d.Flags.StringVar(&cfg.CacheDir, "cache-dir", "", d.Setting("cache-dir", "The `folder` for installed providers and their schemas"))
	d.Flags.DurationVar(&cfg.Cutoff, "cutoff", messages.DefaultCutoff, d.Setting("cutoff", "How long after its lease has run out the worker stops its providers"))
	ended := d.Flags.String("ended", "", "Tell the fleet that the worker with this `id` and its providers have ended, and exit")

	d.Main(func(ctx context.Context) error {
		if *ended != "" {
			return reportEnded(ctx, d, *ended)
		}
		if cfg.Cutoff < time.Second {
			return errors.New("-cutoff must be at least 1s")
		}
		if cfg.Slots < 1 || cfg.Seats < 0 {
			return errors.New("-slots must be at least 1, and -seats cannot be negative")
		}
		if cfg.Pool == messages.LocalPool || cfg.Pool == "" {
			return errors.New(`-pool needs a name, and "local" is the user's own machine`)
		}
		if cfg.CacheDir == "" {
			cfg.CacheDir = statedir.CacheDir(os.Getenv)
		}
		nc, user, err := d.NATS(ctx)
		if err != nil {
			return err
		}
		defer nc.Close()
		etcd, err := d.Etcd(ctx)
		if err != nil {
			return err
		}
		defer etcd.Close()
		self := wire.Peer{Role: wire.Worker, User: user, ID: messages.NewPeerID()}
		cfg.Log = d.Log.With("worker", self.ID)
		cfg.Bus = rpc.New(nc, self, cfg.Log)
		cfg.Etcd = etcd
		cfg.Lease = d.Lease
		if program, err := os.Executable(); err == nil {
			// Its successor may want the HTTP address at once.
			cfg.Ended = exec.Command(program, append(os.Args[1:], "-http-addr=", "-ended", self.ID)...)
		}
		return serve(ctx, d, cfg)
	})
}

func reportEnded(ctx context.Context, d *daemon.Daemon, id string) error {
	ctx, cancel := context.WithTimeout(ctx, d.Lease)
	defer cancel()
	etcd, err := d.Etcd(ctx)
	if err != nil {
		return err
	}
	defer etcd.Close()
	return worker.ReportEnded(ctx, etcd, id)
}

func serve(ctx context.Context, d *daemon.Daemon, cfg worker.Config) error {
	if err := files.Sweep(); err != nil {
		cfg.Log.Warn("a killed worker's files were left behind", "error", err)
	}
	w := worker.New(cfg)
	defer w.Close()
	if err := cfg.Bus.Listen(w.Receive); err != nil {
		return err
	}
	if err := w.Start(ctx); err != nil {
		return err
	}
	d.Gauge("slots", "Calls that this worker can run at once.", func() int { return cfg.Slots })
	d.Gauge("busy_slots", "Calls that run.", func() int { return w.Load().Busy })
	d.Gauge("queue_depth", "Calls that wait here for a slot.", func() int { return w.Load().Queued })
	d.Gauge("seats", "Provider processes that are open.", func() int { return w.Load().Seats })
	d.ReadyWhen(w.Ready)
	cfg.Log.Info("ready", "pool", cfg.Pool, "slots", cfg.Slots)
	<-ctx.Done()
	cfg.Log.Info("draining")
	w.Drain(d.NextSignal())
	return nil
}
