package statedir

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a folder from every other, even from a later one at its path, and
// stays the same when it is renamed. It is "" where the disk does not say when a
// folder was made, since an inode's number alone is soon used again.
func Identity(folder string) string {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, folder, 0, unix.STATX_INO|unix.STATX_BTIME, &stat); err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%d/", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
