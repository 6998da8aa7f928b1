// Package daemon is what the coordinator and worker programs have in common:
// settings, connections, logs, signals and the operators' HTTP routes.
package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/buildinfo"
	"github.com/flotilla-iac/flotilla/internal/platform/gcpace"
	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
)

// Daemon is one run of a program. Add the program's own settings, then call Main.
type Daemon struct {
	Flags *flag.FlagSet
	Log   *slog.Logger
	// Lease and Quarantine are the settings of those names.
	Lease, Quarantine time.Duration

	name               string
	nats               connect.NATS
	etcd               connect.Etcd
	insecure           bool
	httpAddr, logLevel string
	// plain lists the flags whose variables are read when the flags are parsed.
	plain    []string
	registry *prometheus.Registry
	health   health
	signals  chan os.Signal
}

// New declares the common settings.
func New(name, summary string) *Daemon {
	d := &Daemon{name: name, Flags: flag.NewFlagSet(name, flag.ExitOnError), registry: newRegistry()}
	d.Flags.Usage = func() {
		fmt.Fprintf(d.Flags.Output(), "Usage: %s [options]\n\n%s\n\nOptions:\n", name, summary)
		d.Flags.PrintDefaults()
	}
	d.nats.AddFlags(d.Flags, os.Getenv)
	d.etcd.AddFlags(d.Flags, os.Getenv)
	connect.InsecureSetting(d.Flags, os.Getenv, &d.insecure)
	d.Flags.StringVar(&d.httpAddr, "http-addr", "", d.Setting("http-addr", "The `address` for /healthz, /readyz and /metrics; none if empty"))
	d.Flags.StringVar(&d.logLevel, "log", "info", d.Setting("log", "The least `level` to log: debug, info, warn or error"))
	d.Flags.DurationVar(&d.Lease, "lease", messages.DefaultLease, d.Setting("lease", "How long this process may be silent before it gets no more work, and a coordinator loses its runs"))
	d.Flags.DurationVar(&d.Quarantine, "quarantine", messages.DefaultQuarantine, d.Setting("quarantine", "How long the cloud may go on with a call that was lost; coordinators apply it"))
	return d
}

// Setting gives a flag a variable, and returns its usage text.
func (d *Daemon) Setting(name, usage string) string {
	d.plain = append(d.plain, name)
	return usage + " ($" + connect.Variable(name) + ")"
}

// Main parses the settings, runs serve and exits. The context ends at the first
// SIGTERM or Ctrl-C.
func (d *Daemon) Main(serve func(context.Context) error) {
	gcpace.Start()
	if err := d.run(serve); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", d.name, err)
		os.Exit(1)
	}
}

func (d *Daemon) run(serve func(context.Context) error) error {
	version := d.Flags.Bool("version", false, "Print the version and exit")
	for _, name := range d.plain {
		if value := os.Getenv(connect.Variable(name)); value != "" {
			if err := d.Flags.Set(name, value); err != nil {
				return fmt.Errorf("%s=%s: %w", connect.Variable(name), value, err)
			}
		}
	}
	_ = d.Flags.Parse(os.Args[1:]) // exits on an error
	var level slog.Level
	switch err := level.UnmarshalText([]byte(d.logLevel)); {
	case *version:
		fmt.Println("Flotilla", d.name, buildinfo.Version())
		return nil
	case err != nil:
		return fmt.Errorf("-log: %w", err)
	case d.Flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help", d.Flags.Arg(0))
	case d.Lease < time.Second || d.Quarantine < 0:
		return errors.New("-lease must be at least 1s, and -quarantine cannot be negative")
	}
	d.Log = slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	stopTracing, err := telemetry.Setup(d.Log)
	if err != nil {
		return err
	}
	defer stopTracing()
	if err := d.listen(); err != nil {
		return err
	}
	d.signals = make(chan os.Signal, 2)
	signal.Notify(d.signals, os.Interrupt, syscall.SIGTERM)
	ctx := d.NextSignal()
	if err := serve(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// NextSignal returns a context that ends at the next SIGTERM or Ctrl-C.
func (d *Daemon) NextSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-d.signals
		cancel()
	}()
	return ctx
}

// Etcd connects to etcd, and waits for it if it is not up yet.
func (d *Daemon) Etcd(ctx context.Context) (client *clientv3.Client, err error) {
	if d.etcd.Addresses == "" {
		return nil, errors.New("no etcd is named: set FLOTILLA_ETCD_ENDPOINTS or -etcd-endpoints")
	}
	err = d.await(ctx, func() error {
		client, err = d.etcd.Connect(ctx, d.insecure)
		return err
	})
	return client, err
}

// NATS connects to NATS, and waits for it if it is not up yet.
func (d *Daemon) NATS(ctx context.Context) (conn *nats.Conn, user string, err error) {
	if d.nats.Addresses == "" {
		return nil, "", errors.New("no NATS is named: set FLOTILLA_NATS_URL or -nats-url")
	}
	err = d.await(ctx, func() error {
		conn, user, err = d.nats.Connect("flotilla-"+d.name, d.insecure, d.Log)
		return err
	})
	return conn, user, err
}

// startupWait covers servers that were started at the same time as the daemon.
const startupWait = 30 * time.Second

func (d *Daemon) await(ctx context.Context, dial func() error) error {
	rule := retry.Rule{If: retry.On(connect.ErrDown), Pause: 500 * time.Millisecond, Until: time.Now().Add(startupWait)}
	return rule.Do(ctx, func() error {
		err := dial()
		if rule.If(err) {
			d.Log.Warn("waiting for a server", "error", err)
		}
		return err
	})
}
