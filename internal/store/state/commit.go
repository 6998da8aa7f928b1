package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// txnBytes leaves room in a request for the journal's own value and for permits.
const txnBytes = 768 << 10

// Commit makes entries and the given operations atomically. While etcd is full it
// calls full, if that is not nil, and tries again: the entries may be all that
// anyone knows of an object. After an error the Log must not be used.
func (l *Log) Commit(ctx context.Context, entries []journal.Entry, with []clientv3.Op, full func(error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	updates, err := l.apply(entries)
	if err != nil {
		return err
	}
	var rest []update
	err = whileFull(ctx, full, func() (err error) {
		rest, err = l.commit(ctx, entries, updates, with)
		return err
	})
	for _, u := range rest {
		if err == nil {
			err = whileFull(ctx, full, func() error { return l.spread(ctx, u.name, u.changes) })
		}
	}
	return err
}

// update is what one commit does to one stack.
type update struct {
	*loaded
	changes []change
}

// apply makes entries in memory, and lists the stacks that change or come to exist.
func (l *Log) apply(entries []journal.Entry) (updates []update, err error) {
	byFolder := map[string][]journal.Entry{}
	for i, e := range entries {
		if e.End != nil || e.Edit != "" {
			l.stacks[e.Folder].Apply(&entries[i])
			byFolder[e.Folder] = append(byFolder[e.Folder], entries[i])
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		u := update{loaded: l.stacks[folder]}
		if u.changes, err = l.store.changes(u.Stack.Stack, byFolder[folder]); err != nil {
			return nil, err
		}
		if len(u.changes) > 0 && !l.run.Changes {
			return nil, errors.New("a run that holds no lock tried to change its stack")
		}
		founding := l.run.Changes && u.version == 0 && slices.ContainsFunc(byFolder[folder], func(e journal.Entry) bool { return e.Edit != "" })
		if len(u.changes) > 0 || founding {
			updates = append(updates, u)
		}
	}
	return updates, nil
}

func whileFull(ctx context.Context, full func(error), write func() error) error {
	if full == nil {
		return write()
	}
	return retry.Rule{If: Full, Pause: time.Second}.Do(ctx, func() error {
		err := write()
		if Full(err) {
			full(err)
		}
		return err
	})
}

// commit makes the one transaction that decides a commit. Changes that do not
// fit in it are stored as their stack's redo, and returned.
func (l *Log) commit(ctx context.Context, entries []journal.Entry, updates []update, with []clientv3.Op) (rest []update, err error) {
	number := fmt.Sprintf("%08x%08x", l.active.Epoch, l.active.writes)
	room := txnBytes
	entries, recorded := splitValues(entries)
	if len(recorded) > 0 {
		op, err := l.store.putValue(ctx, valuesPrefix(l.run.ID)+number, recorded)
		if err != nil {
			return nil, err
		}
		with = append(slices.Clip(with), op)
		room -= len(op.ValueBytes())
	}
	unsettled, err := l.putUnsettled(ctx, entries)
	if err != nil {
		return nil, err
	}
	for _, op := range unsettled {
		with = append(slices.Clip(with), op)
		room -= len(op.KeyBytes()) + len(op.ValueBytes())
	}
	var ops []clientv3.Op
	if len(entries) > 0 {
		op, err := l.store.putValue(ctx, journalPrefix(l.run.ID)+number, entries)
		if err != nil {
			return nil, err
		}
		ops = append(ops, op)
	}
	// Each stack may need a head, a version and a redo.
	most := maxOps - len(with) - 1 - 3*len(updates)
	for _, u := range updates {
		puts, size, err := l.fit(ctx, u.name, u.changes, most, room)
		if err == nil && len(puts) < len(u.changes) {
			rest = append(rest, u)
			puts, size, err = l.redo(ctx, u, room)
		}
		if err != nil {
			return nil, err
		}
		head, err := l.head(ctx, u.loaded)
		if err != nil {
			return nil, err
		}
		ops = append(append(ops, puts...), head...)
		most -= len(puts)
		room -= size
	}
	if err := l.write(ctx, append(ops, with...)...); err != nil {
		return nil, err
	}
	for _, u := range updates {
		u.version = u.ownVersion()
		u.versioned = true
	}
	return rest, nil
}

// ownVersion is the version of the stack that the run makes.
func (st *loaded) ownVersion() int64 {
	if st.versioned {
		return st.version
	}
	return st.version + 1
}

// head gives the operations that mark a stack as changed by the run.
func (l *Log) head(ctx context.Context, st *loaded) ([]clientv3.Op, error) {
	version := st.ownVersion()
	head := clientv3.OpPut(headKey(st.name), strconv.FormatInt(version, 10))
	if st.versioned {
		return []clientv3.Op{head}, nil
	}
	op, err := l.store.putValue(ctx, versionKey(st.name, version), journal.Version{Version: version, Run: l.run.ID, Command: l.run.Command, Time: time.Now().UTC()})
	return []clientv3.Op{head, op}, err
}

// redo gives the operation that stores an update whole.
func (l *Log) redo(ctx context.Context, u update, room int) (ops []clientv3.Op, size int, err error) {
	plain, err := wire.Marshal(u.changes)
	if err != nil {
		return nil, 0, err
	}
	op, size, err := l.store.putWithin(ctx, stackPrefix(u.name)+redoName, plain, min(room, chunkSize))
	return []clientv3.Op{op}, size, err
}

// splitValues takes the recorded values out of a commit's entries.
func splitValues(all []journal.Entry) (entries []journal.Entry, values []*journal.Value) {
	entries = make([]journal.Entry, 0, len(all))
	for _, e := range all {
		if e.Value != nil {
			values = append(values, e.Value)
		} else {
			entries = append(entries, e)
		}
	}
	return entries, values
}

// fit returns the operations for as many of a stack's changes as a number of operations
// and of bytes allow, and their size.
func (l *Log) fit(ctx context.Context, stack string, changes []change, most, room int) (ops []clientv3.Op, total int, err error) {
	prefix := stackPrefix(stack)
	for _, c := range changes[:min(len(changes), max(most, 0))] {
		op, size := clientv3.OpDelete(prefix+c.Name), len(prefix)+len(c.Name)
		if len(c.Value) > 0 {
			if op, size, err = l.store.put(ctx, prefix+c.Name, c.Value); err != nil {
				return nil, 0, err
			}
		}
		if total+size > room {
			break
		}
		total += size
		ops = append(ops, op)
	}
	return ops, total, nil
}

// spread writes a stack's redo to its keys. Readers see no difference, since
// they lay the redo over what they find.
func (l *Log) spread(ctx context.Context, stack string, changes []change) error {
	for len(changes) > 0 {
		ops, _, err := l.fit(ctx, stack, changes, maxOps, txnBytes)
		if err == nil {
			err = l.write(ctx, ops...)
		}
		if err != nil {
			return err
		}
		changes = changes[len(ops):]
	}
	return l.write(ctx, deleteAll(stackPrefix(stack)+redoName)...)
}
