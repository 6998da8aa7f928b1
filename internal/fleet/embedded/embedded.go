// Package embedded runs a whole fleet's servers and a coordinator inside the
// CLI's process, on no TCP port, with their data in a store of package statedir.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/flotilla-iac/flotilla/internal/coordinator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/evaluator"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
)

const (
	// leaseTTL outlasts a suspended laptop. The store's lock is what says that
	// the process is alive.
	leaseTTL = 365 * 24 * time.Hour
	// reserve is the free space below which a run starts nothing new, so that what
	// is in flight can still be written.
	reserve = 16 << 20
)

// Config is what Start needs.
type Config struct {
	Store    statedir.Store
	Getenv   func(string) string
	Programs map[string]engine.Program
	Log      *slog.Logger
	// Quarantine is how long the cloud may go on with a call that was lost.
	Quarantine time.Duration
}

// Fleet is a running embedded fleet.
type Fleet struct {
	log         *slog.Logger
	unlock      func() error
	etcd        *etcdServer
	nats        *server.Server
	conn        *nats.Conn
	coordinator *coordinator.Coordinator
	// dismiss ends the connections of visitors.
	dismiss func()
}

// Start locks the store, or fails with engine.ErrBusy naming the holder. It then
// revokes old leases and closes an interrupted run, keeping its results.
func Start(ctx context.Context, cfg Config) (_ *Fleet, err error) {
	dir := cfg.Store.Dir
	if err := cfg.Store.Make(); err != nil {
		return nil, err
	}
	f := &Fleet{log: cfg.Log, dismiss: func() {}}
	if f.unlock, err = lockFolder(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = f.Close() // the first error is the one to tell
		}
	}()
	lowSpace := func() error {
		if free, ok := freeSpace(dir); ok && free < reserve {
			return fmt.Errorf("the disk that holds %s has only %d KiB left, and Flotilla needs %d MiB", dir, free>>10, reserve>>20)
		}
		return nil
	}
	if err := lowSpace(); err != nil {
		return nil, err
	}
	ring, err := stateKey(cfg.Store, cfg.Getenv)
	if err != nil {
		return nil, err
	}
	if err := verify(dir); err != nil {
		return nil, damaged(dir, err)
	}
	if f.etcd, err = startEtcd(ctx, dir); err != nil {
		return nil, fmt.Errorf("opening the state in %s: %w", dir, err)
	}
	if err := f.startNATS(); err != nil {
		return nil, err
	}
	f.coordinator, err = coordinator.Start(ctx, coordinator.Config{
		NATS: f.conn, User: "embedded", Etcd: f.etcd.client, Ring: ring, Log: cfg.Log,
		Languages: slices.Collect(maps.Keys(cfg.Programs)), Launch: evaluator.InProcess(cfg.Programs),
		Lease: leaseTTL, Quarantine: cfg.Quarantine, Embedded: true, LowSpace: lowSpace,
	})
	if errors.Is(err, seal.ErrWrongKey) {
		err = fmt.Errorf("%w; %s takes it from FLOTILLA_STATE_KEY if that is set, and else from its file \"key\"", err, dir)
	}
	if err == nil {
		f.dismiss = f.serveVisitors(dir)
	}
	return f, err
}

// stateKey returns the user's key, or the store's own, which it makes on first use.
func stateKey(store statedir.Store, getenv func(string) string) (*seal.Ring, error) {
	key, file := getenv("FLOTILLA_STATE_KEY"), getenv("FLOTILLA_STATE_KEY_FILE")
	if key != "" || file != "" {
		return seal.LoadRing(key, file)
	}
	if store.Key != "" {
		return seal.ParseRing(store.Key)
	}
	dir := store.Dir
	if store.KeyIsEncrypted() {
		return nil, fmt.Errorf("the key of %s is encrypted as the folder's state is, and this command has not been able to decrypt it; "+
			"run it on that stack alone, with its encryption block or TF_ENCRYPTION", dir)
	}
	file = store.Path(statedir.KeyName)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, etcdFolder)); err == nil {
			return nil, damaged(dir, errors.New(`it is encrypted, and its key is neither in its file "key" nor in FLOTILLA_STATE_KEY`))
		}
		if err := atomicfile.Write(file, []byte(seal.NewKey()+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	ring, err := seal.LoadRing("", file)
	if err != nil {
		return nil, damaged(dir, err)
	}
	return ring, nil
}

func (f *Fleet) startNATS() (err error) {
	f.nats, err = server.NewServer(&server.Options{
		DontListen: true, NoLog: true, NoSigs: true, NoSystemAccount: true,
		// Reader and writer share a process, so neither can be left behind for long.
		MaxPending: 4 << 30, WriteDeadline: time.Hour, PingInterval: time.Hour,
	})
	if err != nil {
		return err
	}
	f.nats.Start()
	if !f.nats.ReadyForConnections(time.Minute) {
		return errors.New("the embedded NATS did not start")
	}
	f.conn, err = f.Connect()
	return err
}

// Connect returns a new connection to the fleet's NATS.
func (f *Fleet) Connect() (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(f.nats), nats.Timeout(time.Minute), nats.PingInterval(time.Hour), nats.FlusherTimeout(time.Hour))
}

// Close stops the fleet and unlocks the store.
func (f *Fleet) Close() error {
	f.dismiss()
	if f.coordinator != nil {
		f.coordinator.Close()
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := f.coordinator.Tidy(ctx); err != nil {
			f.log.Warn("housekeeping fell short", "error", err)
		}
	}
	if f.conn != nil {
		f.conn.Close()
	}
	if f.nats != nil {
		f.nats.Shutdown()
	}
	if f.etcd != nil {
		f.etcd.close()
	}
	return f.unlock()
}
