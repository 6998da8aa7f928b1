// Package evaluator gives a run's program a place to run: on a fleet a child process
// (process.go, child.go), and in embedded mode a goroutine. Either way, commits and
// dispatch go on while it evaluates.
//
// A child can be killed at any moment and has a cap on its memory, so a configuration
// that spins or swells harms no other run. It holds nothing that needs to be saved.
package evaluator

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
)

// Launcher starts a program. It does not block.
type Launcher func(host.Start, Listener) Program

// Listener hears from a program, on any goroutine. Its functions must not block.
type Listener struct {
	Requests func([]host.Request)
	// Lost says why the program has ended. It may also follow a Finish or a Kill.
	Lost func(diag.List)
}

// Program is a running program. Its methods do not block.
type Program interface {
	Tell([]host.Reply)
	// Kill may be called more than once.
	Kill()
}

// InProcess runs programs inside this process. One that is killed in the middle of
// an expression is only left behind, so this is for a process that ends with its run.
func InProcess(programs map[string]engine.Program) Launcher {
	return func(start host.Start, listener Listener) Program {
		link := newLink(listener.Requests)
		go host.Serve(hostConfig(programs), start, link)
		return link
	}
}

func hostConfig(programs map[string]engine.Program) host.Config {
	return host.Config{Programs: programs, Now: time.Now, Random: rand.Reader}
}

// link is a host.Link to the program's goroutine, and a Program to any other.
type link struct {
	send    func([]host.Request)
	replies *mailbox.Box[host.Reply]
	killed  chan struct{}
	once    sync.Once
}

func newLink(send func([]host.Request)) *link {
	return &link{send: send, replies: mailbox.New[host.Reply](), killed: make(chan struct{})}
}

func (l *link) Tell(replies []host.Reply)    { l.replies.Put(replies...) }
func (l *link) Kill()                        { l.once.Do(func() { close(l.killed) }) }
func (l *link) Send(requests []host.Request) { l.send(requests) }

func (l *link) Receive(wait bool) ([]host.Reply, bool) {
	if wait {
		select {
		case <-l.killed:
		case <-l.replies.Ready():
		}
	}
	select {
	case <-l.killed:
		return nil, false
	default:
		return l.replies.Take(), true
	}
}
