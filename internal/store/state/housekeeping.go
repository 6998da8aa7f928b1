package state

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// What is kept of a stack: its last versions whatever their age, with the runs
// that made them, and its other recent runs. Late results are counted apart, so that
// they push out nothing that a user did.
const (
	keepVersions = 20
	keepRuns     = 20
	keepRunsFor  = 30 * 24 * time.Hour
)

// Expire deletes the versions and runs that are no longer kept. Any number of
// coordinators may do so at once.
func (s *Store) Expire(ctx context.Context, now time.Time) error {
	runs, err := s.Runs(ctx)
	if err != nil {
		return err
	}
	byStack := map[string][]journal.Run{}
	// wanted counts the stacks that keep a run.
	wanted := map[string]int{}
	for _, run := range runs {
		for _, stack := range run.Folders() {
			if !run.Ended.IsZero() {
				byStack[stack] = append(byStack[stack], run)
				wanted[run.ID]++
			}
		}
	}
	var ops []clientv3.Op
	for stack, runs := range byStack {
		trim, unwanted, err := s.expire(ctx, stack, oldRuns(runs, now))
		if err != nil {
			return err
		}
		ops = append(ops, trim...)
		for _, id := range unwanted {
			wanted[id]--
			if wanted[id] == 0 {
				ops = append(ops, deleteAll(journalPrefix(id), outputPrefix(id))...)
				ops = append(ops, clientv3.OpDelete(endingsPrefix+id), clientv3.OpDelete(runsPrefix+id))
			}
		}
	}
	for part := range slices.Chunk(ops, nestSize) {
		if _, err := s.txn(ctx, nil, part, nil); err != nil {
			return err
		}
	}
	return nil
}

// oldRuns lists those of a stack's runs that are kept only if a version needs them.
func oldRuns(runs []journal.Run, now time.Time) (old []string) {
	newer := map[bool]int{}
	for _, run := range slices.Backward(runs) {
		late := run.Command == journal.CommandLate
		if newer[late] >= keepRuns || now.Sub(run.Ended) > keepRunsFor {
			old = append(old, run.ID)
		}
		newer[late]++
	}
	return old
}

// expire gives the operations that trim a stack's history, and the old runs that it then has no use for.
func (s *Store) expire(ctx context.Context, stack string, old []string) (trim []clientv3.Op, unwanted []string, err error) {
	if len(old) == 0 {
		return nil, nil, nil
	}
	versions, err := s.History(ctx, stack)
	if err != nil {
		return nil, nil, err
	}
	if extra := firstKept(versions); extra > 0 {
		versions = versions[extra:]
		trim = append(trim, clientv3.OpDelete(versionsPrefix(stack), clientv3.WithRange(versionKey(stack, versions[0].Version))))
	}
	return trim, slices.DeleteFunc(old, func(id string) bool {
		return slices.ContainsFunc(versions, func(v journal.Version) bool { return v.Run == id })
	}), nil
}

// firstKept returns the index of the oldest version to keep.
func firstKept(versions []journal.Version) int {
	kept := 0
	for i, v := range slices.Backward(versions) {
		if v.Command != journal.CommandLate {
			kept++
		}
		if kept == keepVersions {
			return i
		}
	}
	return 0
}

// Sweep deletes the chunks that were written before a time and that no value
// names. Later ones may belong to a write that is still under way.
func (s *Store) Sweep(ctx context.Context, before time.Time) error {
	last := ""
	return s.scan(ctx, chunksPrefix, 0, func(kv *mvccpb.KeyValue, _ int64) error {
		key, rest, _ := strings.Cut(string(kv.Key[len(chunksPrefix):]), " ")
		id, _, _ := strings.Cut(rest, "/")
		seconds, _, _ := strings.Cut(id, "-")
		written, _ := strconv.ParseInt(seconds, 10, 64)
		if chunkFolder(key, id) == last || !time.Unix(written, 0).Before(before) {
			return nil
		}
		last = chunkFolder(key, id)
		named := clientv3.Compare(clientv3.Value(key), "=", string(pointerMark)+id)
		_, err := s.txn(ctx, []clientv3.Cmp{named}, nil, []clientv3.Op{clientv3.OpDelete(last, clientv3.WithPrefix())})
		return err
	}, clientv3.WithKeysOnly())
}

// Now returns etcd's present revision.
func (s *Store) Now(ctx context.Context) (int64, error) {
	resp, err := s.get(ctx, formatKey)
	if err != nil {
		return 0, err
	}
	return resp.Header.Revision, nil
}

// Compact lets etcd forget the values that were replaced before a revision.
func (s *Store) Compact(ctx context.Context, revision int64) error {
	_, err := s.etcd.Compact(ctx, revision, clientv3.WithCompactPhysical())
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// Reseal encrypts under the ring's first key every value that is under another,
// and returns their number. Runs may go on meanwhile.
func (s *Store) Reseal(ctx context.Context) (count int, err error) {
	var ops []clientv3.Op
	total := 0
	flush := func() error {
		_, err := s.txn(ctx, nil, ops, nil)
		ops, total = nil, 0
		return err
	}
	err = steadily(func() error {
		return s.scan(ctx, dataPrefix, 0, func(kv *mvccpb.KeyValue, revision int64) error {
			key := string(kv.Key)
			sealed, err := s.sealed(ctx, kv, revision)
			if err != nil || s.ring.Current(sealed) {
				return err
			}
			plain, err := s.ring.Open(key, sealed)
			if err != nil {
				return err
			}
			op, size, err := s.put(ctx, key, plain)
			if err != nil {
				return err
			}
			untouched := clientv3.Compare(clientv3.ModRevision(key), "=", kv.ModRevision)
			ops, total = append(ops, clientv3.OpTxn([]clientv3.Cmp{untouched}, []clientv3.Op{op}, nil)), total+size
			if count++; len(ops) == nestSize || total > txnBytes {
				return flush()
			}
			return nil
		})
	})
	if err == nil {
		err = flush()
	}
	return count, err
}
