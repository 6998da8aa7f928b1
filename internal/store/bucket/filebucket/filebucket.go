// Package filebucket keeps objects as files in a folder.
package filebucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// attributes ends the name of the file in which gocloud.dev, and so Pulumi, describes an object.
const attributes = ".attrs"

// Folder is a bucket.Bucket. A document's version is its hash, and every write is on the disk when it returns.
type Folder struct {
	Root string
	// Drafts is the key of a folder for files that are being written, where no listing meets them.
	Drafts string
}

func (f Folder) path(key string) string { return filepath.Join(f.Root, filepath.FromSlash(key)) }

// URL names a file.
func (f Folder) URL(key string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(f.path(key)), "/")
}

// Get gives a document without a version if there is no such file.
func (f Folder) Get(_ context.Context, key string) (backend.Document, error) {
	data, err := os.ReadFile(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Document{}, nil
	}
	if err != nil {
		return backend.Document{}, explain(err)
	}
	return backend.Document{Data: data, Version: version(data)}, nil
}

func version(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Put writes a file, whatever is there.
func (f Folder) Put(_ context.Context, key string, data []byte) error {
	// The description would give the old content's hash.
	if err := remove(f.path(key) + attributes); err != nil {
		return err
	}
	return explain(f.write(key, data, os.Rename))
}

// Create writes a file that is not there yet.
func (f Folder) Create(_ context.Context, key string, data []byte) error {
	err := f.write(key, data, os.Link)
	if errors.Is(err, fs.ErrExist) {
		return backend.Changed(f.URL(key))
	}
	// Without links, no file appears both whole and only once.
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w: %w", backend.ErrDenied, err)
	}
	return explain(err)
}

// Replace looks first, which leaves only a moment in which another write can be missed.
func (f Folder) Replace(ctx context.Context, key string, data []byte, previous string) (string, error) {
	there, err := f.Get(ctx, key)
	if err != nil {
		return "", err
	}
	if there.Version != previous {
		return "", backend.Changed(f.URL(key))
	}
	return version(data), f.Put(ctx, key, data)
}

// write makes a draft, and has publish give it its name. The user's umask decides who else may use it.
func (f Folder) write(key string, data []byte, publish func(draft, name string) error) error {
	name := f.path(key)
	draft := filepath.Join(f.path(f.Drafts), "flotilla-"+rand.Text()+".tmp")
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.MkdirAll(filepath.Dir(draft), 0o777)); err != nil {
		return err
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := publish(draft, name); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(name)); err == nil {
		_ = dir.Sync() // not every system can
		return dir.Close()
	}
	return nil
}

// List gives the files under a prefix, without it.
func (f Folder) List(_ context.Context, prefix string) ([]backend.Object, error) {
	dir, start := path.Split(prefix)
	var objects []backend.Object
	err := fs.WalkDir(os.DirFS(f.path(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		rest, wanted := strings.CutPrefix(name, start)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", f.URL(dir), err)
		case entry.IsDir() && !wanted && name != ".":
			return fs.SkipDir
		case entry.IsDir() || !wanted || strings.HasSuffix(name, attributes):
			return nil
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			objects = append(objects, backend.Object{Name: rest, Age: max(0, time.Since(info.ModTime()))})
		}
		return err
	})
	slices.SortFunc(objects, func(a, b backend.Object) int { return cmp.Compare(a.Name, b.Name) })
	return objects, explain(err)
}

// Delete removes files.
func (f Folder) Delete(_ context.Context, keys ...string) error {
	for _, key := range keys {
		if err := errors.Join(remove(f.path(key)), remove(f.path(key)+attributes)); err != nil {
			return err
		}
	}
	return nil
}

func remove(name string) error {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return explain(err)
	}
	return nil
}

func explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", backend.ErrDenied, err)
	}
	return err
}
