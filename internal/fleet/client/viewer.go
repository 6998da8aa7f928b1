package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/fleet/embedded"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// ErrNothingStored is the error of a Viewer on a store that no command has made yet.
var ErrNothingStored = errors.New("nothing has run in this folder yet")

// errRetired ends the work on a sight that another has replaced.
var errRetired = errors.New("the store has changed")

// lookAgain is the pause while a command is opening or closing the store.
const lookAgain = 50 * time.Millisecond

// Viewer looks at an embedded fleet's store for a long time, and never takes its lock. While a
// command has the store, it goes through that command. Otherwise it reads a copy.
type Viewer struct {
	opts Options
	// dir is private to the user, and holds the socket and the copies.
	dir      string
	listener net.Listener
	work     sync.WaitGroup

	mu sync.Mutex
	// invited is when the store was first told of the socket.
	invited  time.Time
	withdraw func()
	closed   bool
	// command and copied may be nil. stamp is that of the store when it was copied.
	command, copied *sight
	stamp           string
}

// sight is one way to the store's content. Its context ends when that is out of date.
type sight struct {
	client *Client
	ctx    context.Context
	retire context.CancelCauseFunc
}

// NewViewer returns a viewer of opts.Store, which need not exist yet.
func NewViewer(opts Options) (*Viewer, error) {
	dir, err := os.MkdirTemp("", "flotilla-ui-")
	if err != nil {
		return nil, err
	}
	v := &Viewer{opts: opts, dir: dir, withdraw: func() {}}
	if v.listener, err = net.Listen("unix", filepath.Join(dir, "socket")); err != nil {
		return nil, errors.Join(fmt.Errorf("making a socket in the temporary folder: %w", err), os.RemoveAll(dir))
	}
	v.work.Go(v.accept)
	return v, nil
}

// With calls work with a client that shows the store as it is now. If that ceases to be so
// before work has succeeded, it is called again with another.
func (v *Viewer) With(ctx context.Context, work func(context.Context, *Client) error) error {
	for {
		s, err := v.current(ctx)
		if err == nil {
			err = s.do(ctx, work)
		}
		if !errors.Is(err, embedded.ErrChanging) && !errors.Is(err, errRetired) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, and does not answer: %w", embedded.ErrChanging, context.Cause(ctx))
		case <-time.After(lookAgain):
		}
	}
}

func (s *sight) do(ctx context.Context, work func(context.Context, *Client) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := work(ctx, s.client)
	if err != nil && s.ctx.Err() != nil {
		return errRetired
	}
	return err
}

func (v *Viewer) current(ctx context.Context) (*sight, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return nil, net.ErrClosed
	}
	if v.command != nil && v.command.ctx.Err() == nil {
		return v.command, nil
	}
	store := v.opts.Store
	if !store.Exists() {
		v.invited = time.Time{}
		return nil, ErrNothingStored
	}
	withdraw, err := embedded.Invite(store.Dir, v.listener.Addr().String())
	if err != nil {
		return nil, err
	}
	v.withdraw = withdraw
	if v.invited.IsZero() {
		v.invited = time.Now()
	}
	// A command that had the store already gets time to call. In a copy its run would seem interrupted.
	if time.Since(v.invited) < 2*embedded.CallEvery {
		return nil, embedded.ErrChanging
	}
	stamp, err := embedded.Stamp(store.Dir)
	switch {
	case err != nil:
		return nil, err
	case stamp == "":
		return nil, ErrNothingStored
	case stamp == v.stamp:
		return v.copied, nil
	}
	return v.copy(ctx, stamp)
}

// copy opens a copy of the store in place of the last one.
func (v *Viewer) copy(ctx context.Context, stamp string) (*sight, error) {
	opts, err := v.keyed()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(v.dir, "copy-")
	if err != nil {
		return nil, err
	}
	opts.Store = statedir.Store{Dir: dir, Key: opts.Store.Key}
	var opened *Client
	if err = embedded.Copy(v.opts.Store.Dir, stamp, dir); err == nil {
		// A request that is given up must not waste the copy.
		opened, err = Open(context.WithoutCancel(ctx), opts)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	v.copied.end()
	v.copied = v.newSight(opened, func() { _ = os.RemoveAll(dir) }) // Close removes what is left
	v.stamp = stamp
	return v.copied, nil
}

// keyed gives options that name the store's key, of which a copy has none.
func (v *Viewer) keyed() (Options, error) {
	opts := v.opts
	user := &Client{opts: opts}
	switch {
	case user.getenv("FLOTILLA_STATE_KEY")+user.getenv("FLOTILLA_STATE_KEY_FILE")+opts.Store.Key != "":
	case opts.Store.KeyIsEncrypted():
		return opts, fmt.Errorf(`the key of %s is encrypted as the state is; start "flotilla ui" again, where it can read the state`, opts.Store.Dir)
	default:
		opts.Env = append(slices.Clip(opts.Env), "FLOTILLA_STATE_KEY_FILE="+opts.Store.Path(statedir.KeyName))
	}
	return opts, nil
}

// newSight closes its client, and then tidies, when it is retired.
func (v *Viewer) newSight(c *Client, tidy func()) *sight {
	s := &sight{client: c}
	s.ctx, s.retire = context.WithCancelCause(context.Background())
	v.work.Go(func() {
		<-s.ctx.Done()
		_ = c.Close() // nothing of the user's was written through it
		tidy()
	})
	return s
}

func (s *sight) end() {
	if s != nil {
		s.retire(errRetired)
	}
}

// accept takes the calls of the commands that get the store's lock.
func (v *Viewer) accept() {
	for {
		conn, err := v.listener.Accept()
		if err != nil {
			return
		}
		gone := make(chan struct{})
		c, err := through(conn, func() { close(gone) })
		if err != nil {
			_ = conn.Close() // the command has ended already
			continue
		}
		v.mu.Lock()
		v.command.end()
		s := v.newSight(c, func() {})
		v.command = s
		if v.closed {
			s.end()
		}
		v.mu.Unlock()
		v.work.Go(func() {
			<-gone
			s.end()
		})
	}
}

// pipe gives NATS a connection that is made already.
type pipe struct{ conn net.Conn }

func (p pipe) InProcessConn() (net.Conn, error) { return p.conn, nil }

// through returns a client of another command's embedded fleet. It hosts no worker, and so starts no run.
func through(conn net.Conn, closed func()) (*Client, error) {
	nc, err := nats.Connect("", nats.InProcessServer(pipe{conn}), nats.NoReconnect(), nats.Timeout(time.Minute), nats.PingInterval(time.Hour),
		nats.ClosedHandler(func(*nats.Conn) { closed() }))
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.DiscardHandler)
	self := wire.Peer{Role: wire.Client, User: "embedded", ID: messages.NewPeerID()}
	c := &Client{nc: nc, log: log, bus: rpc.New(nc, self, log)}
	if err := c.bus.Listen(func(*rpc.Incoming) {}); err != nil {
		nc.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the viewer, and removes its copies.
func (v *Viewer) Close() error {
	err := v.listener.Close()
	v.mu.Lock()
	v.withdraw()
	v.closed = true
	v.command.end()
	v.copied.end()
	v.mu.Unlock()
	v.work.Wait()
	return errors.Join(err, os.RemoveAll(v.dir))
}
