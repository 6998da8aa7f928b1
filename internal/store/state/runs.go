package state

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

var (
	// ErrFenced says that the owner's lease has ended or the run has passed to another.
	ErrFenced = errors.New("this coordinator no longer owns the run")
	// ErrExists says that a run with that id has been started before.
	ErrExists = errors.New("the run exists")
	// ErrNoRun is wrapped by the error for a run that never was, or has expired.
	ErrNoRun = errors.New("no such run")
)

// Owner is a coordinator under one lease.
type Owner struct {
	ID    string
	Fence clientv3.Cmp
}

// Active is a run that has not ended.
type Active struct {
	Run   string
	Owner string
	Epoch uint32
	// writes counts the owner's transactions. Each compares the count, so that one
	// whose answer was lost can be repeated, and none can overtake another.
	writes uint32
}

func (a Active) key() string   { return activePrefix + a.Run }
func (a Active) value() string { return fmt.Sprintf("%s %d %d", a.Owner, a.Epoch, a.writes) }

func (a Active) unchanged() clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(a.key()), "=", a.value())
}

// Active lists the runs that have not ended: all of them, or the one named.
func (s *Store) Active(ctx context.Context, run string) ([]Active, error) {
	var all []Active
	err := s.scan(ctx, activePrefix+run, 0, func(kv *mvccpb.KeyValue, _ int64) error {
		a := Active{Run: string(kv.Key[len(activePrefix):])}
		if _, err := fmt.Sscan(string(kv.Value), &a.Owner, &a.Epoch, &a.writes); err != nil {
			return fmt.Errorf("reading %s: %w", kv.Key, err)
		}
		if run == "" || a.Run == run {
			all = append(all, a)
		}
		return nil
	})
	return all, err
}

// Run returns a run's description.
func (s *Store) Run(ctx context.Context, id string) (run journal.Run, err error) {
	found, err := s.getValue(ctx, runsPrefix+id, &run)
	if err == nil && !found {
		err = fmt.Errorf("%w as %q; \"flotilla runs\" lists those that are kept", ErrNoRun, id)
	}
	return run, err
}

// Runs lists the kept runs, oldest first.
func (s *Store) Runs(ctx context.Context) ([]journal.Run, error) {
	runs, err := list[journal.Run](ctx, s, runsPrefix, 0)
	slices.SortStableFunc(runs, func(a, b journal.Run) int { return a.Started.Compare(b.Started) })
	return runs, err
}

// Ending returns how a run ended, or nil if it has not.
func (s *Store) Ending(ctx context.Context, id string) (*engine.Ending, error) {
	var ending engine.Ending
	if found, err := s.getValue(ctx, endingsPrefix+id, &ending); !found {
		return nil, err
	}
	return &ending, nil
}

// Journal returns a run's entries.
func (s *Store) Journal(ctx context.Context, run string) (entries []journal.Entry, err error) {
	err = steadily(func() error {
		entries, err = s.journal(ctx, run, 0)
		return err
	})
	return entries, err
}

func (s *Store) journal(ctx context.Context, run string, revision int64) ([]journal.Entry, error) {
	groups, err := list[[]journal.Entry](ctx, s, journalPrefix(run), revision)
	return slices.Concat(groups...), err
}

// Begin records a new run with the values that a later owner will need. A run
// that changes its stacks takes their locks, or fails with engine.ErrBusy.
func (s *Store) Begin(ctx context.Context, owner Owner, run journal.Run, saved map[string][]byte) (*Log, error) {
	return s.begin(ctx, owner, run, saved, false)
}

// BeginSettled is Begin for a run that makes calls. If that may change its stack, it
// fails with engine.ErrUnsettled while the stack has unsettled calls or takes late results.
func (s *Store) BeginSettled(ctx context.Context, owner Owner, run journal.Run, saved map[string][]byte) (*Log, error) {
	return s.begin(ctx, owner, run, saved, run.Changes)
}

func (s *Store) begin(ctx context.Context, owner Owner, run journal.Run, saved map[string][]byte, settled bool) (*Log, error) {
	run.Owner = owner.ID
	l := &Log{store: s, fence: owner.Fence, run: run, active: Active{Run: run.ID, Owner: owner.ID, Epoch: 1}}
	then, err := l.opening(ctx, saved)
	if err != nil {
		return nil, err
	}
	for {
		when := []clientv3.Cmp{owner.Fence, absent(runsPrefix + run.ID)}
		if run.Changes {
			vacant, err := s.vacancy(ctx, run, settled)
			if err != nil {
				return nil, err
			}
			when = append(when, vacant...)
		}
		resp, err := s.txn(ctx, when, then, []clientv3.Op{
			clientv3.OpGet(l.active.key()), clientv3.OpGet(runsPrefix + run.ID), clientv3.OpTxn([]clientv3.Cmp{owner.Fence}, nil, nil),
		})
		switch {
		case err != nil:
			return nil, err
		case resp.Succeeded || string(firstValue(resp, 0)) == l.active.value():
			return l, nil
		case firstValue(resp, 1) != nil:
			return nil, ErrExists
		case !resp.Responses[2].GetResponseTxn().Succeeded:
			return nil, ErrFenced
		}
		// With no obstacle, the lock has come free since, or was another stack's.
		if err := s.obstacle(ctx, run, settled); err != nil {
			return nil, err
		}
	}
}

// opening gives the operations that begin the run.
func (l *Log) opening(ctx context.Context, saved map[string][]byte) ([]clientv3.Op, error) {
	record, err := l.store.putValue(ctx, runsPrefix+l.run.ID, l.run)
	if err != nil {
		return nil, err
	}
	ops := []clientv3.Op{record, clientv3.OpPut(l.active.key(), l.active.value())}
	if l.run.Changes {
		for _, name := range l.run.Folders() {
			ops = append(ops, clientv3.OpPut(lockKey(name), l.run.ID))
		}
	}
	for name, value := range saved {
		op, _, err := l.store.put(ctx, savedPrefix(l.run.ID)+name, value)
		if err != nil {
			return nil, err
		}
		ops = append(ops, op)
	}
	return nested(ops), nil
}

func (s *Store) busy(ctx context.Context, stack, holder string, settled bool) error {
	detail := ""
	if run, err := s.Run(ctx, holder); err == nil {
		if settled && run.Command == journal.CommandLate {
			return engine.ErrUnsettled
		}
		detail = fmt.Sprintf(" (%s, from %s, since %s)", run.Command, run.Host, run.Started.UTC().Format("2006-01-02 15:04:05 MST"))
	}
	return fmt.Errorf("%w: stack %q is locked by run %s%s; follow it with \"flotilla attach %[3]s\", or stop it with \"flotilla cancel %[3]s\"",
		engine.ErrBusy, stack, holder, detail)
}

// TakeOver makes owner the owner of a run under the next epoch. It fails with
// ErrFenced if anyone has written for the run since it was listed.
func (s *Store) TakeOver(ctx context.Context, owner Owner, was Active) (*Log, error) {
	run, err := s.Run(ctx, was.Run)
	if err != nil {
		return nil, err
	}
	run.PassTo(owner.ID)
	record, err := s.putValue(ctx, runsPrefix+run.ID, run)
	if err != nil {
		return nil, err
	}
	l := &Log{store: s, fence: owner.Fence, run: run, active: was}
	if err := l.advance(ctx, Active{Run: run.ID, Owner: owner.ID, Epoch: was.Epoch + 1}, []clientv3.Op{record}); err != nil {
		return nil, err
	}
	return l, nil
}
