//go:build !linux && !darwin

package install

import (
	"io/fs"
	"time"
)

func identity(info fs.FileInfo) (inode uint64, changed time.Time) {
	return 0, info.ModTime()
}
