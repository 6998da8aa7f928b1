package files

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type saved map[string][]byte

func (s saved) Save(_ context.Context, name string, value []byte) error {
	s[name] = value
	return nil
}

func (s saved) Saved(_ context.Context, name string) ([]byte, error) { return s[name], nil }

// route is a folder, its relay and a worker's copy, joined by a real NATS.
type route struct {
	t     *testing.T
	dir   string
	gone  atomic.Bool
	relay *Relay
	copy  *Copy
}

func newRoute(t *testing.T) *route {
	ns, err := server.NewServer(&server.Options{DontListen: true, NoLog: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	check(t, err)
	ns.Start()
	t.Cleanup(ns.Shutdown)
	ns.ReadyForConnections(time.Minute)
	nc, err := nats.Connect("", nats.InProcessServer(ns), nats.Timeout(time.Minute))
	check(t, err)
	t.Cleanup(nc.Close)
	join := func(role wire.Role, serve func(*rpc.Incoming) (Response, error)) *rpc.Conn {
		conn := rpc.New(nc, wire.Peer{Role: role, User: "user", ID: string(role)}, slog.New(slog.DiscardHandler))
		check(t, conn.Listen(func(in *rpc.Incoming) {
			go func() {
				resp, err := serve(in)
				conn.Reply(in, resp, err)
			}()
		}))
		return conn
	}
	ring, err := seal.ParseRing(seal.NewKey())
	check(t, err)
	r := &route{t: t, dir: t.TempDir()}
	r.relay = &Relay{
		Ctx: t.Context(), Client: join(wire.Client, NewOrigin(r.dir, "").Serve).Self(), Present: func() bool { return !r.gone.Load() },
		Saver: saved{}, Cache: &Cache{NATS: nc, Ring: ring, Name: func(s string) string { return s }},
	}
	r.relay.Bus = join(wire.Coordinator, func(in *rpc.Incoming) (resp Response, err error) {
		var req Request
		if err = in.Decode(&req); err == nil {
			resp, err = r.relay.Serve(req)
		}
		return resp, err
	})
	r.copy = NewCopy(join(wire.Worker, nil), "run", "")
	r.copy.SetOwner(string(wire.Coordinator))
	t.Cleanup(func() { check(t, r.copy.Remove()) })
	return r
}

func (r *route) write(name, content string) {
	check(r.t, os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o700))
	check(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r *route) sync() error {
	r.relay.Touch()
	return r.copy.Sync(r.t.Context(), uint64(r.relay.Version()))
}

func (r *route) expect(names ...string) userfiles.Disk {
	r.t.Helper()
	check(r.t, r.sync())
	disk := userfiles.Disk{Dir: r.copy.Dir()}
	if got, err := disk.List("."); err != nil || !slices.Equal(got, names) {
		r.t.Fatalf("the worker has %v, want %v; error %v", got, names, err)
	}
	return disk
}

func TestACopyFollowsTheFolder(t *testing.T) {
	r := newRoute(t)
	for _, name := range []string{"main.tf", "sub/a", "sub/b.log", "sub/keep.log", "terraform.tfstate", ".git/HEAD", ".terraform/providers/p"} {
		r.write(name, "first")
	}
	r.write(ignoreFile, "*.log\r\n!keep.log\r\n/.flotillaignore")
	check(t, os.Symlink("main.tf", filepath.Join(r.dir, "link")))
	check(t, os.Symlink("..", filepath.Join(r.dir, "sub/loop")))
	r.expect("link", "main.tf", "sub/a", "sub/keep.log")

	r.write("main.tf", "the second")
	r.write("new", "")
	check(t, os.Remove(filepath.Join(r.dir, "sub/a")))
	if got, _ := r.expect("link", "main.tf", "new", "sub/keep.log").ReadFile("link"); string(got) != "the second" {
		t.Errorf("the link reads %q", got)
	}
}

func TestAKeptWorkspaceOutlivesTheCLI(t *testing.T) {
	r := newRoute(t)
	r.write("sub/small", "text")
	r.write("large", string(make([]byte, keptInEtcd+1)))
	if whole, err := r.relay.Keep(); err != nil || !whole {
		t.Fatalf("whole is %v; error %v", whole, err)
	}
	r.gone.Store(true)
	r.relay.manifest = nil
	r.expect("large", "sub/small")
	text, err := r.relay.ReadFile("./sub/small")
	check(t, err)
	inSub, err := r.relay.List("sub")
	check(t, err)
	if _, missing := r.relay.Stat("su"); string(text) != "text" || !slices.Equal(inSub, []string{"small"}) || !errors.Is(missing, fs.ErrNotExist) {
		t.Errorf("read %q, listed %v, and a missing file gives %v", text, inSub, missing)
	}
	for _, outside := range []string{"../x", filepath.Join(r.dir, "sub/small"), "~/x"} {
		if _, err := r.relay.ReadFile(outside); !errors.Is(err, errGone) {
			t.Errorf("%s gives %v", outside, err)
		}
	}
}

func TestAPackCannotLeaveTheFolder(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "escaped")
	for _, name := range []string{outside, "../../../../../../../.." + outside} {
		r := newRoute(t)
		r.gone.Store(true)
		pack := Pack{Hash: hashOf([]byte("x")), Files: []File{{Path: name, Size: 1}}}
		r.relay.manifest, r.relay.Saver = &Manifest{Packs: []Pack{pack}}, saved{"pack-" + pack.Hash: []byte("x")}
		refusal := r.sync()
		if _, err := os.Stat(outside); err == nil || refusal == nil {
			t.Errorf("%s was unpacked; error %v", name, refusal)
		}
	}
}

func TestOnlyTheCopiesOfKilledWorkersAreSwept(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	alive, release, err := makeTop()
	check(t, err)
	dead, die, err := makeTop()
	check(t, err)
	check(t, die())
	check(t, Sweep())
	_, kept := os.Stat(alive)
	if _, swept := os.Stat(dead); kept != nil || swept == nil {
		t.Errorf("the copy in use gives %v, and the other %v", kept, swept)
	}
	check(t, release())
}

func TestAWorkerCannotAskForAFileThatNoCallNames(t *testing.T) {
	r := newRoute(t)
	r.write("../named", "text")
	r.write("../secret", "text")
	r.relay.Name([]engine.Path{{Name: "../named"}})
	check(t, r.sync())
	check(t, r.copy.Check(t.Context(), []engine.Path{{Name: "../named"}}))
	if err := r.copy.Check(t.Context(), []engine.Path{{Name: "../secret"}}); err == nil {
		t.Error("the request was granted")
	}
	if got, err := (userfiles.Disk{Dir: r.copy.Dir()}).List(".."); err != nil || !slices.Equal(got, []string{"named"}) {
		t.Errorf("the worker has %v; error %v", got, err)
	}
}
