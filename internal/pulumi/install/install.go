package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/platform/archive"
)

// The largest providers unpack to about 1 GiB, and those on Node to tens of thousands of files.
var limits = archive.Limits{Bytes: 8 << 30, Files: 500_000}

// Installer fills a cache.
type Installer struct {
	Cache Cache
	// Getenv gives the tokens for GitHub and GitLab.
	Getenv func(string) string
	// Overrides has the form of PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES.
	Overrides string
	// Git runs git in a folder, and returns what it printed.
	Git func(ctx context.Context, dir string, args ...string) (string, error)
	// Prepare is given the plugin's folder before that counts as whole, to install what its source needs.
	Prepare func(ctx context.Context, dir string) error
	// Again installs a plugin even if the cache has it.
	Again bool
}

// source is a place that has the versions of a plugin.
type source interface {
	latest(ctx context.Context, p Plugin) (version string, err error)
	// fetch puts the plugin's files into an empty folder.
	fetch(ctx context.Context, p Plugin, dir string) error
}

// Install brings a plugin from its server, and returns it with its version.
func (in Installer) Install(ctx context.Context, p Plugin) (Plugin, error) {
	from, err := in.sourceOf(p)
	if err != nil {
		return p, err
	}
	return in.install(ctx, p, from)
}

// InstallFile takes a plugin from an archive, a folder or an executable, whatever the cache has.
func (in Installer) InstallFile(ctx context.Context, p Plugin, path string) (Plugin, error) {
	in.Again = true
	return in.install(ctx, p, file(path))
}

func (in Installer) install(ctx context.Context, p Plugin, from source) (_ Plugin, err error) {
	if p, err = p.checked(); err != nil {
		return p, err
	}
	if p.Version == "" {
		if p.Version, err = from.latest(ctx, p); err != nil {
			return p, fmt.Errorf("finding the newest version of the plugin %s: %w", p, err)
		}
		if p, err = p.checked(); err != nil {
			return p, err
		}
	}
	if err := in.put(ctx, p, from); err != nil {
		return p, fmt.Errorf("installing the %s plugin %s: %w", p.Kind, p, err)
	}
	return p, nil
}

func (in Installer) put(ctx context.Context, p Plugin, from source) error {
	prefix, inner, err := p.place()
	if err != nil {
		return err
	}
	dir := filepath.Join(string(in.Cache), prefix+p.Version)
	unlock, err := lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if whole(dir) && !in.Again {
		return nil
	}
	// What is installed stays until its successor has arrived. The lock makes the name ours.
	arriving := filepath.Join(string(in.Cache), "."+filepath.Base(dir))
	if err := errors.Join(os.RemoveAll(arriving), os.Mkdir(arriving, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(arriving)
	if err := from.fetch(ctx, p, arriving); err != nil {
		return err
	}
	if err := empty(dir); err != nil {
		return err
	}
	if err := os.Rename(arriving, dir); err != nil {
		return err
	}
	// Some package managers write the folder's path into what they install, so this is done in place.
	if err := in.Prepare(ctx, filepath.Join(dir, inner)); err != nil {
		return err
	}
	return os.Remove(dir + partialMark)
}

// verify reads a file to its end, unless there is no checksum to hold it against.
func verify(f io.Reader, checksum string) error {
	if checksum == "" {
		return nil
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return err
	}
	if actual := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(actual, checksum) {
		return fmt.Errorf("invalid checksum, expected %s, actual %s", checksum, actual)
	}
	return nil
}

var errNoArchive = errors.New("it has a checksum, which only a file can be held against")

// file is a source on this machine.
type file string

func (file) latest(context.Context, Plugin) (string, error) {
	return "", errors.New("a file does not tell its version; name one")
}

func (path file) fetch(_ context.Context, p Plugin, dir string) error {
	f, err := os.Open(string(path))
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		if p.Checksum != "" {
			return errNoArchive
		}
		return os.CopyFS(dir, os.DirFS(string(path)))
	}
	if err := verify(f, p.Checksum); err != nil {
		return err
	}
	var start [2]byte
	if _, err := f.ReadAt(start[:], 0); err == nil && string(start[:]) == "\x1f\x8b" {
		return archive.Unpack(f, "tar.gz", dir, limits)
	}
	name := "pulumi-" + p.Kind + "-" + p.Name
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	to, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.NewSectionReader(f, 0, math.MaxInt64))
	return errors.Join(err, to.Close())
}
