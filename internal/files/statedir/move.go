package statedir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// InFolder is the name under which a store in a project's folder is taken in. It is
// where format 1 was first kept, and the way to bring a store from another machine.
const InFolder = ".flotilla"

// moveName holds a token in both a store and its copy, so that a move which was
// cut off after the copy is told from two stores that each have a life of their own.
const moveName = "move"

func lock(dir string) (unlock func() error, err error) {
	file, err := fileutil.TryLockFile(filepath.Join(dir, LockName), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("%w: %s is locked by another flotilla command", engine.ErrBusy, dir)
	}
	if err != nil {
		return nil, err
	}
	return file.Close, nil
}

// takeIn moves a store from a project's folder, whole or not at all.
func (s Store) takeIn(from string) error {
	if info, err := os.Stat(from); err != nil || !info.IsDir() {
		return nil
	}
	// An empty one is what remains of a move that was cut off at its very end.
	if entries, err := os.ReadDir(from); err == nil && len(entries) == 0 {
		return os.Remove(from)
	}
	unlock, err := lock(from)
	if err == nil {
		err = errors.Join(s.receive(from), unlock())
	}
	if err == nil {
		err = discard(from)
	}
	if err != nil {
		return fmt.Errorf("moving %s to %s: %w", from, s.Dir, err)
	}
	return s.Make()
}

func (s Store) receive(from string) error {
	token, _ := os.ReadFile(filepath.Join(from, moveName))
	copied, _ := os.ReadFile(filepath.Join(s.Dir, moveName))
	if len(token) > 0 && string(token) == string(copied) {
		return nil
	}
	if s.Exists() {
		return diag.Errorf("This folder has two stores",
			"Flotilla keeps this folder's data in %s, and now finds %s as well, as when an older release has run here or a cache was restored. "+
				"Nothing has been changed. Move the one that is out of date to a safe place, and run the command again.", s.Dir, from).Err()
	}
	if err := atomicfile.Write(filepath.Join(from, moveName), []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	// A copy, and not a rename, since the two are often on different disks.
	partial := s.Dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := copyDurably(os.DirFS(from), partial); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	if err := os.Rename(partial, s.Dir); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(s.Dir))
}

// discard removes a store that has been copied. Its token goes last.
func discard(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != moveName {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// copyDurably is os.CopyFS with files that only the user can read, and that are
// on the disk before their originals go.
func copyDurably(from fs.FS, to string) error {
	return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o700)
		case name == LockName || name == labelName:
			return nil
		}
		source, err := from.Open(name)
		if err != nil {
			return err
		}
		defer source.Close()
		copied, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(copied, source)
		return errors.Join(err, copied.Sync(), copied.Close(), syncFolder(filepath.Dir(target)))
	})
}

func syncFolder(name string) error {
	dir, err := fileutil.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Fsync(dir), dir.Close())
}
