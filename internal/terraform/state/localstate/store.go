package localstate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// WithStore gives the location its store, and its stack there. find gives the
// store of a place. Every folder that uses a state file comes to the same stack,
// and so sees its pending creates.
func (l Location) WithStore(find func(place string) (statedir.Store, error)) (Location, error) {
	l, err := l.withOwnStore(find)
	if err != nil {
		return l, err
	}
	return l.followNote(find)
}

func (l Location) withOwnStore(find func(place string) (statedir.Store, error)) (_ Location, err error) {
	if l.Store, err = find(l.dir); err != nil {
		return l, err
	}
	// A store that was taken in from a folder holds every file that was used there.
	if _, err := os.Stat(l.markerPath()); err == nil {
		return l.withKey()
	}
	place := l.Path
	l.Stack = DefaultWorkspace
	if folder, name := filepath.Split(l.Path); name == fileName {
		place = filepath.Clean(folder)
		if workspaces := filepath.Dir(place); filepath.Base(workspaces) == workspacesName {
			l.Stack = filepath.Base(place)
			place = filepath.Dir(workspaces)
		}
	}
	if l.Store, err = find(place); err != nil {
		return l, err
	}
	return l.withKey()
}

// checkout identifies the working folder, and then what "init" made in it. A new
// clone changes the first, and "git clean" the second.
func (b Backend) checkout() string { return statedir.Identity(b.dir) + statedir.Identity(b.dataDir) }

// wrote reports whether a marker is from this checkout. Another one, even at the
// same path, may have been of another configuration.
func (b Backend) wrote(m marker) bool { return strings.HasPrefix(b.checkout(), m.Checkout) }

// HasState reports whether the folder has a state of its own, in any workspace.
func (l Location) HasState() bool {
	if m, found, _ := l.readMarker(); found && (m.Open || m.Agreed.Lineage != "") && l.wrote(m) {
		return true
	}
	files := []string{l.Path, l.Locate(DefaultWorkspace, "").Path}
	others, _ := l.Workspaces()
	for _, name := range others {
		files = append(files, l.Locate(name, "").Path)
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

// handoverPath holds the hash that the state file had when a fleet took the stack over.
func (l Location) handoverPath() string {
	return strings.TrimSuffix(l.markerPath(), ".json") + ".fleet"
}

// HandOver notes that a fleet now has the stack, so that the file will fall behind.
func (l Location) HandOver() error {
	text, err := os.ReadFile(l.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = l.makeMarkerFolder()
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(l.handoverPath(), []byte(hashFile(text)), 0o600)
}

// TakeBack undoes HandOver.
func (l Location) TakeBack() error { return os.RemoveAll(l.handoverPath()) }

// HandedOver reports whether the file is still the one that was left behind.
func (l Location) HandedOver() bool {
	noted, err := os.ReadFile(l.handoverPath())
	if err != nil {
		return false
	}
	text, err := os.ReadFile(l.Path)
	return err != nil || hashFile(text) == string(noted)
}

// StandsForBackend reports whether the state is a copy of a remote backend's.
func (l Location) StandsForBackend() bool {
	m, _, _ := l.readMarker()
	return m.Pushed
}

// Retire makes the file its own backup, once its state lives elsewhere.
func (l Location) Retire() error {
	text, err := os.ReadFile(l.Path)
	if err == nil {
		err = l.writeCopy(l.Path+".backup", text)
	}
	if err == nil {
		err = os.Remove(l.Path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(l.markerPath())
}

// writeCopy keeps what the file has held, as it would be encrypted now.
func (l Location) writeCopy(path string, text []byte) error {
	text, err := l.Cipher.Renew(l.Name(), text)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text, 0o600)
}
