package proc

import (
	"os/exec"
	"time"
)

// KillAllAt does nothing, since Windows has no keeper.
func KillAllAt(time.Time) {}

func killKept() {}

// RunAtDeath does nothing, since Windows has no keeper.
func RunAtDeath(*exec.Cmd) (callOff func()) { return func() {} }
