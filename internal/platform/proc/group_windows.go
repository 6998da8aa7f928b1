package proc

import (
	"fmt"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// group is a job object that kills its processes when its last handle is closed.
type group struct{ job windows.Handle }

// startGroup leaves every child the console, attended or not.
func startGroup(cmd *exec.Cmd, _ bool) (*group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot make a job object: %w", err)
	}
	g := &group{job: job}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	if err := g.add(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		g.release()
		return nil, fmt.Errorf("cannot put %s in a job object: %w", cmd.Path, err)
	}
	return g, nil
}

func (g *group) add(pid int) error {
	if err := g.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	return windows.AssignProcessToJobObject(g.job, process)
}

func (g *group) limit(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err
}

func (g *group) kill() { _ = windows.TerminateJobObject(g.job, 1) }

// terminate kills, since Windows has no signal that asks a process to end.
func (g *group) terminate() { g.kill() }

// empty need not know: a handle never comes to name another job.
func (g *group) empty() bool { return false }

func (g *group) release() {
	_ = g.limit(0)
	_ = windows.CloseHandle(g.job)
}

// IgnoreHangup does nothing, since Windows has no such signal.
func IgnoreHangup(*exec.Cmd) {}
