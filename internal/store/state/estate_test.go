package state

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// estateOf is a run on "a/stack", in the folder "a", and on the stacks numbered from first to last.
func estateOf(id string, first, last int) journal.Run {
	run := journal.Run{ID: id, Changes: true, Started: time.Now(), Stacks: map[string]string{"a": "a/stack"}}
	for i := first; i <= last; i++ {
		run.Stacks[fmt.Sprint(i)] = fmt.Sprint("stack-", i)
	}
	return run
}

func editIn(folder string, records map[string][]byte) journal.Entry {
	entry := edit(records)[0]
	entry.Folder = folder
	return entry
}

func TestAnEstateTakesAllItsLocksOrNone(t *testing.T) {
	b := newBench(t)
	alone := must(b.begin(b.owner))
	if _, err := b.BeginSettled(t.Context(), b.owner, estateOf("refused", 2, engine.MaxParts), nil); !errors.Is(err, engine.ErrBusy) {
		t.Fatalf("with one stack in use: %v", err)
	}
	b.end(alone)

	logs := make([]*Log, 4)
	var starting sync.WaitGroup
	for i := range logs {
		starting.Go(func() {
			var err error
			logs[i], err = b.BeginSettled(t.Context(), b.owner, estateOf(fmt.Sprint("rival-", i), 2, engine.MaxParts), nil)
			if err != nil && !errors.Is(err, engine.ErrBusy) {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if active := must(b.Active(t.Context(), "")); len(active) != 1 {
		t.Fatalf("these runs hold the same stacks: %v", active)
	}
	if _, err := b.begin(b.owner); !errors.Is(err, engine.ErrBusy) {
		t.Fatalf("a run on one of the estate's stacks: %v", err)
	}
	for _, l := range logs {
		if l != nil {
			b.end(l)
		}
	}
	b.end(must(b.begin(b.owner)))
}

func TestTheStacksOfAnEstateKeepTheirOwnRecordsAndHistory(t *testing.T) {
	b := newBench(t)
	first, second := map[string][]byte{"key": []byte("first")}, map[string][]byte{"key": []byte("second")}
	b.write(first)

	l := must(b.Begin(t.Context(), b.owner, estateOf("estate", 1, 8), nil))
	_, _, err := l.Load(t.Context())
	check(t, err)
	// Together these are too large for one transaction, though none is alone.
	entries, large := []journal.Entry{editIn("a", second)}, map[string][]byte{"key": noise(300 << 10)}
	for i := 1; i <= 8; i++ {
		entries = append(entries, editIn(fmt.Sprint(i), large))
	}
	check(t, l.Commit(t.Context(), entries, nil, nil))
	if got := must(b.Read(t.Context(), "stack-8", 0)).Records; !maps.EqualFunc(got, large, bytes.Equal) {
		t.Errorf("the last stack has %d records", len(got))
	}
	b.expect(0, second)
	b.expect(1, first)

	heir, _ := b.newOwner("heir")
	l = must(b.TakeOver(t.Context(), heir, must(b.Active(t.Context(), ""))[0]))
	found, _, err := l.Load(t.Context())
	if err != nil || string(found["a"].Records["key"]) != "first" || len(found["8"].Records) != 0 {
		t.Fatalf("the heir finds %q and %d records; error %v", found["a"].Records, len(found["8"].Records), err)
	}
	b.end(l)

	// One stack has no more use for the run, but it made the others' latest versions.
	for range keepRuns + 1 {
		b.write(map[string][]byte{"key": noise(8)})
	}
	check(t, b.Expire(t.Context(), time.Now()))
	must(b.Run(t.Context(), "estate"))
}
