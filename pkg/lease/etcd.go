package lease

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// txnOps and txnBytes keep a transaction within etcd's default limits.
	txnOps   = 120
	txnBytes = 512 << 10

	attemptTimeout = 10 * time.Second
	retryPause     = 100 * time.Millisecond

	digestLen = 32
)

// digest names a key after any text, at a fixed length and without showing it.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:digestLen/2])
}

// transact commits a transaction, which must be safe to repeat, through outages.
func transact(ctx context.Context, kv clientv3.KV, cmps []clientv3.Cmp, then, otherwise []clientv3.Op) (*clientv3.TxnResponse, error) {
	for {
		attempt, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), attemptTimeout)
		resp, err := kv.Txn(attempt).If(cmps...).Then(then...).Else(otherwise...).Commit()
		cancel()
		switch {
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			return nil, ErrLost
		case err == nil || !transient(err):
			return resp, err
		case !pause(ctx, retryPause):
			return nil, errors.Join(ctx.Err(), fmt.Errorf("etcd did not answer: %w", err))
		}
	}
}

func transient(err error) bool {
	code := status.Code(err)
	if e, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = e.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests)
}

// pause waits for d, and reports false if the context ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// watch passes on the changes under a prefix after a revision, until each returns
// false or the watch breaks. After that the caller must list the prefix again.
func watch(ctx context.Context, w clientv3.Watcher, prefix string, after int64, each func([]*clientv3.Event) bool) {
	// Without a required leader, a watch on a cut-off member would hang for ever.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for resp := range w.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(after+1)) {
		if resp.Err() != nil || !each(resp.Events) {
			return
		}
	}
	pause(ctx, retryPause)
}
