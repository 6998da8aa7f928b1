package lease_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/test/etcdtest"
)

const patience = time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out until %s", what)
		}
	}
}

func newSession(t testing.TB, client *clientv3.Client, key string, ttl time.Duration) *lease.Session {
	t.Helper()
	s, err := lease.NewSession(t.Context(), client, key, "", ttl)
	check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Close(ctx)
	})
	return s
}

func holds(t testing.TB, client *clientv3.Client, cmp clientv3.Cmp, ops ...clientv3.Op) bool {
	t.Helper()
	resp, err := client.Txn(t.Context()).If(cmp).Then(ops...).Commit()
	check(t, err)
	return resp.Succeeded
}

func isDone(s *lease.Session) bool {
	select {
	case <-s.Done():
		return true
	default:
		return false
	}
}

func TestSessionEndsWithItsLease(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t)
	s := newSession(t, client, "alive", 5*time.Second)
	if _, err := lease.NewSession(t.Context(), client, "alive", "", time.Minute); err == nil {
		t.Error("two sessions share a key")
	}
	if !holds(t, client, s.Fence()) {
		t.Error("the fence of a live session does not hold")
	}
	_, err := client.Revoke(t.Context(), s.Lease())
	check(t, err)
	newSession(t, client, "alive", time.Minute)
	if holds(t, client, s.Fence()) {
		t.Error("the fence holds for a successor's key")
	}
	eventually(t, "the session is done", func() bool { return isDone(s) })
	if s.Valid() {
		t.Error("valid when done")
	}
	check(t, s.Close(t.Context()))
}

func TestSessionOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	client := server.Client()
	s := newSession(t, client, "alive", 5*time.Second)
	server.Stop()
	eventually(t, "the session is in doubt", func() bool { return !s.Valid() })
	server.Restart()
	client.ActiveConnection().ResetConnectBackoff()
	eventually(t, "the session is valid again", func() bool { return s.Valid() || isDone(s) })
	if isDone(s) || !holds(t, client, s.Fence()) {
		t.Error("the session ended")
	}
}

func TestBarrier(t *testing.T) {
	t.Parallel()
	client, ctx := etcdtest.Client(t), t.Context()
	holder := newSession(t, client, "worker", time.Minute)
	b := lease.NewBarrier(client, "b/a", holder.Key())
	open := func() bool {
		ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		return errors.Is(b.Wait(ctx), context.DeadlineExceeded)
	}
	check(t, lease.NewBarrier(client, "b/ab", holder.Key()).Add(ctx, "another's"))
	check(t, b.Wait(ctx))

	var children []string
	for i := range 300 {
		children = append(children, fmt.Sprint("child", i))
	}
	check(t, b.Add(ctx, append(children, children[0])...))
	var waiters sync.WaitGroup
	wait := func(want error) {
		waiters.Go(func() {
			if err := b.Wait(ctx); !errors.Is(err, want) {
				t.Errorf("Wait gave %v, want %v", err, want)
			}
		})
	}
	wait(nil)
	check(t, b.Done(ctx, children[1:]...))
	if !open() {
		t.Error("closed with a child unfinished")
	}
	check(t, b.Done(ctx, children[0]))
	waiters.Wait()

	// A new owner replays everything, and one more.
	b = lease.NewBarrier(client, "b/a", holder.Key())
	check(t, b.Add(ctx, append(children, "late")...))
	if !open() {
		t.Error("the late child was lost")
	}
	check(t, b.Done(ctx, "late"))
	check(t, b.Wait(ctx))

	check(t, b.Add(ctx, "never done"))
	wait(lease.ErrLost)
	open()
	check(t, holder.Close(ctx))
	waiters.Wait()
	if err := b.Add(ctx, "after"); !errors.Is(err, lease.ErrLost) {
		t.Errorf("Add gave %v", err)
	}
}
