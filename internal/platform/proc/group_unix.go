//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// group is a child with all that it has started.
type group struct {
	id int
	// shared says that the child is in this process's group, so that what it has
	// started is known only by descent.
	shared bool
}

func startGroup(cmd *exec.Cmd, attended bool) (*group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	kept := keeper() != nil
	g := &group{shared: attended && kept && inForeground()}
	var err error
	switch {
	case g.shared:
		// It is not tied: if the kernel killed it first, the keeper could no longer
		// find its descendants.
		err = cmd.Start()
	case attended:
		// Like any job in the background, it can write to a terminal.
		cmd.SysProcAttr.Setpgid = true
		err = startTied(cmd)
	default:
		// A mere group would be stopped for ever if it prompted on the terminal. A
		// session has no terminal, so the prompt fails.
		cmd.SysProcAttr.Setsid = true
		err = startTied(cmd)
	}
	if err != nil {
		return nil, err
	}
	g.id = cmd.Process.Pid
	tell("keep", g.target())
	return g, nil
}

// target names the group as kill(2) does.
func (g *group) target() int {
	if g.shared {
		return g.id
	}
	return -g.id
}

func (g *group) signal(name string, s syscall.Signal) {
	if !g.shared || !tell(name, g.id) {
		_ = syscall.Kill(g.target(), s)
	}
}

func (g *group) kill()       { g.signal("KILL", syscall.SIGKILL) }
func (g *group) terminate()  { g.signal("TERM", syscall.SIGTERM) }
func (g *group) empty() bool { return syscall.Kill(g.target(), 0) != nil }
func (g *group) release()    { tell("release", g.target()) }
