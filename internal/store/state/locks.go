package state

import (
	"context"
	"net/url"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// vacancy gives the comparisons under which a run may take the locks of its stacks. It
// takes all or none, so no two runs ever wait for each other.
//
// A transaction has too few comparisons for an estate. So its stacks are looked at first,
// and it is compared that no stack at all has been taken since.
func (s *Store) vacancy(ctx context.Context, run journal.Run, settled bool) ([]clientv3.Cmp, error) {
	if len(run.Stacks) == 0 {
		when := []clientv3.Cmp{absent(lockKey(run.Stack))}
		if settled {
			when = append(when, absent(unsettledPrefix(run.Stack)).WithPrefix())
		}
		return when, nil
	}
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	var when []clientv3.Cmp
	for _, prefix := range []string{locksPrefix, allUnsettled} {
		when = append(when, clientv3.Compare(clientv3.CreateRevision(prefix), "<", now+1).WithPrefix())
	}
	return when, s.obstacle(ctx, run, settled)
}

// obstacle gives the error for what stands between a run and its locks, or nil.
func (s *Store) obstacle(ctx context.Context, run journal.Run, settled bool) error {
	wanted := map[string]bool{}
	for _, name := range run.Folders() {
		wanted[url.PathEscape(name)] = true
	}
	if settled {
		err := s.scan(ctx, allUnsettled, 0, func(kv *mvccpb.KeyValue, _ int64) error {
			if name, _, _ := strings.Cut(string(kv.Key[len(allUnsettled):]), "/"); wanted[name] {
				return engine.ErrUnsettled
			}
			return nil
		}, clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
	}
	return s.scan(ctx, locksPrefix, 0, func(kv *mvccpb.KeyValue, _ int64) error {
		escaped := string(kv.Key[len(locksPrefix):])
		// A run's own lock is that of a start whose answer was lost.
		if !wanted[escaped] || string(kv.Value) == run.ID {
			return nil
		}
		name, _ := url.PathUnescape(escaped) // it was made by PathEscape
		return s.busy(ctx, name, string(kv.Value), settled)
	})
}
