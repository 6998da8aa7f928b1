package state

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/test/etcdtest"
)

type bench struct {
	*Store
	t     *testing.T
	key   string
	owner Owner
	runs  int
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, key: seal.NewKey()}
	b.Store = must(Open(t.Context(), etcdtest.Client(t), must(seal.ParseRing(b.key))))
	b.owner, _ = b.newOwner("first")
	return b
}

func (b *bench) newOwner(id string) (Owner, *lease.Session) {
	session := must(lease.NewSession(b.t.Context(), b.etcd, "/owners/"+id, "", time.Hour))
	b.t.Cleanup(func() { _ = session.Close(b.t.Context()) })
	return Owner{ID: id, Fence: session.Fence()}, session
}

func (b *bench) begin(owner Owner) (*Log, error) {
	b.runs++
	run := journal.Run{ID: fmt.Sprintf("run-%04d", b.runs), Stack: "a/stack", Changes: true, Started: time.Now()}
	l, err := b.Begin(b.t.Context(), owner, run, map[string][]byte{"request": []byte("the request")})
	if err == nil {
		_, _, err = l.Load(b.t.Context())
	}
	return l, err
}

func (b *bench) end(l *Log) {
	check(b.t, l.End(b.t.Context(), engine.Ending{}, nil, func(r *journal.Run) { r.Ended = time.Now() }))
}

func edit(records map[string][]byte) []journal.Entry {
	var e engine.Edit
	for key, value := range records {
		e.Writes = append(e.Writes, engine.Write{Key: key, Value: value})
	}
	return []journal.Entry{journal.EditEntry("edit", e)}
}

func (b *bench) write(records map[string][]byte) {
	l := must(b.begin(b.owner))
	check(b.t, l.Commit(b.t.Context(), edit(records), nil, nil))
	b.end(l)
}

func (b *bench) expect(version int64, want map[string][]byte) {
	b.t.Helper()
	if got := must(b.Read(b.t.Context(), "a/stack", version)).Records; !maps.EqualFunc(got, want, bytes.Equal) {
		b.t.Fatalf("version %d has %d records, not the %d that were written", version, len(got), len(want))
	}
}

// stored gives the number and the content of etcd's keys that were written after a revision.
func (b *bench) stored(after int64) (keys int, content string) {
	resp := must(b.etcd.Get(b.t.Context(), "/flotilla/", clientv3.WithPrefix(), clientv3.WithMinModRev(after+1)))
	var all strings.Builder
	for _, kv := range resp.Kvs {
		all.Write(kv.Key)
		all.Write(kv.Value)
	}
	return len(resp.Kvs), all.String()
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b)
	return b
}

func many(n int) map[string][]byte {
	records := map[string][]byte{}
	for i := range n {
		records[fmt.Sprint("secret key ", i)] = fmt.Append(nil, "secret value ", i)
	}
	return records
}

func TestLargeEditsAreWholeSealedAndUndoable(t *testing.T) {
	b := newBench(t)
	first := many(3500)
	first["large"] = noise(2 << 20)
	b.write(first)
	b.expect(0, first)
	if _, content := b.stored(0); strings.Contains(content, "secret") {
		t.Error("etcd holds a record's key or value in clear")
	}

	second := maps.Clone(first)
	delete(second, "secret key 1")
	second["large"] = []byte("small now")
	b.write(map[string][]byte{"secret key 1": nil, "large": second["large"]})
	check(t, b.Sweep(t.Context(), time.Now().Add(time.Minute)))
	b.expect(0, second)
	b.expect(1, first)
	if _, content := b.stored(0); strings.Contains(content, chunksPrefix+stackPrefix("a/stack")) {
		t.Error("the chunks of a replaced value were not swept")
	}
}

func TestOneChangeWritesTheSameInAnyStack(t *testing.T) {
	written := func(size int) int {
		b := newBench(t)
		b.write(many(size))
		before := must(b.Now(t.Context()))
		b.write(map[string][]byte{"secret key 0": []byte("changed")})
		_, content := b.stored(before)
		return len(content)
	}
	if small, large := written(1), written(2000); large > small+16 {
		t.Errorf("one change wrote %d bytes in a stack of 1, and %d in a stack of 2,000", small, large)
	}
}

func TestAnOwnerThatDiesWhileSpreadingLeavesAWholeEdit(t *testing.T) {
	b := newBench(t)
	l, records := must(b.begin(b.owner)), many(3500)
	entries := edit(records)
	if rest := must(l.commit(t.Context(), entries, must(l.apply(entries)), nil)); len(rest) == 0 {
		t.Fatal("the edit fitted in one transaction")
	}
	b.expect(0, records)

	heir, _ := b.newOwner("heir")
	l = must(b.TakeOver(t.Context(), heir, must(b.Active(t.Context(), ""))[0]))
	found, past, err := l.Load(t.Context())
	if err != nil || len(found[""].Records) != 0 || !past.Edits["edit"] || string(must(l.Saved(t.Context(), "request"))) != "the request" {
		t.Fatalf("the heir finds %d records and the edits %v; error %v", len(found[""].Records), past.Edits, err)
	}
	b.end(l)
	b.expect(0, records)
	if must(b.Read(t.Context(), "a/stack", 0)).redo != nil {
		t.Error("the heir did not finish the edit")
	}
}

func TestAnOwnerIsFenced(t *testing.T) {
	for _, how := range []string{"lease ended", "taken over"} {
		b := newBench(t)
		owner, session := b.newOwner("doomed")
		l := must(b.begin(owner))
		if _, err := b.begin(b.owner); !errors.Is(err, engine.ErrBusy) || !strings.Contains(err.Error(), "run-0001") {
			t.Errorf("a second run of the stack gave %v", err)
		}
		if how == "lease ended" {
			check(t, session.Close(t.Context()))
		} else {
			must(b.TakeOver(t.Context(), b.owner, must(b.Active(t.Context(), "run-0001"))[0]))
		}
		commit := l.Commit(t.Context(), edit(many(1)), nil, nil)
		end := l.End(t.Context(), engine.Ending{}, nil, func(*journal.Run) {})
		if !errors.Is(commit, ErrFenced) || !errors.Is(end, ErrFenced) {
			t.Errorf("%s: the commit gave %v and the end %v", how, commit, end)
		}
		b.expect(0, nil)
	}
}

func TestTheKeyCanBeRotatedAndAWrongOneIsRefused(t *testing.T) {
	b := newBench(t)
	records := many(200)
	records["large"] = noise(1 << 20)
	b.write(records)
	next := seal.NewKey()
	open := func(keys string) (*Store, error) { return Open(t.Context(), b.etcd, must(seal.ParseRing(keys))) }
	if _, err := open(next); !errors.Is(err, seal.ErrWrongKey) {
		t.Fatalf("a wrong key gave %v", err)
	}
	must(must(open(next + "," + b.key)).Reseal(t.Context()))
	if _, err := open(b.key); !errors.Is(err, seal.ErrWrongKey) {
		t.Fatalf("the old key gave %v", err)
	}
	b.Store = must(open(next))
	b.expect(1, records)
}

func TestAThousandRunsLeaveTheSizeLevel(t *testing.T) {
	b := newBench(t)
	var keys, sizes []int
	for i := 1; i <= 1000; i++ {
		b.write(map[string][]byte{"record": noise(500)})
		if i%100 == 0 {
			check(t, b.Expire(t.Context(), time.Now()))
			n, content := b.stored(0)
			keys, sizes = append(keys, n), append(sizes, len(content))
		}
	}
	if keys[9] != keys[0] || sizes[9] > sizes[0]*101/100 {
		t.Errorf("after each 100 runs etcd had %v keys of %v bytes", keys, sizes)
	}
	versions := must(b.History(t.Context(), "a/stack"))
	if _, err := b.Read(t.Context(), "a/stack", versions[0].Version); err != nil || len(versions) != keepVersions {
		t.Errorf("%d versions are kept, and the oldest gives %v", len(versions), err)
	}
}
