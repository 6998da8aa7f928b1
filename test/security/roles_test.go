package security

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

var (
	ann         = wire.Peer{Role: wire.Client, User: "ann", ID: "1"}
	bob         = wire.Peer{Role: wire.Client, User: "bob", ID: "1"}
	worker      = wire.Peer{Role: wire.Worker, User: credentials.Worker, ID: "1"}
	coordinator = wire.Peer{Role: wire.Coordinator, User: credentials.Coordinator, ID: "1"}
)

func (f *fleet) natsAs(user, password string) (*nats.Conn, error) {
	return nats.Connect(f.natsURL, nats.UserInfo(user, password), nats.RootCAs(f.keys.Path(credentials.NATS, credentials.CAFile)),
		nats.Timeout(time.Minute), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
}

// allowed reports whether the server lets a peer's user publish or subscribe to a subject.
func (f *fleet) allowed(p wire.Peer, verb, subject string) bool {
	holder := p.User
	if p.Role == wire.Client {
		holder = credentials.Client(p.User)
	}
	conn, err := f.natsAs(p.User, f.password(holder))
	check(f, err)
	defer conn.Close()
	if verb == "publish" {
		err = conn.Publish(subject, nil)
	} else {
		_, err = conn.SubscribeSync(subject)
	}
	check(f, errors.Join(err, conn.FlushTimeout(time.Minute)))
	if err := conn.LastError(); err != nil && !errors.Is(err, nats.ErrPermissionViolation) {
		f.Fatal(err)
	}
	return conn.LastError() == nil
}

func TestNATSKeepsEachUserToItsOwnSubjects(t *testing.T) {
	f := startServers(t)
	expect := func(want bool, p wire.Peer, verb string, subjects ...string) {
		t.Helper()
		for _, subject := range subjects {
			if f.allowed(p, verb, subject) != want {
				t.Errorf("%s may %s to %s: want %v", p.User, verb, subject, want)
			}
		}
	}
	for _, p := range []wire.Peer{ann, worker} {
		expect(true, p, "publish", p.Outbox("c"))
		expect(true, p, "subscribe", p.Inbox())
		expect(false, p, "publish", p.Inbox(), "$JS.API.INFO", "$JS.API.STREAM.LIST", "$O.bucket.C.x", "_INBOX.x")
		expect(false, p, "subscribe", ">", "flotilla.>", "flotilla.to.*.*.*", wire.Outboxes("c"), p.Outbox("c"), "$O.>", "_INBOX.>")
		for _, other := range []wire.Peer{ann, bob, worker, coordinator, {Role: wire.Worker, User: "ann"}, {Role: wire.Client, User: credentials.Worker}} {
			if other != p {
				expect(false, p, "publish", other.Outbox("c"), other.Inbox())
				expect(false, p, "subscribe", other.Outbox("c"), other.Inbox())
			}
		}
		expect(true, coordinator, "publish", p.Inbox())
		expect(false, coordinator, "publish", p.Outbox("c"))
		expect(false, coordinator, "subscribe", p.Inbox())
	}
	expect(true, coordinator, "subscribe", wire.Outboxes("c"))
	expect(true, coordinator, "publish", "$JS.API.INFO")

	for user, password := range map[string]string{"": "", "ann": f.password(credentials.Client("bob")), "eve": "x"} {
		if conn, err := f.natsAs(user, password); err == nil || !strings.Contains(err.Error(), "Authorization Violation") {
			conn.Close()
			t.Errorf("the user %q with a wrong password got %v", user, err)
		}
	}
}

func TestEtcdKeepsEachRoleToItsOwnKeys(t *testing.T) {
	f, ctx := startServers(t), t.Context()
	const state, liveness = "/flotilla/data/a", "/flotilla/workers/w"
	asCoordinator, asWorker := f.etcdAs(credentials.Coordinator), f.etcdAs(credentials.Worker)
	owner, err := asCoordinator.Grant(ctx, 600)
	check(t, err)
	check(t, errOf(asCoordinator.Put(ctx, state, "x", clientv3.WithLease(owner.ID))))
	check(t, errOf(asWorker.Put(ctx, liveness, "x")))
	check(t, errOf(asCoordinator.Get(ctx, liveness)))

	for action, err := range map[string]error{
		"a worker reads state":              errOf(asWorker.Get(ctx, state)),
		"a worker lists everything":         errOf(asWorker.Get(ctx, "/flotilla/", clientv3.WithPrefix(), clientv3.WithKeysOnly())),
		"a worker writes state":             errOf(asWorker.Put(ctx, state, "y")),
		"a worker deletes state":            errOf(asWorker.Delete(ctx, state)),
		"a worker compares state":           errOf(asWorker.Txn(ctx).If(clientv3.Compare(clientv3.Value(state), "=", "x")).Commit()),
		"a worker reads in a transaction":   errOf(asWorker.Txn(ctx).Then(clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpGet(state)}, nil)).Commit()),
		"a worker watches state":            new(<-asWorker.Watch(ctx, state, clientv3.WithRev(1))).Err(),
		"a worker revokes an owner's lease": errOf(asWorker.Revoke(ctx, owner.ID)),
		"a worker takes a snapshot":         snapshot(ctx, asWorker),
		"a worker promotes itself":          errOf(asWorker.UserGrantRole(ctx, credentials.Worker, credentials.Root)),
		"a coordinator writes elsewhere":    errOf(asCoordinator.Put(ctx, "/other", "x")),
		"a coordinator ends authentication": errOf(asCoordinator.AuthDisable(ctx)),
		"the NATS server reads state":       errOf(f.etcdAs(credentials.NATS).Get(ctx, state)),
	} {
		if err == nil || !strings.Contains(err.Error(), rpctypes.ErrPermissionDenied.Error()) {
			t.Errorf("%s: got %v, want a refusal", action, err)
		}
	}

	// A user of the CLI has no certificate, so its client waits for a connection for ever.
	stranger, answered := f.etcdAs(credentials.Client("ann")), make(chan error, 1)
	go func() { answered <- errOf(stranger.Get(ctx, state)) }()
	f.etcd.WaitFor("client didn't provide a certificate")
	if len(answered) > 0 && <-answered == nil {
		t.Error("a user of the CLI read state")
	}
}

func errOf[T any](_ T, err error) error { return err }

func snapshot(ctx context.Context, client *clientv3.Client) error {
	s, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	return s.Snapshot.Close()
}
