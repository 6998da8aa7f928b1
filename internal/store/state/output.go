package state

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// outputPage is how many parts of a run's output are read at once. Each may be large.
const outputPage = 32

func outputPrefix(run string) string { return folder("output", run) }

// KeepOutput stores the next part of what the run has told its followers. Each owner
// numbers its parts from 0. It does not wait for a commit, and holds none up.
func (l *Log) KeepOutput(ctx context.Context, run string, epoch uint32, number int, part any) error {
	op, err := l.store.putValue(ctx, fmt.Sprintf("%s%08x%08x", outputPrefix(run), epoch, number), part)
	if err != nil {
		return err
	}
	resp, err := l.store.txn(ctx, []clientv3.Cmp{l.fence}, []clientv3.Op{op}, nil)
	if err == nil && !resp.Succeeded {
		return ErrFenced
	}
	return err
}

// Output gives some of the parts of a run's output after a place, and the place of the last.
func Output[Part any](ctx context.Context, s *Store, run, after string) (parts []Part, last string, err error) {
	return page[Part](ctx, s, outputPrefix(run), after, outputPage)
}
