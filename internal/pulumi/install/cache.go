package install

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/blang/semver"
)

// Cache is a folder of plugins, laid out and locked as Pulumi does it, so that both can use it at once.
type Cache string

// Beside a plugin's folder stand files with these endings.
const (
	// partialMark says that the folder is not whole.
	partialMark = ".partial"
	lockMark    = ".lock"
	usedMark    = ".lastused"
)

// Installed is a plugin in the cache. That of a repository is named after it.
type Installed struct {
	Kind, Name string
	Version    semver.Version
	Dir        string
}

// List returns the plugins that are whole, by name and kind, with the newest version first.
func (c Cache) List() ([]Installed, error) {
	entries, err := os.ReadDir(string(c))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var list []Installed
	for _, e := range entries {
		if p, ok := c.parse(e.Name()); ok && whole(p.Dir) {
			list = append(list, p)
		}
	}
	slices.SortFunc(list, func(a, b Installed) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind), b.Version.Compare(a.Version))
	})
	return list, err
}

// parse reads the name of a folder. A plugin's name and its version may both have "-v" in them.
func (c Cache) parse(folder string) (Installed, bool) {
	kind, rest, _ := strings.Cut(folder, "-")
	for i := range rest {
		text, ok := strings.CutPrefix(rest[i:], "-v")
		if !ok {
			continue
		}
		if version, err := semver.Parse(text); err == nil {
			return Installed{kind, rest[:i], version, filepath.Join(string(c), folder)}, CheckKind(kind) == nil
		}
	}
	return Installed{}, false
}

func whole(dir string) bool {
	info, err := os.Stat(dir)
	_, partial := os.Stat(dir + partialMark)
	return err == nil && info.IsDir() && partial != nil
}

// Find returns the folder of a plugin's version, or of its newest if it names none. It is "" if there is none.
func (c Cache) Find(p Plugin) (string, error) {
	p, err := p.checked()
	if err != nil {
		return "", err
	}
	prefix, inner, err := p.place()
	if err != nil {
		return "", err
	}
	list, err := c.List()
	for _, have := range list {
		if filepath.Base(have.Dir) == prefix+cmp.Or(p.Version, have.Version.String()) {
			return filepath.Join(have.Dir, inner), nil
		}
	}
	return "", err
}

// Describe returns the bytes that the plugin takes, and when it was installed. used is zero unless Pulumi has noted a use.
func (p Installed) Describe() (size int64, installed, used time.Time) {
	// What cannot be read is left out of a figure that is only shown.
	_ = filepath.Walk(p.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	if info, err := os.Stat(p.Dir); err == nil {
		installed = info.ModTime()
	}
	if info, err := os.Stat(p.Dir + usedMark); err == nil {
		used = info.ModTime()
	}
	return size, installed, used
}

// Remove deletes the plugin, once nobody is installing it.
func (p Installed) Remove(ctx context.Context) error {
	unlock, err := lock(ctx, p.Dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := empty(p.Dir); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(p.Dir+usedMark), os.Remove(p.Dir+partialMark))
}

// empty removes a plugin's folder, and leaves it marked as not whole.
func empty(dir string) error {
	if err := os.WriteFile(dir+partialMark, nil, 0o600); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// lock waits until no other process or goroutine is changing a plugin's folder.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	type outcome struct {
		unlock func()
		err    error
	}
	taken := make(chan outcome)
	go func() {
		unlock, err := lockedfile.MutexAt(dir + lockMark).Lock()
		select {
		case taken <- outcome{unlock, err}:
		case <-ctx.Done():
			if err == nil {
				unlock()
			}
		}
	}()
	select {
	case o := <-taken:
		return o.unlock, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
