package lease_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/test/etcdtest"
)

// process is a session with its permits, and the last that it heard of each ticket.
type process struct {
	*lease.Permits
	t       testing.TB
	client  *clientv3.Client
	session *lease.Session
	heard   sync.Map
}

func newProcess(t testing.TB, client *clientv3.Client, name string) *process {
	p := &process{t: t, client: client, session: newSession(t, client, name, time.Minute)}
	var err error
	p.Permits, err = lease.OpenPermits(t.Context(), p.session, "permits/", func(turns []lease.Turn) {
		for _, turn := range turns {
			if last, ok := p.heard.Swap(turn.ID, turn); ok && last.(lease.Turn).Ready {
				t.Errorf("%+v came after Ready", turn)
			}
		}
	})
	check(t, err)
	t.Cleanup(p.Close)
	return p
}

func (p *process) turn(id string) (turn lease.Turn) {
	p.t.Helper()
	eventually(p.t, id+" is placed", func() bool {
		v, ok := p.heard.Load(id)
		turn, _ = v.(lease.Turn)
		return ok
	})
	return turn
}

func (p *process) awaitReady(id string) {
	p.t.Helper()
	eventually(p.t, id+" is ready", func() bool { return p.turn(id).Ready })
}

func (p *process) enqueue(ids ...string) {
	p.t.Helper()
	var requests []lease.Request
	for _, id := range ids {
		requests = append(requests, lease.Request{ID: id, Claims: []lease.Claim{gateway}})
	}
	check(p.t, p.Enqueue(p.t.Context(), requests...))
}

func (p *process) take(id, holder string, quarantine time.Duration) bool {
	p.t.Helper()
	cmp, op := p.Take(id, holder, quarantine)
	return holds(p.t, p.client, cmp, op)
}

func (p *process) do(op clientv3.Op) {
	p.t.Helper()
	_, err := p.client.Do(p.t.Context(), op)
	check(p.t, err)
}

var gateway = lease.Claim{Key: "gw", Max: 1, Label: "gateway"}

func TestOneOrderAcrossProcesses(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t)
	a, b := newProcess(t, client, "a"), newProcess(t, client, "b")
	var ids []string
	want := lease.Lock{Key: "gw", Label: "gateway", Max: 1, Holders: []lease.Ticket{{ID: "first", Holder: "b"}}}
	for i := range 300 {
		ids = append(ids, fmt.Sprint(i))
		want.Waiters = append(want.Waiters, lease.Ticket{ID: ids[i]})
	}
	b.enqueue("first")
	b.awaitReady("first")
	b.take("first", "b", 0)
	a.enqueue(ids[:150]...)
	a.enqueue(slices.Concat([]string{"first"}, ids, ids)...)
	if turn := a.turn("299"); turn != (lease.Turn{ID: "299", Blocked: gateway, Ahead: 300}) {
		t.Errorf("placed as %+v", turn)
	}
	for _, p := range []*process{a, newProcess(t, client, "newcomer")} {
		if diff := cmp.Diff([]lease.Lock{want}, p.List()); diff != "" {
			t.Error(diff)
		}
	}

	a.do(a.Release("first"))
	a.awaitReady("0")
	b.enqueue("last")
	check(t, a.session.Close(t.Context()))
	b.awaitReady("last")
	if a.take("0", "b", 0) || a.take("never enqueued", "b", 0) {
		t.Error("took a ticket that had ended")
	}
	if err := a.Enqueue(t.Context(), lease.Request{ID: "x"}); !errors.Is(err, lease.ErrLost) {
		t.Errorf("Enqueue after the session gave %v", err)
	}
}

func TestHeldTicketEndsAQuarantineAfterItsHolder(t *testing.T) {
	t.Parallel()
	const quarantine = 700 * time.Millisecond
	for _, how := range []string{"holder dies", "expired"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			client := etcdtest.Client(t)
			owner, other := newProcess(t, client, "owner"), newProcess(t, client, "other")
			worker := newSession(t, client, "worker", time.Minute)
			owner.enqueue("held")
			owner.awaitReady("held")
			owner.take("held", worker.Key(), quarantine)
			owner.Close()
			check(t, owner.session.Close(t.Context()))
			other.enqueue("next")
			if other.turn("next").Ready {
				t.Fatal("the permit ended with the process that took it")
			}

			start := time.Now()
			if how == "expired" {
				other.do(other.Expire("held"))
				other.do(other.Expire("long gone"))
			} else {
				check(t, worker.Close(t.Context()))
			}
			other.awaitReady("next")
			if waited := time.Since(start); waited < quarantine {
				t.Errorf("the permit passed on after %s", waited)
			}
			other.do(other.Release("next"))
			eventually(t, "no ticket or mark is left", func() bool {
				resp, err := client.Get(t.Context(), "permits/t/", clientv3.WithPrefix())
				return err == nil && resp.Count == 0
			})
		})
	}
}

// lateWatcher starts a watch only when its gate is open.
type lateWatcher struct {
	clientv3.Watcher
	gate chan struct{}
}

func (w lateWatcher) Watch(ctx context.Context, key string, opts ...clientv3.OpOption) clientv3.WatchChan {
	select {
	case <-w.gate:
	case <-ctx.Done():
	}
	return w.Watcher.Watch(ctx, key, opts...)
}

func TestPermitsSurviveCompactionAndRestart(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	client, gate := server.Client(), make(chan struct{})
	other := newProcess(t, server.Client(), "other")
	other.enqueue("old")
	client.Watcher = lateWatcher{client.Watcher, gate}
	p := newProcess(t, client, "p")
	p.enqueue("z", "y", "x")
	other.do(other.Release("old"))
	resp, err := client.Put(t.Context(), "unrelated", "")
	check(t, err)
	_, err = client.Compact(t.Context(), resp.Header.Revision)
	check(t, err)
	close(gate)
	p.awaitReady("z")
	if turn := p.turn("x"); turn.Ahead != 2 {
		t.Errorf("after compaction: %+v", turn)
	}

	server.Restart()
	p.enqueue("w")
	p.do(p.Release("z"))
	p.awaitReady("y")
}

func TestRepeatedEnqueueDoesNotReviveATicket(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	direct := newProcess(t, server.Client(), "direct")
	var loseReply atomic.Bool
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Endpoint}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, call grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			err := call(ctx, method, req, reply, cc, opts...)
			if strings.HasSuffix(method, "/Txn") && loseReply.Swap(false) {
				direct.do(direct.Release("brief"))
				return rpctypes.ErrGRPCTimeout
			}
			return err
		}),
	}})
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	p := newProcess(t, client, "p")
	loseReply.Store(true)
	p.enqueue("brief")
	p.enqueue("next")
	if turn := p.turn("next"); !turn.Ready {
		t.Errorf("%+v, behind %+v", turn, p.List())
	}
}

func TestWhatCannotBeUnderstoodIsRefused(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t)
	p := newProcess(t, client, "p")
	if err := p.Enqueue(t.Context(), lease.Request{ID: "x", Claims: []lease.Claim{{Key: "k"}}}); err == nil {
		t.Error("a Max of 0 was accepted")
	}
	p.do(clientv3.OpPut("permits/t/0", `{"v":2}`))
	if _, err := lease.OpenPermits(t.Context(), p.session, "permits/", nil); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("with a newer ticket: %v", err)
	}
	eventually(t, "Enqueue refuses", func() bool { return p.Enqueue(t.Context()) != nil })
}
