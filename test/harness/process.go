package harness

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
)

// Patience bounds every wait. Only a broken test reaches it, so it is generous.
const Patience = 3 * time.Minute

// Eventually polls until ready is true, for a condition that gives no signal.
func Eventually(t testing.TB, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// Process is a running program. It is killed when the test ends.
type Process struct {
	// Stdin is the program's input. Wait closes it.
	Stdin io.WriteCloser

	t              testing.TB
	cmd            *exec.Cmd
	process        *proc.Process
	stdout, stderr output
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Start runs a program in a folder.
func Start(t testing.TB, dir string, env []string, path string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(path, args...)}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, env, &p.stdout, &p.stderr
	p.cmd.WaitDelay = 5 * time.Second // an orphan may keep the pipes open
	var err error
	p.Stdin, err = p.cmd.StdinPipe()
	check(t, err)
	p.process, err = proc.StartCommand(p.cmd)
	check(t, err)
	t.Cleanup(func() {
		p.process.Kill()
		<-p.process.Done()
		if stderr := p.stderr.String(); strings.Contains(stderr, "WARNING: DATA RACE") {
			t.Errorf("%s has a data race:\n%s", p, stderr)
		}
	})
	return p
}

// String is the command line.
func (p *Process) String() string {
	return strings.Join(append([]string{filepath.Base(p.cmd.Path)}, p.cmd.Args[1:]...), " ")
}

// PID is the process id.
func (p *Process) PID() int { return p.process.Pid() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool { return p.process.Exited() }

// Output is what the process has written so far: its standard output, then its errors.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Signal signals this process alone, not its children.
func (p *Process) Signal(s os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("%s: %v\n%s", p, err, p.Output())
	}
}

// Interrupt is Ctrl-C.
func (p *Process) Interrupt() { p.Signal(os.Interrupt) }

// Terminate sends SIGTERM, and does not wait.
func (p *Process) Terminate() { p.Signal(syscall.SIGTERM) }

// Kill is kill -9 of this process alone, and waits for its end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.process.Done()
}

// WaitFor blocks until the process has written text.
func (p *Process) WaitFor(text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("wrote %q", text), func() bool { return strings.Contains(p.Output(), text) })
}

// await is Eventually that gives up as soon as the process ends.
func (p *Process) await(what string, ready func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		over := p.Exited() || time.Now().After(deadline)
		if ready() {
			return
		}
		if over {
			p.t.Fatalf("%s never %s:\n%s", p, what, p.Output())
		}
	}
}

// Wait blocks for the end. A Go program that hangs is made to print its stacks.
func (p *Process) Wait() Result {
	p.t.Helper()
	return p.WaitUpTo(Patience)
}

// WaitUpTo is Wait for a program that may rightly take longer than Patience.
func (p *Process) WaitUpTo(patience time.Duration) Result {
	p.t.Helper()
	_ = p.Stdin.Close() // it is closed already if the process has ended
	select {
	case <-p.process.Done():
	case <-time.After(patience):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		p.process.KillAfter(5 * time.Second)
		<-p.process.Done()
		p.t.Fatalf("%s did not end:\n%s", p, p.Output())
	}
	return Result{t: p.t, Command: p.String(), Code: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String()}
}
