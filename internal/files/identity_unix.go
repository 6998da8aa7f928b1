//go:build unix

package files

import (
	"fmt"
	"os"
	"syscall"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

func identity(info os.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	return fmt.Sprint(messages.Hostname(), " ", stat.Dev, " ", stat.Ino)
}
