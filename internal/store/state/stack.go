package state

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Stack is a stack as it was read.
type Stack struct {
	journal.Stack
	// Revision is 0 if the stack does not exist.
	Revision int64
	version  int64
	// redo is a commit that has been made but not spread over its keys.
	redo []change
	// readAt is the etcd revision of the read.
	readAt int64
}

// change sets or, if Value is empty, deletes one of a stack's keys.
type change struct {
	// Name is the key without the stack's prefix.
	Name  string `msgpack:"name"`
	Value []byte `msgpack:"value,omitempty"`
}

// Revision returns a stack's revision, which is 0 if it does not exist.
func (s *Store) Revision(ctx context.Context, stack string) (int64, error) {
	head, err := s.head(ctx, stack)
	return head.Revision, err
}

func (s *Store) head(ctx context.Context, stack string) (Stack, error) {
	resp, err := s.get(ctx, headKey(stack))
	if err != nil {
		return Stack{}, err
	}
	st := Stack{Stack: journal.NewStack(), readAt: resp.Header.Revision}
	if len(resp.Kvs) > 0 {
		st.Revision = resp.Kvs[0].ModRevision
		st.version, err = strconv.ParseInt(string(resp.Kvs[0].Value), 10, 64)
	}
	return st, err
}

// Read returns a stack as it is, or as a version of its history left it.
func (s *Store) Read(ctx context.Context, stack string, version int64) (st Stack, err error) {
	err = steadily(func() error {
		if st, err = s.read(ctx, stack); err != nil || version == 0 {
			return err
		}
		return s.rewind(ctx, stack, st, version)
	})
	if err != nil {
		return Stack{}, fmt.Errorf("stack %q: %w", stack, err)
	}
	return st, nil
}

func (s *Store) read(ctx context.Context, stack string) (Stack, error) {
	st, err := s.head(ctx, stack)
	if err != nil {
		return st, err
	}
	prefix := stackPrefix(stack)
	values := map[string][]byte{}
	err = s.scan(ctx, prefix, st.readAt, func(kv *mvccpb.KeyValue, revision int64) (err error) {
		values[string(kv.Key[len(prefix):])], err = s.open(ctx, kv, revision)
		return err
	})
	if err != nil {
		return st, err
	}
	if redo, ok := values[redoName]; ok {
		if err := wire.Unmarshal(redo, &st.redo); err != nil {
			return st, err
		}
		delete(values, redoName)
	}
	for _, c := range st.redo {
		values[c.Name] = c.Value
	}
	for name, value := range values {
		if err := st.decode(name, value); err != nil {
			return st, fmt.Errorf("reading %s%s: %w", prefix, name, err)
		}
	}
	if len(st.Pending) == 0 {
		return st, nil
	}
	calls, err := list[journal.Unsettled](ctx, s, unsettledPrefix(stack), st.readAt)
	st.NoteUnsettled(calls)
	return st, err
}

func (st Stack) decode(name string, value []byte) (err error) {
	switch {
	case len(value) == 0:
	case strings.HasPrefix(name, recordFolder):
		var w engine.Write
		err = wire.Unmarshal(value, &w)
		st.Records[w.Key] = w.Value
	case strings.HasPrefix(name, pendingFolder):
		p := &journal.Pending{}
		err = wire.Unmarshal(value, p)
		st.Pending[p.Address] = p
	default:
		err = fmt.Errorf("this release does not know that kind of key")
	}
	return err
}

// changes encodes the present values of the records and pending creates that
// applied entries have touched.
func (s *Store) changes(st journal.Stack, entries []journal.Entry) ([]change, error) {
	touched := map[string]any{}
	for _, e := range entries {
		for _, w := range e.Undo {
			name := recordFolder + s.Name(w.Key)
			touched[name] = nil
			if value, ok := st.Records[w.Key]; ok {
				touched[name] = &engine.Write{Key: w.Key, Value: value}
			}
		}
		for _, m := range e.Unmark {
			name := pendingFolder + s.Name(m.Address)
			touched[name] = nil
			if p, ok := st.Pending[m.Address]; ok {
				touched[name] = p
			}
		}
	}
	changes := make([]change, 0, len(touched))
	for _, name := range slices.Sorted(maps.Keys(touched)) {
		c := change{Name: name}
		if v := touched[name]; v != nil {
			var err error
			if c.Value, err = wire.Marshal(v); err != nil {
				return nil, err
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (s *Store) rewind(ctx context.Context, stack string, st Stack, version int64) error {
	versions, err := list[journal.Version](ctx, s, versionsPrefix(stack), st.readAt)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(versions, func(v journal.Version) bool { return v.Version == version })
	if i < 0 {
		return fmt.Errorf("there is no version %d; \"flotilla state history\" lists those that are kept", version)
	}
	for _, v := range slices.Backward(versions[i+1:]) {
		entries, err := s.journal(ctx, v.Run, st.readAt)
		if err != nil {
			return err
		}
		run, err := s.Run(ctx, v.Run)
		if err != nil {
			return err
		}
		folder, _ := run.FolderOf(stack)
		st.Rewind(journal.Of(folder, entries))
	}
	return nil
}

// History lists a stack's kept versions, oldest first.
func (s *Store) History(ctx context.Context, stack string) ([]journal.Version, error) {
	return list[journal.Version](ctx, s, versionsPrefix(stack), 0)
}

// Stacks lists the stacks' names.
func (s *Store) Stacks(ctx context.Context) ([]string, error) {
	var names []string
	err := s.scan(ctx, headsPrefix, 0, func(kv *mvccpb.KeyValue, _ int64) error {
		name, err := url.PathUnescape(string(kv.Key[len(headsPrefix):]))
		names = append(names, name)
		return err
	}, clientv3.WithKeysOnly())
	slices.Sort(names)
	return names, err
}

// Notices returns what the next run of a stack must tell the user.
func (s *Store) Notices(ctx context.Context, stack string) ([]string, error) {
	return list[string](ctx, s, noticesPrefix(stack), 0)
}
