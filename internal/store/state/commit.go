package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// txnBytes leaves room in a request for the journal's own value and for permits.
const txnBytes = 768 << 10

// Commit makes entries and the given operations atomically. While etcd is full it
// calls full, if that is not nil, and tries again: the entries may be all that
// anyone knows of an object. After an error the Log must not be used.
func (l *Log) Commit(ctx context.Context, entries []journal.Entry, with []clientv3.Op, full func(error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range entries {
		l.stack.Apply(&entries[i])
	}
	changes, err := l.store.changes(l.stack.Stack, entries)
	if err != nil {
		return err
	}
	if len(changes) > 0 && !l.run.Changes {
		return errors.New("a run that holds no lock tried to change its stack")
	}
	var rest []change
	err = whileFull(ctx, full, func() (err error) {
		rest, err = l.commit(ctx, entries, changes, with)
		return err
	})
	if err != nil || rest == nil {
		return err
	}
	return whileFull(ctx, full, func() error { return l.spread(ctx, rest) })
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

// commit makes the one transaction that decides a commit. If the changes do not
// fit in it, it stores them as the stack's redo, and returns them.
func (l *Log) commit(ctx context.Context, entries []journal.Entry, changes []change, with []clientv3.Op) (rest []change, err error) {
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
	ops, n, err := l.fit(ctx, changes, maxOps-len(with)-4, room)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	if n < len(changes) {
		ops, rest = nil, changes
		values[stackPrefix(l.run.Stack)+redoName] = changes
	}
	if len(entries) > 0 {
		values[journalPrefix(l.run.ID)+number] = entries
	}
	version := l.stack.version
	founding := l.run.Changes && version == 0 && slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.Edit != "" })
	if len(changes) > 0 || founding {
		if !l.versioned {
			version++
			values[versionKey(l.run.Stack, version)] = journal.Version{Version: version, Run: l.run.ID, Command: l.run.Command, Time: time.Now().UTC()}
		}
		ops = append(ops, clientv3.OpPut(headKey(l.run.Stack), strconv.FormatInt(version, 10)))
	}
	for key, v := range values {
		op, err := l.store.putValue(ctx, key, v)
		if err != nil {
			return nil, err
		}
		ops = append(ops, op)
	}
	if err := l.write(ctx, append(ops, with...)...); err != nil {
		return nil, err
	}
	l.versioned = l.versioned || version != l.stack.version
	l.stack.version = version
	return rest, nil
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

// fit returns the operations for as many changes as a number of operations and of bytes allow.
func (l *Log) fit(ctx context.Context, changes []change, most, room int) (ops []clientv3.Op, n int, err error) {
	prefix, total := stackPrefix(l.run.Stack), 0
	for _, c := range changes[:min(len(changes), most)] {
		op, size := clientv3.OpDelete(prefix+c.Name), len(prefix)+len(c.Name)
		if len(c.Value) > 0 {
			if op, size, err = l.store.put(ctx, prefix+c.Name, c.Value); err != nil {
				return nil, 0, err
			}
		}
		if total += size; total > room {
			break
		}
		ops = append(ops, op)
	}
	return ops, len(ops), nil
}

// spread writes the stack's redo to its keys. Readers see no difference, since
// they lay the redo over what they find.
func (l *Log) spread(ctx context.Context, changes []change) error {
	for len(changes) > 0 {
		ops, n, err := l.fit(ctx, changes, maxOps, txnBytes)
		if err == nil {
			err = l.write(ctx, ops...)
		}
		if err != nil {
			return err
		}
		changes = changes[n:]
	}
	return l.write(ctx, deleteAll(stackPrefix(l.run.Stack)+redoName)...)
}
