package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// store is a folder of unpacked packages, each at host/namespace/type/version/platform:
// .terraform/providers, the plugin cache, or an unpacked mirror.
type store string

func folderStore(dir string, env []string) store {
	return store(filepath.Join(DataDir(dir, env), "providers"))
}

func (s store) slot(source, version string) string {
	return filepath.Join(string(s), source, version, Platform)
}

// lockSlot keeps other processes from installing into a slot at the same time.
func lockSlot(slot string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(slot), 0o755); err != nil {
		return nil, err
	}
	return lockedfile.MutexAt(slot + ".lock").Lock()
}

// replace moves a folder or link into a slot. What was there is moved away
// first, so that the slot never holds half a package.
func replace(slot, with string) error {
	old := with + ".old"
	if err := os.Rename(slot, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.Rename(with, slot), os.RemoveAll(old))
}

// link makes a slot lead to a package kept elsewhere, or copies the package
// where links are not allowed.
func link(slot, target string) error {
	if a, err := os.Stat(slot); err == nil {
		if b, err := os.Stat(target); err == nil && os.SameFile(a, b) {
			return nil
		}
	}
	staged := slot + ".new"
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	if os.Symlink(target, staged) != nil {
		if err := os.CopyFS(staged, os.DirFS(target)); err != nil {
			return err
		}
	}
	return replace(slot, staged)
}

func binaryPrefix(source string) string {
	return "terraform-provider-" + source[strings.LastIndex(source, "/")+1:]
}

// findBinary returns the plugin in a package's folder.
func findBinary(dir, source string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	prefix := binaryPrefix(source)
	for _, e := range entries {
		rest, ok := strings.CutPrefix(e.Name(), prefix)
		if ok && !e.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Abs(filepath.Join(dir, e.Name()))
		}
	}
	return "", fmt.Errorf("%s holds no program whose name starts with %s", dir, prefix)
}
