// Package proc starts child processes that do not outlive this one, however it ends.
//
// Each child leads a process group of its own, so the terminal's Ctrl-C does not
// reach it and whatever it starts can be killed with it. The one exception is a
// child that is given the terminal; see StartAttended.
package proc

import (
	"context"
	"errors"
	"os/exec"
	"sync"
	"time"
)

// pipeDelay is how long Wait waits for output after the child has ended, which
// matters only if something that the child started still holds its pipes.
const pipeDelay = time.Second

// Process is a running or ended child. It is safe for concurrent use.
type Process struct {
	pid  int
	done chan struct{}
	err  error

	mu sync.Mutex
	// group is nil once the child has been reaped, since its id may then be reused.
	group *group
}

// Start starts cmd. When the child ends, what is left of its group is killed.
//
// The Process calls cmd.Wait, so the caller must not, and should give cmd writers
// or the ends of an os.Pipe rather than use cmd.StdoutPipe.
func Start(cmd *exec.Cmd) (*Process, error) {
	return start(cmd, false, func(g *group) {
		g.kill()
		g.release()
	})
}

// StartCommand is Start for a user's command: what the child leaves running in
// the background is let go.
func StartCommand(cmd *exec.Cmd) (*Process, error) { return start(cmd, false, (*group).release) }

// StartAttended is StartCommand for a child that may prompt on the user's terminal.
// Only the terminal's foreground group can read from it, so if that is this
// process's group the child joins it, and then gets the terminal's signals too.
func StartAttended(cmd *exec.Cmd) (*Process, error) { return start(cmd, true, (*group).release) }

// StartWithHelpers is Start for a child whose helpers, such as a tunnel, are needed
// after it has ended. They are killed when keep ends.
func StartWithHelpers(keep context.Context, cmd *exec.Cmd) (*Process, error) {
	return start(cmd, false, func(g *group) { go g.killAfter(keep) })
}

// start runs leave on the child's group once the child has ended.
func start(cmd *exec.Cmd, attended bool, leave func(*group)) (*Process, error) {
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = pipeDelay
	}
	g, err := startGroup(cmd, attended)
	if err != nil {
		return nil, err
	}
	p := &Process{pid: cmd.Process.Pid, done: make(chan struct{}), group: g}
	living.Store(p, true)
	go func() {
		defer living.Delete(p)
		if p.err = cmd.Wait(); errors.Is(p.err, exec.ErrWaitDelay) {
			p.err = nil
		}
		p.mu.Lock()
		leave(g)
		p.group = nil
		p.mu.Unlock()
		close(p.done)
	}()
	return p, nil
}

// killAfter kills what is left of a group when keep ends. It lets go of a group
// that has emptied, whose id may be given to another.
func (g *group) killAfter(keep context.Context) {
	defer g.release()
	for !g.empty() {
		select {
		case <-keep.Done():
			g.kill()
			return
		case <-time.After(time.Second):
		}
	}
}

// Pid is the id of the child, and of the group that it leads.
func (p *Process) Pid() int { return p.pid }

// Done is closed when the child has ended and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether Done is closed.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait blocks until Done, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill kills the whole group, and returns when the child has ended.
func (p *Process) Kill() {
	p.signal((*group).kill)
	<-p.done
}

// Stop asks the group to end, and kills it if the child is still there after grace.
func (p *Process) Stop(grace time.Duration) {
	p.signal((*group).terminate)
	p.KillAfter(grace)
}

// KillAfter gives the child grace to end by itself, and then kills the group.
func (p *Process) KillAfter(grace time.Duration) {
	timer := time.NewTimer(grace)
	defer timer.Stop()
	select {
	case <-p.done:
	case <-timer.C:
		p.Kill()
	}
}

func (p *Process) signal(send func(*group)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		send(p.group)
	}
}

// Resident is the memory that the process and its descendants hold. It is 0 on Windows.
func (p *Process) Resident() int64 { return residentBytes(p.Pid()) }
