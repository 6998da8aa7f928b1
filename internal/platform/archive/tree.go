package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const maxPath = 1024

var errEscapes = errors.New("the path leads out of the archive's folder")

type entry struct {
	name    string
	mode    fs.FileMode
	size    int64
	content io.Reader
	// target is where a link leads.
	target string
	hard   bool
}

// tree is a folder being filled. Symbolic links are made last, so that no file
// is written through one.
type tree struct {
	root   *os.Root
	limits Limits
	bytes  int64
	files  int
	dirs   map[string]bool
	links  []entry
}

func (t *tree) tooLarge() error {
	return fmt.Errorf("the archive unpacks to more than the limit of %d MiB", t.limits.Bytes>>20)
}

func (t *tree) tooMany() error {
	return fmt.Errorf("the archive holds more than the limit of %d files", t.limits.Files)
}

func (t *tree) count() error {
	if t.files++; t.files > t.limits.Files {
		return t.tooMany()
	}
	return nil
}

// localName takes a backslash for a separator, as archivers on Windows write it.
func localName(name string) (string, error) {
	if len(name) > maxPath {
		return "", fmt.Errorf("the path is longer than %d bytes", maxPath)
	}
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if !filepath.IsLocal(name) {
		return "", errEscapes
	}
	return name, nil
}

func (t *tree) add(e entry) (err error) {
	isDir := e.mode.IsDir() || strings.HasSuffix(e.name, `\`)
	if e.name, err = localName(e.name); err != nil {
		return err
	}
	if isDir && !t.dirs[e.name] {
		return t.mkdir(e.name)
	}
	if err := t.count(); err != nil || isDir {
		return err
	}
	if err := t.mkdir(path.Dir(e.name)); err != nil {
		return err
	}
	switch {
	case e.hard:
		target, err := localName(e.target)
		if err != nil {
			return err
		}
		return t.root.Link(target, e.name)
	case e.mode&fs.ModeSymlink != 0:
		return t.addLink(e)
	case e.mode.IsRegular():
		return t.write(e)
	default:
		return errors.New("only files, folders and links can be unpacked")
	}
}

func (t *tree) mkdir(name string) error {
	if t.dirs[name] {
		return nil
	}
	if err := t.mkdir(path.Dir(name)); err != nil {
		return err
	}
	if err := t.count(); err != nil {
		return err
	}
	t.dirs[name] = true
	return t.root.MkdirAll(name, 0o755)
}

func (t *tree) write(e entry) error {
	if e.size > t.limits.Bytes-t.bytes {
		return t.tooLarge()
	}
	t.bytes += e.size
	mode := fs.FileMode(0o644)
	if e.mode&0o111 != 0 {
		mode = 0o755
	}
	f, err := t.root.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	// Both archive readers fail rather than give more than the declared size.
	_, err = io.Copy(f, e.content)
	return errors.Join(err, f.Close())
}

// addLink allows ".." only at the start of a target. There it climbs real
// folders and can be judged by the names alone; after a link it could not.
func (t *tree) addLink(e entry) error {
	if path.IsAbs(e.target) || filepath.VolumeName(e.target) != "" {
		return errEscapes
	}
	e.target = path.Clean(strings.ReplaceAll(e.target, `\`, "/"))
	if _, err := localName(path.Join(path.Dir(e.name), e.target)); err != nil {
		return err
	}
	t.links = append(t.links, entry{name: e.name, target: e.target})
	return nil
}

// makeLinks cannot put a link under another: each link's parents exist as folders.
func (t *tree) makeLinks() error {
	for _, l := range t.links {
		if err := t.root.Symlink(filepath.FromSlash(l.target), l.name); err != nil {
			return fmt.Errorf("%q: %w", l.name, err)
		}
	}
	return nil
}
