package state

import (
	"bytes"
	"crypto/rand"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

func TestRecordedValuesReachTheNextOwnerAndEndWithTheRun(t *testing.T) {
	b := newBench(t)
	l := must(b.begin(b.owner))
	// Random bytes do not compress, so they are stored in chunks.
	file := make([]byte, 2*chunkSize)
	_, _ = rand.Read(file)
	entries := append(edit(many(3)), journal.Entry{Value: &journal.Value{Key: "file", Data: file}})
	check(t, l.Commit(t.Context(), entries, nil, nil))
	check(t, l.Commit(t.Context(), []journal.Entry{{Value: &journal.Value{Key: "again", SameAs: "file"}}}, nil, nil))

	heir, _ := b.newOwner("heir")
	l = must(b.TakeOver(t.Context(), heir, must(b.Active(t.Context(), ""))[0]))
	_, past, err := l.Load(t.Context())
	if err != nil || !bytes.Equal(past.Values["file"], file) || !bytes.Equal(past.Values["again"], file) {
		t.Fatalf("the heir finds %d values, or other ones; error %v", len(past.Values), err)
	}
	b.end(l)
	if kept := must(b.Journal(t.Context(), l.Run().ID)); len(kept) != 1 {
		t.Errorf("the journal keeps %d entries, want only the edit", len(kept))
	}
	for _, prefix := range []string{savedPrefix(l.Run().ID), chunksPrefix} {
		if left := must(b.etcd.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Count; left > 0 {
			t.Errorf("%d keys are left under %s", left, prefix)
		}
	}
}
