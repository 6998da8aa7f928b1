package proc

import (
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// startTied has the kernel kill the child when this process dies. The kernel does
// so when the thread that forked it ends, so all children come from one thread
// that never does.
func startTied(cmd *exec.Cmd) error {
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started := make(chan error)
	lastingThread() <- func() { started <- cmd.Start() }
	return <-started
}

var lastingThread = sync.OnceValue(func() chan<- func() {
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for f := range work {
			f()
		}
	}()
	return work
})
