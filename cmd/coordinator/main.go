// Command coordinator owns a fleet's runs. Any number may run at once.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/evaluator"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/fleet/daemon"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
)

func main() {
	evaluator.ServeIfChild(programs())
	d := daemon.New("coordinator", "Plans runs, sends their calls to workers and commits the results. SIGTERM hands its runs to another coordinator.")
	var key, keyFile string
	connect.StringSetting(d.Flags, os.Getenv, &key, "state-key", "The `key` that encrypts state: 32 bytes in base64. Older keys may follow, with commas between")
	connect.StringSetting(d.Flags, os.Getenv, &keyFile, "state-key-file", "A `file` that holds the state key")
	runMemory := d.Flags.Int("run-memory", evaluator.DefaultMemory, d.Setting("run-memory", "The most memory, in `MiB`, that the evaluation of one run may use"))
	reseal := d.Flags.Bool("reseal", false, "Encrypt all stored data with the first state key, and exit")
	restored := d.Flags.Bool("restored", false, "Note that etcd has gone back in time, as after a restore of its disk, and exit")
	admit := d.Flags.Bool("admit-new-stacks", false, "After a restore, let stacks that etcd lacks be applied without a check, and exit")

	d.Main(func(ctx context.Context) (err error) {
		if key == "" && keyFile == "" {
			return errors.New("no state key: set FLOTILLA_STATE_KEY or FLOTILLA_STATE_KEY_FILE; make one with \"openssl rand -base64 32\"")
		}
		if *runMemory < evaluator.LeastMemory || *runMemory > math.MaxInt32 {
			return fmt.Errorf("-run-memory is in MiB, and must be between %d and %d", evaluator.LeastMemory, math.MaxInt32)
		}
		cfg := coordinator.Config{Languages: slices.Collect(maps.Keys(programs())), Log: d.Log, Lease: d.Lease, Quarantine: d.Quarantine}
		if cfg.Ring, err = seal.LoadRing(key, keyFile); err != nil {
			return err
		}
		if cfg.Etcd, err = d.Etcd(ctx); err != nil {
			return err
		}
		defer cfg.Etcd.Close()
		switch {
		case *reseal:
			return resealAll(ctx, cfg)
		case *restored:
			return markRestored(ctx, cfg)
		case *admit:
			return admitNewStacks(ctx, cfg)
		}
		if cfg.NATS, cfg.User, err = d.NATS(ctx); err != nil {
			return err
		}
		defer cfg.NATS.Close()
		cfg.Launch = evaluator.InChild(*runMemory, d.Log)
		return serve(ctx, d, cfg)
	})
}

func serve(ctx context.Context, d *daemon.Daemon, cfg coordinator.Config) error {
	cfg.Committed = d.Histogram("commit_seconds", "Time of a group commit to etcd.")
	cfg.Permitted = d.Histogram("permit_wait_seconds", "Time that a call waited for its permit.")
	c, err := coordinator.Start(ctx, cfg)
	if err != nil {
		return err
	}
	defer c.Close()
	d.Gauge("runs", "Runs that this coordinator owns.", func() int { return c.Load().Runs })
	d.Gauge("queue_depth", "Calls that are ready and wait for a slot.", func() int { return c.Load().Queued })
	d.Gauge("permit_waiters", "Calls that wait for a permit.", func() int { return c.Load().Blocked })
	d.Gauge("calls_in_flight", "Calls that have been sent to workers.", func() int { return c.Load().Running })
	d.ReadyWhen(c.Ready)
	<-ctx.Done()
	return nil
}
