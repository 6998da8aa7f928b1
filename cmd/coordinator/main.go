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
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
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

	accessFile := d.Flags.String("access-file", "", d.Setting("access-file", "The `file` that gives teams their stacks and pools; edits take effect at once"))
	auditKeep := d.Flags.Duration("audit-keep", coordinator.DefaultAuditKeep, d.Setting("audit-keep", "How long the audit trail is kept"))
	exportAudit := d.Flags.Bool("export-audit", false, "Write the whole audit trail as JSON lines, and exit")
	owner := d.Flags.String("set-owner", "", "Give the stacks that have no owner to this `user`, and exit")
	stacks := d.Flags.String("stacks", "", "With -set-owner, give the stacks that this `pattern` matches, whoever has them")
	d.Main(func(ctx context.Context) (err error) {
		if key == "" && keyFile == "" {
			return errors.New("no state key: set FLOTILLA_STATE_KEY or FLOTILLA_STATE_KEY_FILE; make one with \"openssl rand -base64 32\"")
		}
		if *runMemory < evaluator.LeastMemory || *runMemory > math.MaxInt32 {
			return fmt.Errorf("-run-memory is in MiB, and must be between %d and %d", evaluator.LeastMemory, math.MaxInt32)
		}
		cfg := coordinator.Config{Languages: slices.Collect(maps.Keys(programs())), Log: d.Log, Lease: d.Lease, Quarantine: d.Quarantine}
		if *auditKeep < 24*time.Hour {
			return errors.New("-audit-keep must be at least 24h")
		}
		if *stacks != "" && *owner == "" {
			return errors.New("-stacks goes with -set-owner")
		}
		cfg.AuditKeep = *auditKeep
		cfg.Outputs = outputs
		if *accessFile != "" {
			if cfg.Access, err = access.Open(*accessFile); err != nil {
				return err
			}
		}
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
		case *exportAudit:
			return writeAudit(ctx, cfg)
		case *owner != "":
			return setOwner(ctx, cfg, *owner, *stacks)
		}
		if cfg.NATS, cfg.User, err = d.NATS(ctx); err != nil {
			return err
		}
		defer cfg.NATS.Close()
		cfg.Logins = cfg.NATS.AuthRequired() || cfg.User != connect.Anonymous
		if cfg.Access != nil && !cfg.Logins {
			return errors.New("an access file needs a NATS with logins: without them anyone could act under any name")
		}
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
	d.Gauge("access_file_bad", "1 while the access file has an edit that was refused.", func() int {
		if cfg.Access.Bad() {
			return 1
		}
		return 0
	})
	d.ReadyWhen(c.Ready)
	<-ctx.Done()
	return nil
}
