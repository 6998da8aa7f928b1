package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// Log is an owner's hold on a run, and the only way to write for it. Every write
// is fenced, and fails with ErrFenced once the hold is lost. It is safe for
// concurrent use.
type Log struct {
	store *Store
	fence clientv3.Cmp

	mu     sync.Mutex
	run    journal.Run
	active Active
	// stacks holds the run's by their folders, once they are loaded.
	stacks map[string]*loaded
}

// loaded is a stack as of the run's last Commit.
type loaded struct {
	Stack
	name string
	// versioned says that the run has made a version of it.
	versioned bool
}

// Epoch counts the run's owners, from 1.
func (l *Log) Epoch() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active.Epoch
}

// Run returns the run's description.
func (l *Log) Run() journal.Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.run
}

// Load reads the run's stacks, and must come before any Commit. It returns them by their
// folders as the run first found them, with their present revisions, and what earlier owners did.
func (l *Log) Load(ctx context.Context) (found map[string]Stack, past journal.Past, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found = map[string]Stack{}
	l.stacks = map[string]*loaded{}
	for folder, name := range l.run.Folders() {
		st, err := l.load(ctx, name)
		if err != nil {
			return nil, past, err
		}
		l.stacks[folder] = st
		first := st.Stack
		first.Stack = st.Clone()
		found[folder] = first
	}
	if l.active.Epoch == 1 {
		return found, journal.Recall(nil), nil
	}
	entries, err := l.store.Journal(ctx, l.run.ID)
	if err != nil {
		return nil, past, err
	}
	for i, e := range slices.Backward(entries) {
		found[e.Folder].Rewind(entries[i : i+1])
	}
	values, err := list[[]journal.Value](ctx, l.store, valuesPrefix(l.run.ID), 0)
	for _, value := range slices.Concat(values...) {
		entries = append(entries, journal.Entry{Value: &value})
	}
	return found, journal.Recall(entries), err
}

func (l *Log) load(ctx context.Context, name string) (st *loaded, err error) {
	st = &loaded{name: name}
	if st.Stack, err = l.store.Read(ctx, name, 0); err != nil {
		return nil, err
	}
	if l.active.Epoch > 1 {
		var latest journal.Version
		if _, err := l.store.getValue(ctx, versionKey(name, st.version), &latest); err != nil {
			return nil, err
		}
		st.versioned = latest.Run == l.run.ID
	}
	if l.run.Changes && st.redo != nil {
		err = l.spread(ctx, name, st.redo)
	}
	return st, err
}

// Pending lists the pending creates as of the last Commit, under qualified addresses.
func (l *Log) Pending() (all []engine.Pending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, folder := range slices.Sorted(maps.Keys(l.stacks)) {
		for _, p := range l.stacks[folder].PendingList() {
			p.Address = engine.Qualified(folder, p.Address)
			all = append(all, p)
		}
	}
	return all
}

// Update changes the run's description.
func (l *Log) Update(ctx context.Context, edit func(*journal.Run)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.run)
	op, err := l.store.putValue(ctx, runsPrefix+l.run.ID, l.run)
	if err != nil {
		return err
	}
	return l.write(ctx, op)
}

// Save keeps a value until the run ends.
func (l *Log) Save(ctx context.Context, name string, value []byte) error {
	op, _, err := l.store.put(ctx, savedPrefix(l.Run().ID)+name, value)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(ctx, op)
}

// Saved returns what any owner saved under a name, or nil.
func (l *Log) Saved(ctx context.Context, name string) ([]byte, error) {
	return l.store.getPlain(ctx, savedPrefix(l.Run().ID)+name)
}

// SavedUnder returns all that was saved under names with a prefix, by the rest of the name.
func (l *Log) SavedUnder(ctx context.Context, prefix string) (map[string][]byte, error) {
	prefix = savedPrefix(l.Run().ID) + prefix
	values := map[string][]byte{}
	err := l.store.scan(ctx, prefix, 0, func(kv *mvccpb.KeyValue, revision int64) (err error) {
		values[string(kv.Key[len(prefix):])], err = l.store.open(ctx, kv, revision)
		return err
	})
	return values, err
}

// Notify leaves a notice for the stack's next run.
func (l *Log) Notify(ctx context.Context, text string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	op, err := l.store.putValue(ctx, noticesPrefix(l.run.Stack)+l.store.Name(text), text)
	if err != nil {
		return err
	}
	return l.write(ctx, op)
}

// DeleteStack forgets the stack and its history.
func (l *Log) DeleteStack(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := l.run.Stack
	return l.write(ctx, append(deleteAll(stackPrefix(name), versionsPrefix(name), noticesPrefix(name)), clientv3.OpDelete(headKey(name)))...)
}

// End closes the run and frees its stacks. told lists those whose notices the ending
// carries, which are then forgotten.
func (l *Log) End(ctx context.Context, ending engine.Ending, told []string, edit func(*journal.Run)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.run)
	id := l.run.ID
	record, err := l.store.putValue(ctx, runsPrefix+id, l.run)
	if err != nil {
		return err
	}
	last, err := l.store.putValue(ctx, endingsPrefix+id, ending)
	if err != nil {
		return err
	}
	ops := append(deleteAll(savedPrefix(id)), record, last,
		clientv3.OpDelete(l.active.key()), clientv3.OpDelete(BarriersPrefix+id+"/", clientv3.WithPrefix()))
	if l.run.Changes {
		for _, name := range l.run.Folders() {
			ops = append(ops, clientv3.OpDelete(lockKey(name)))
		}
		// Those that find no room are told again.
		for _, name := range told[:min(len(told), nestSize)] {
			ops = append(ops, deleteAll(noticesPrefix(name))...)
		}
	}
	resp, err := l.store.txn(ctx, []clientv3.Cmp{l.fence, l.active.unchanged()}, nested(ops), []clientv3.Op{clientv3.OpGet(l.active.key())})
	if err == nil && !resp.Succeeded && firstValue(resp, 0) != nil {
		return ErrFenced
	}
	return err
}

func (l *Log) write(ctx context.Context, ops ...clientv3.Op) error {
	next := l.active
	next.writes++
	return l.advance(ctx, next, ops)
}

// etcd allows 128 operations in a transaction, and those that are left over in
// each transaction nested in it.
const (
	nestSize = 96
	maxOps   = 30 * nestSize
)

func nested(ops []clientv3.Op) (nests []clientv3.Op) {
	// Some operations of permits are transactions themselves, so keep room for one.
	if len(ops) <= nestSize {
		return slices.Clip(ops)
	}
	for nest := range slices.Chunk(ops, nestSize) {
		nests = append(nests, clientv3.OpTxn(nil, nest, nil))
	}
	return nests
}

func (l *Log) advance(ctx context.Context, next Active, ops []clientv3.Op) error {
	resp, err := l.store.txn(ctx,
		[]clientv3.Cmp{l.fence, l.active.unchanged()},
		append(nested(ops), clientv3.OpPut(next.key(), next.value())),
		[]clientv3.Op{clientv3.OpGet(next.key())})
	if err == nil && !resp.Succeeded && string(firstValue(resp, 0)) != next.value() {
		err = ErrFenced
	}
	if err == nil {
		l.active = next
	} else if !Full(err) && !errors.Is(err, ErrFenced) {
		// The transaction may yet land. No other may follow under the same count.
		l.active.Owner = ""
	}
	return err
}

func versionKey(stack string, version int64) string {
	return fmt.Sprintf("%s%016d", versionsPrefix(stack), version)
}
