package embedded

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// A visitor is a process that looks at a store without taking its lock, as "flotilla ui"
// does. It listens on a socket that only its user can reach, and leaves the socket's path
// in the store. The command that has the lock calls there, and joins the visitor to its
// NATS. So a command listens on nothing, and pays next to nothing while nobody looks.

const (
	visitorsFolder = "visitors"
	// CallEvery is how often a command looks for new visitors.
	CallEvery = 200 * time.Millisecond
)

// Invite has the commands that use a store call at a socket, until withdraw is called.
func Invite(dir, socket string) (withdraw func(), err error) {
	folder := filepath.Join(dir, visitorsFolder)
	// Mkdir, since a store that has been removed must not come back as an empty one.
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	card := filepath.Join(folder, filepath.Base(filepath.Dir(socket)))
	withdraw = func() { _ = os.Remove(card) } // the next command removes one that is left
	if _, err := os.Stat(card); err == nil {
		return withdraw, nil
	}
	return withdraw, atomicfile.Write(card, []byte(socket), 0o600)
}

// serveVisitors calls each visitor of a store, until stop is called.
func (f *Fleet) serveVisitors(dir string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var work sync.WaitGroup
	work.Go(func() {
		folder := filepath.Join(dir, visitorsFolder)
		called := map[string]bool{}
		for tick := time.Tick(CallEvery); ctx.Err() == nil; {
			cards, _ := os.ReadDir(folder) // there is none until a visitor has come
			for _, card := range cards {
				// A name with a dot is that of a card which is being written.
				if name := card.Name(); !called[name] && filepath.Ext(name) == "" {
					called[name] = true
					work.Go(func() { f.call(ctx, filepath.Join(folder, name)) })
				}
			}
			select {
			case <-ctx.Done():
			case <-tick:
			}
		}
	})
	return func() {
		cancel()
		work.Wait()
	}
}

// call joins one visitor to NATS, until either has gone. Nothing that fails here is the command's concern.
func (f *Fleet) call(ctx context.Context, card string) {
	socket, err := os.ReadFile(card)
	if err != nil {
		return
	}
	visitor, err := new(net.Dialer).DialContext(ctx, "unix", string(socket))
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, os.ErrNotExist) {
		_ = os.Remove(card) // its visitor was killed
	}
	if err != nil {
		f.log.Debug("a visitor does not answer", "card", card, "error", err)
		return
	}
	defer visitor.Close()
	server, err := f.nats.InProcessConn()
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{}, 2)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // it ends when either is closed
		ended <- struct{}{}
	}
	go pass(visitor, server)
	go pass(server, visitor)
	select {
	case <-ctx.Done():
	case <-ended:
	}
}
