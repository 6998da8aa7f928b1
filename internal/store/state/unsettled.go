package state

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Unsettled is a journal.Unsettled as it was read. A write to it does nothing if
// another has come between.
type Unsettled struct {
	journal.Unsettled
	// Stack is the one that the call holds.
	Stack string

	key      string
	revision int64
}

func unsettledKey(stack string, c *journal.Unsettled) string {
	return fmt.Sprintf("%s%s-%x", unsettledPrefix(stack), c.Run, c.Attempt)
}

// Unsettled lists a stack's unsettled calls, or those of all stacks.
func (s *Store) Unsettled(ctx context.Context, stack string) (calls []Unsettled, err error) {
	prefix := unsettledPrefix(stack)
	if stack == "" {
		prefix = allUnsettled
	}
	err = s.scan(ctx, prefix, 0, func(kv *mvccpb.KeyValue, revision int64) error {
		plain, err := s.open(ctx, kv, revision)
		if err != nil {
			return err
		}
		c := Unsettled{key: string(kv.Key), revision: kv.ModRevision}
		escaped, _, _ := strings.Cut(c.key[len(allUnsettled):], "/")
		c.Stack, _ = url.PathUnescape(escaped) // it was made by PathEscape
		err = wire.Unmarshal(plain, &c.Unsettled)
		calls = append(calls, c)
		return err
	})
	return calls, err
}

// Quarantine notes that a call has ended, and until when the cloud may go on with it.
func (s *Store) Quarantine(ctx context.Context, c Unsettled, until time.Time) error {
	c.Until = until
	op, err := s.putValue(ctx, c.key, c.Unsettled)
	if err != nil {
		return err
	}
	return s.ifUnchanged(ctx, c, op)
}

// Forget ends a call, atomically with the given operations.
func (s *Store) Forget(ctx context.Context, c Unsettled, with ...clientv3.Op) error {
	return s.ifUnchanged(ctx, c, append(with, clientv3.OpDelete(c.key))...)
}

func (s *Store) ifUnchanged(ctx context.Context, c Unsettled, ops ...clientv3.Op) error {
	_, err := s.txn(ctx, []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(c.key), "=", c.revision)}, ops, nil)
	return err
}

// putUnsettled returns the operations that store the calls which entries leave unsettled.
func (l *Log) putUnsettled(ctx context.Context, entries []journal.Entry) (ops []clientv3.Op, err error) {
	for _, e := range entries {
		if e.Unsettled == nil {
			continue
		}
		op, err := l.store.putValue(ctx, unsettledKey(l.stacks[e.Folder].name, e.Unsettled), e.Unsettled)
		if err != nil {
			return nil, err
		}
		ops = append(ops, op)
	}
	return ops, nil
}
