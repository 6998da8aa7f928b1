//go:build unix

package proc

import (
	"os"
	"os/exec"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"
)

// inForeground reports whether this process has a terminal, and is in the group
// that may read from it.
func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // It cannot fail for the caller itself.
	return err == nil && foreground == own
}

// shellVariable matches the entries of an environment that every shell passes on.
var shellVariable = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)

// IgnoreHangup makes a command for StartAttended survive the closing of the
// terminal, so that it can be stopped in good order. That takes a shell in front of
// it, and is left undone if the shell would drop one of its variables.
func IgnoreHangup(cmd *exec.Cmd) {
	if !inForeground() || keeper() == nil {
		return
	}
	if slices.ContainsFunc(cmd.Environ(), func(entry string) bool { return !shellVariable.MatchString(entry) }) {
		return
	}
	cmd.Args = append([]string{"/bin/sh", "-c", `trap '' HUP; exec "$0" "$@"`, cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
}
