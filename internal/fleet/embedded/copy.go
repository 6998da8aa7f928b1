package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// quiet is how long a store must have been left alone before it is copied. It is well
// over the grain of files' times, so that any later write shows in its Stamp.
const quiet = 50 * time.Millisecond

// ErrChanging says that a command is writing to the store, so that a copy would not be whole.
var ErrChanging = errors.New("a command is writing to the store")

// Stamp gives a text that changes whenever a store's data does. It is empty if there is none.
func Stamp(dir string) (stamp string, err error) {
	err = filepath.WalkDir(filepath.Join(dir, etcdFolder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			stamp += fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist) && stamp == "":
		return "", nil
	case errors.Is(err, fs.ErrNotExist):
		return "", ErrChanging
	}
	return stamp, err
}

// Copy copies a store's sealed data, and not its key, to a new folder. It takes no lock, and
// fails with ErrChanging unless the store has had the given Stamp throughout.
func Copy(dir, stamp, to string) error {
	unchanged := func() error {
		now, err := Stamp(dir)
		if err == nil && now != stamp {
			return ErrChanging
		}
		return err
	}
	time.Sleep(quiet)
	if err := unchanged(); err != nil {
		return err
	}
	copyErr := os.CopyFS(filepath.Join(to, etcdFolder), os.DirFS(filepath.Join(dir, etcdFolder)))
	if err := unchanged(); err != nil {
		return err
	}
	return copyErr
}
