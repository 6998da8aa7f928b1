//go:build unix

package proc

import (
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// clockScript tells the keeper the time each second, for as long as this process lives.
// What it starts must not hold the keeper's input open.
const clockScript = `trap '' HUP INT TERM
while kill -0 "$1" && sleep 1 >/dev/null; do echo "time $(date +%s)"; done`

var startClock = sync.OnceFunc(func() {
	if keeper() == nil {
		return
	}
	cmd := detachedShell(clockScript, "flotilla-clock", strconv.Itoa(os.Getpid()))
	cmd.Stdout = keeper()
	if startTied(cmd) == nil {
		go func() { _ = cmd.Wait() }()
	}
})

// KillAllAt has KillAll done at a time, even if this process stands still by then. Each
// call replaces the last, and the zero time calls it off. Without a shell it does nothing.
func KillAllAt(t time.Time) {
	if t.IsZero() {
		tell("deadline", 0)
		return
	}
	startClock()
	tell("deadline", int(t.Unix()))
}

func killKept() { tell("all", 0) }

// RunAtDeath has a command run once this process has ended, however it ends, unless
// callOff is called first. Only the command's Path, Args, Env and Dir count. Without a
// shell, or if all of a container's processes are killed together, it is not run.
func RunAtDeath(command *exec.Cmd) (callOff func()) {
	r, w, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer r.Close()
	cmd := detachedShell(`trap '' HUP INT TERM; read -r word || exec "$@"`, append([]string{"flotilla-heir", command.Path}, command.Args[1:]...)...)
	cmd.Stdin = r
	cmd.Env = command.Env
	cmd.Dir = command.Dir
	if cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
	// The collector would close the pipe of a caller that drops callOff.
	heirs.Store(w, true)
	return func() {
		_, _ = w.WriteString("off\n") // it fails only if there is no shell to call off
		_ = w.Close()
		heirs.Delete(w)
	}
}

var heirs sync.Map

// detachedShell returns the command for a script that no terminal's signal reaches.
func detachedShell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script}, args...)...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}
