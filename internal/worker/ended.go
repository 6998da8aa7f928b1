package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/presence"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// From afar a dead worker looks like one that is cut off, and its calls wait out its
// cutoff. Its own machine knows better, and says so: at once through Config.Ended, or,
// if that died with it as in a container, when the next worker starts there.

const (
	// runningFolder has a file for each worker, which it keeps locked while it lives.
	runningFolder = "workers"
	unlocked      = ".new"
)

// ReportEnded tells the fleet that a worker's process has ended, and its providers with it.
func ReportEnded(ctx context.Context, etcd clientv3.KV, process string) error {
	return presence.Leave(ctx, etcd, process, func(p wire.Peer) bool { return p.Role == wire.Worker })
}

// markRunning leaves the file by which a later worker can tell that this one has ended.
// It holds the machine's name, since a lock says nothing of another machine on a shared disk.
func markRunning(cacheDir, process string) (unmark func(), err error) {
	path := filepath.Join(cacheDir, runningFolder, process)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock, err := fileutil.TryLockFile(path+unlocked, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	unmark = func() {
		_ = os.Remove(path) // failing that, the next worker removes it
		_ = lock.Close()
	}
	if _, err = lock.WriteString(messages.Hostname()); err == nil {
		err = os.Rename(path+unlocked, path)
	}
	return unmark, err
}

// reportPredecessors reports the workers of this machine that have ended without a word.
func reportPredecessors(ctx context.Context, etcd clientv3.KV, cacheDir string) error {
	folder := filepath.Join(cacheDir, runningFolder)
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		host, unreadable := os.ReadFile(path)
		if unreadable != nil || string(host) != messages.Hostname() || strings.HasSuffix(path, unlocked) {
			continue
		}
		lock, alive := fileutil.TryLockFile(path, os.O_WRONLY, 0)
		if alive != nil {
			continue
		}
		failure := ReportEnded(ctx, etcd, entry.Name())
		if failure == nil {
			failure = os.Remove(path)
		}
		err = errors.Join(err, failure, lock.Close())
	}
	return err
}

// provideForDeath has the fleet told if this process is killed.
func (w *Worker) provideForDeath(ctx context.Context) {
	cfg := w.cfg
	if cfg.Ended != nil {
		w.callOffEnded = proc.RunAtDeath(cfg.Ended)
	}
	if cfg.Etcd == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cfg.Lease)
	defer cancel()
	var err error
	if w.unmark, err = markRunning(cfg.CacheDir, cfg.Bus.Self().ID); err == nil {
		err = reportPredecessors(ctx, cfg.Etcd, cfg.CacheDir)
	}
	if err != nil {
		cfg.Log.Warn("the calls of a killed worker of this machine may wait out its cutoff", "error", err)
	}
}

// leave is called when the providers have ended.
func (w *Worker) leave() {
	if w.unmark != nil {
		defer w.unmark()
	}
	if w.lease != nil {
		ctx, cancel := context.WithTimeout(context.Background(), relayPatience)
		defer cancel()
		if err := w.lease.leave(ctx); err != nil {
			w.cfg.Log.Debug("the fleet has not heard that the worker has ended", "error", err)
			return
		}
	}
	if w.callOffEnded != nil {
		w.callOffEnded()
	}
}
