//go:build realtools && linux

package farm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// insideVariable gives the tests, once in their namespaces, a folder for the engine.
const insideVariable = "FARM_TEST_DIR"

func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" && os.Getppid() == 1 {
		os.Exit(m.Run())
	}
	err := runIsolated()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "cannot isolate the farm's tests:", err)
		os.Exit(1)
	}
}

func runIsolated() error {
	// Modules cannot be fetched once the network is gone.
	for _, module := range []string{".", harness.PulumiScript} {
		if out, err := exec.Command("go", "list", "-C", "../../"+module, "-deps", "./...").CombinedOutput(); err != nil {
			return fmt.Errorf("%s", out)
		}
	}
	dir, err := os.MkdirTemp("", "farm")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// The death signal comes when the thread that forked ends.
	runtime.LockOSThread()
	isolate := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc", "tini", "--"}
	cmd := exec.Command("unshare", append(isolate, os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVariable+"="+dir), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
