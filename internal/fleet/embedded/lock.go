package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// lockFolder takes a lock that the system drops when the process ends.
func lockFolder(dir string) (unlock func() error, err error) {
	holderFile := filepath.Join(dir, statedir.HolderName)
	lock, err := fileutil.TryLockFile(filepath.Join(dir, statedir.LockName), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		holder, _ := os.ReadFile(holderFile)
		return nil, fmt.Errorf("%w: %s is locked by %s", engine.ErrBusy, dir, strings.TrimSpace(string(holder)))
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	// Only the command's name: its other arguments may hold secrets.
	command := "flotilla"
	for _, arg := range os.Args[1:] {
		if !strings.HasPrefix(arg, "-") {
			command += " " + arg
			break
		}
	}
	holder := fmt.Sprintf("process %d on %s (%s, since %s)\n", os.Getpid(), messages.Hostname(), command, time.Now().Format(time.DateTime))
	if err := os.WriteFile(holderFile, []byte(holder), 0o600); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock.Close, nil
}
