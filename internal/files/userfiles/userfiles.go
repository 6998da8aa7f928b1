// Package userfiles reads the files that a configuration names, on the user's own machine.
package userfiles

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// MaxSize bounds, in bytes, a file that is read whole.
const MaxSize = 512 << 20

// Disk is engine.Files for the configuration in Dir. Home stands for "~".
type Disk struct{ Dir, Home string }

// Path is where a name leads. Like OpenTofu it cleans the name first, and then leaves
// a leading ".." to the system, since Dir may have been reached through a link.
func (d Disk) Path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok && d.Home != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		return filepath.Join(d.Home, rest)
	}
	if name = filepath.Clean(filepath.FromSlash(name)); filepath.IsAbs(name) {
		return name
	}
	return cmp.Or(d.Dir, ".") + string(filepath.Separator) + name
}

// ReadFile reads a file of up to MaxSize.
func (d Disk) ReadFile(name string) ([]byte, error) { return Read(d.Path(name), MaxSize) }

// Read reads a file, pipe or device, unless it holds more than limit bytes.
func Read(name string, limit int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		limit = min(limit, maxStream)
	}
	tooLarge := fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	if info.Size() > limit {
		return nil, tooLarge
	}
	buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if n, err := buffer.ReadFrom(io.LimitReader(f, limit+1)); err != nil || n > limit {
		return nil, cmp.Or(err, tooLarge)
	}
	return buffer.Bytes(), nil
}

// maxStream is lower because the size of a pipe or device is learnt only by holding its content.
const maxStream = 32 << 20

// Stat follows links.
func (d Disk) Stat(name string) (engine.FileKind, error) {
	info, err := os.Stat(d.Path(name))
	switch {
	case err != nil:
		return engine.Irregular, err
	case info.IsDir():
		return engine.Directory, nil
	case info.Mode().IsRegular():
		return engine.Regular, nil
	}
	return engine.Irregular, nil
}

// List follows links, except broken ones and those that lead back to a folder that holds them.
// It passes over folders that the user may not read, as OpenTofu's fileset does.
func (d Disk) List(dir string) ([]string, error) {
	root := d.Path(dir)
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	w := walker{root: root}
	err = w.walk("", []fs.FileInfo{info})
	slices.Sort(w.files)
	return w.files, err
}

type walker struct {
	root  string
	files []string
}

func (w *walker) path(rel string) string {
	return w.root + string(filepath.Separator) + filepath.FromSlash(rel)
}

func (w *walker) walk(dir string, above []fs.FileInfo) error {
	entries, err := os.ReadDir(w.path(dir))
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, entry := range entries {
		rel := path.Join(dir, entry.Name())
		if entry.Type().IsRegular() {
			w.files = append(w.files, rel)
			continue
		}
		info, err := os.Stat(w.path(rel))
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ELOOP):
			err = nil
		case err != nil:
		case info.Mode().IsRegular():
			w.files = append(w.files, rel)
		case info.IsDir() && !slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
			err = w.walk(rel, append(above, info))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
