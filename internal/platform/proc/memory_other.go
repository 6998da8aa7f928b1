//go:build !linux

package proc

import (
	"fmt"
	"os/exec"
	"strings"
)

// residentBytes adds up a process and its descendants. Windows has no ps, and so gives 0.
func residentBytes(pid int) int64 {
	out, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=").Output()
	sizes := map[int]int64{}
	children := map[int][]int{}
	for line := range strings.Lines(string(out)) {
		var id, parent int
		var kibibytes int64
		if _, err := fmt.Sscan(line, &id, &parent, &kibibytes); err == nil {
			sizes[id] = kibibytes << 10
			children[parent] = append(children[parent], id)
		}
	}
	var total int64
	for family := []int{pid}; len(family) > 0; family = family[1:] {
		total += sizes[family[0]]
		family = append(family, children[family[0]]...)
	}
	return total
}
