package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
)

const etcdFolder = statedir.DataName

func init() {
	// The default would put 128 MB into every project's store.
	wal.SegmentSizeBytes = 1 << 20
}

type etcdServer struct {
	server *embed.Etcd
	client *clientv3.Client
}

func startEtcd(ctx context.Context, dir string) (*etcdServer, error) {
	cfg := embed.NewConfig()
	cfg.Dir = filepath.Join(dir, etcdFolder)
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls, cfg.ListenPeerUrls = nil, nil, nil
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(lastWords{dir: dir}))
	cfg.QuotaBackendBytes = 8 << 30
	// The only member has nobody to lose an election to, so it need not wait for one.
	cfg.TickMs, cfg.ElectionMs = 2, 10
	// Every command replays the log since the last snapshot, and keeps it in memory.
	// That must stay under 100 entries, after which etcd compacts the log: if it does so
	// while replaying, an election that starts at that moment panics.
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries, cfg.MaxWalFiles, cfg.MaxSnapFiles = 90, 1, 1, 1 //nolint:staticcheck // nothing replaces these yet
	cfg.CompactionBatchLimit, cfg.CompactionSleepInterval = 20000, time.Microsecond
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, err
	}
	e := &etcdServer{server: server, client: v3client.New(server.Server)}
	select {
	case <-server.Server.ReadyNotify():
		err = e.revokeLeases(ctx)
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(time.Minute):
		err = damaged(dir, errors.New("etcd did not become ready"))
	}
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

// revokeLeases ends the leases of earlier commands, which a restart has renewed.
func (e *etcdServer) revokeLeases(ctx context.Context) error {
	resp, err := e.client.Leases(ctx)
	if err != nil {
		return err
	}
	for _, lease := range resp.Leases {
		if _, err := e.client.Revoke(ctx, lease.ID); err != nil {
			return err
		}
	}
	return nil
}

func (e *etcdServer) close() {
	_ = e.client.Close() // reports only that its context has ended
	e.server.Close()
}

// lastWords is etcd's log. It says nothing until etcd is about to end the
// process, as it does when it cannot write to its disk.
type lastWords struct{ dir string }

func (lastWords) Enabled(level zapcore.Level) bool    { return level >= zapcore.PanicLevel }
func (l lastWords) With([]zapcore.Field) zapcore.Core { return l }
func (lastWords) Sync() error                         { return nil }

func (l lastWords) Check(e zapcore.Entry, ce *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if l.Enabled(e.Level) {
		return ce.AddCore(e, l)
	}
	return ce
}

func (l lastWords) Write(e zapcore.Entry, fields []zapcore.Field) error {
	cause := e.Message
	for _, f := range fields {
		if err, ok := f.Interface.(error); ok {
			cause += ": " + err.Error()
			if errors.Is(err, syscall.ENOSPC) {
				cause = "The disk is full: " + cause
			}
		}
	}
	fmt.Fprintf(os.Stderr, "\nError: The state store in %s has failed\n\n%s\n\n"+
		"What was committed is kept. Mend the cause; the next command then names every create whose outcome is unknown. "+
		"If the store's own files are damaged, restore that folder from a backup, or move it away to start from terraform.tfstate.\n", l.dir, cause)
	os.Exit(1)
	return nil
}
