//go:build unix && !linux

package proc

import "os/exec"

// startTied leaves it to the keeper to end the child.
func startTied(cmd *exec.Cmd) error { return cmd.Start() }
