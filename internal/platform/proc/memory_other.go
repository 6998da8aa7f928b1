//go:build !linux

package proc

import (
	"fmt"
	"os/exec"
	"strings"
)

// residentBytes adds up the group that a process leads. Windows has no ps, and so gives 0.
func residentBytes(pid int) (total int64) {
	out, _ := exec.Command("ps", "-A", "-o", "pgid=", "-o", "rss=").Output()
	for line := range strings.Lines(string(out)) {
		var group int
		var kibibytes int64
		if _, err := fmt.Sscan(line, &group, &kibibytes); err == nil && group == pid {
			total += kibibytes << 10
		}
	}
	return total
}
