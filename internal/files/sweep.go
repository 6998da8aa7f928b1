package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

const (
	copyPrefix = "flotilla-workspace-"
	// inUse is locked by the worker that has the copy.
	inUse = "in-use"
)

// makeTop makes a copy's temporary folder, which is its own until release is called.
func makeTop() (top string, release func() error, err error) {
	if top, err = os.MkdirTemp("", copyPrefix); err != nil {
		return "", nil, err
	}
	// The file gets its name only once it is locked, or Sweep could come between.
	lock, err := fileutil.LockFile(filepath.Join(top, inUse+".new"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", nil, err
	}
	return top, lock.Close, os.Rename(lock.Name(), filepath.Join(top, inUse))
}

// Sweep deletes the copies that killed workers have left on this machine, since
// they hold users' files and credentials.
func Sweep() error {
	entries, err := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), copyPrefix) {
			continue
		}
		top := filepath.Join(os.TempDir(), entry.Name())
		lock, busy := fileutil.TryLockFile(filepath.Join(top, inUse), os.O_WRONLY, 0)
		if busy == nil {
			err = errors.Join(err, os.RemoveAll(top), lock.Close())
		}
	}
	return err
}
