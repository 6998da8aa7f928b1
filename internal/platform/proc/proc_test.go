//go:build unix

package proc

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// family is a child with a child of its own. Both hold the standard output, so
// its end shows that both are dead.
const family = "sleep 600 & echo up; wait"

func TestMain(m *testing.M) {
	if os.Getenv("PROC_TEST_PARENT") != "" {
		cmd := exec.Command("sh", "-c", "read go; "+family)
		r, w, _ := os.Pipe()
		cmd.Stdin, cmd.Stdout = r, os.Stdout
		p, err := Start(cmd)
		if err != nil {
			panic(err)
		}
		_, _ = w.WriteString("go\n")
		_ = p.Wait()
		return
	}
	os.Exit(m.Run())
}

// launch starts cmd and waits for its first line of output.
func launch(t *testing.T, cmd *exec.Cmd, start func() error) *bufio.Reader {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	cmd.Stdout = w
	if err := errors.Join(start(), w.Close(), r.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	out := bufio.NewReader(r)
	if line, err := out.ReadString('\n'); line != "up\n" {
		t.Fatalf("first line %q: %v", line, err)
	}
	return out
}

func shell(t *testing.T, start func(*exec.Cmd) (*Process, error), script string) (p *Process, out *bufio.Reader) {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	out = launch(t, cmd, func() (err error) { p, err = start(cmd); return err })
	t.Cleanup(p.Kill)
	return p, out
}

func wantAllDead(t *testing.T, out io.Reader) {
	t.Helper()
	if _, err := io.ReadAll(out); err != nil {
		t.Fatalf("a process still holds the pipe: %v", err)
	}
}

func TestKillEndsTheGroup(t *testing.T) {
	p, out := shell(t, Start, family)
	p.Kill()
	wantAllDead(t, out)
	if !p.Exited() || p.Wait() == nil {
		t.Errorf("after Kill: exited %v, error %v", p.Exited(), p.Wait())
	}
}

func TestStopKillsWhatIgnoresIt(t *testing.T) {
	p, out := shell(t, Start, "trap '' TERM; "+family)
	p.Stop(time.Millisecond)
	wantAllDead(t, out)
}

func TestLeftoversDieWithTheChild(t *testing.T) {
	p, out := shell(t, Start, "sleep 600 & echo up")
	if err := p.Wait(); err != nil {
		t.Fatal(err)
	}
	wantAllDead(t, out)
}

func TestACommandMayLeaveABackgroundJob(t *testing.T) {
	p, _ := shell(t, StartCommand, "sleep 600 & echo up")
	if err := p.Wait(); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(-p.Pid(), syscall.SIGKILL); err != nil {
		t.Fatalf("the job is gone: %v", err)
	}
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "PROC_TEST_PARENT=1")
	out := launch(t, parent, parent.Start)
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	wantAllDead(t, out)
}

func TestAChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	cmd := exec.Command("cat")
	cmd.Stdin = r
	var p *Process
	for range 20 {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
			if p == nil && err == nil {
				p, err = Start(cmd)
			}
		}()
		<-ended
	}
	if err != nil {
		t.Fatal(err)
	}
	w.Close()
	if err := p.Wait(); err != nil {
		t.Fatalf("the child did not end by itself: %v", err)
	}
}

func TestTailKeepsWholeLastLines(t *testing.T) {
	var tail Tail
	for range 10000 {
		_, _ = tail.Write([]byte("some noise\n"))
	}
	_, _ = tail.Write([]byte("the cause\n"))
	got := tail.String()
	if len(got) > tailSize || !strings.HasPrefix(got, "some noise\n") || !strings.HasSuffix(got, "the cause") {
		t.Errorf("%d bytes, from %q to %q", len(got), got[:12], got[len(got)-12:])
	}
}
