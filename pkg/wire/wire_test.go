package wire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestEveryKindOfValuePassesTheCheck(t *testing.T) {
	values := []any{nil, true, 1, -1, -100, 200, -1000, 60000, 1 << 20, -1 << 20, int64(math.MinInt64), uint64(math.MaxUint64),
		float32(1.5), 1.1, time.Unix(1, 0), time.Unix(1, 1), time.Unix(1<<40, 1)}
	for _, n := range []int{0, 3, 20, 40, 300, 70000} {
		m := map[int]bool{}
		for i := range n {
			m[i] = true
		}
		values = append(values, strings.Repeat("x", n), make([]byte, n), make([]int, n), m)
	}
	for _, v := range values {
		data, err := Marshal([]any{v, "end"})
		if err != nil {
			t.Fatal(err)
		}
		if err := check(data); err != nil {
			t.Errorf("%T in %d bytes: %v", v, len(data), err)
		}
		if check(data[:len(data)-5]) == nil {
			t.Errorf("%T in %d bytes passes when cut short", v, len(data))
		}
	}
}

func TestHostileClaimsAreRefusedWithoutAllocating(t *testing.T) {
	for name, data := range map[string][]byte{
		"array":  {0xdd, 0xff, 0xff, 0xff, 0xff},
		"map":    {0xdf, 0xff, 0xff, 0xff, 0xff},
		"bytes":  {0xc6, 0xff, 0xff, 0xff, 0xff},
		"string": {0xdb, 0xff, 0xff, 0xff, 0xff},
		"depth":  append(bytes.Repeat([]byte{0x91}, 1_000_000), 0),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var v any
		err := Unmarshal(data, &v)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 1<<20 {
			t.Errorf("%s: error %v after allocating %d bytes", name, err, allocated)
		}
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	data, _ := Marshal(map[string]any{"version": Version + 1, "kind": []int{1}})
	_, err := new(Assembler).Add(data)
	if !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), "wire version 2") {
		t.Errorf("got %v", err)
	}
}

func TestAssemblerDropsAMessageThatLostAFrame(t *testing.T) {
	large := Message{Kind: "large", ID: 1, Trace: "t", Body: bytes.Repeat([]byte("abc"), 1000)}
	again := large
	again.ID = 3
	small := Message{Kind: "small", ID: 2, Body: []byte("x")}
	frames := func(m Message) [][]byte {
		f, err := Frames(m, frameOverhead+1000)
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	l, s, g := frames(large), frames(small), frames(again)
	var a Assembler
	var got []Message
	for _, f := range [][]byte{l[0], l[2], g[0], s[0], g[1], g[1], g[2]} {
		m, err := a.Add(f)
		if err != nil {
			t.Fatal(err)
		}
		if m != nil {
			got = append(got, *m)
		}
	}
	if !reflect.DeepEqual(got, []Message{small, again}) || !a.Idle() {
		t.Errorf("got %d messages; idle is %v", len(got), a.Idle())
	}
}

func TestNamesCannotWidenASubject(t *testing.T) {
	p := Peer{Role: Client, User: "a.b *>", ID: "x"}
	back, err := Sender(p.Outbox(AnyCoordinator))
	if want := "flotilla.to.client.a_b___.x"; err != nil || p.Inbox() != want || back.Inbox() != want {
		t.Errorf("inboxes are %q and %q; error %v", p.Inbox(), back.Inbox(), err)
	}
}

func FuzzAssembler(f *testing.F) {
	frames, _ := Frames(Message{Kind: "k", ID: 1, Body: []byte{0x81, 0xa1, 'a', 0x92, 1, 2}}, 4096)
	f.Add(frames[0])
	f.Add([]byte{0x81, 0x91, 1, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		var v any
		_ = Unmarshal(data, &v)
		m, err := new(Assembler).Add(data)
		if m != nil && (err != nil || len(m.Body) > len(data)) {
			t.Errorf("%d bytes gave a body of %d and the error %v", len(data), len(m.Body), err)
		}
	})
}
