package statedir

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a folder from every other, even from a later one at its path, and
// stays the same when it is renamed.
func Identity(folder string) string {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil {
		return ""
	}
	return fmt.Sprintf("%d@%d.%d/", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
