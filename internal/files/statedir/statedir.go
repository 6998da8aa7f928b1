// Package statedir finds the store that belongs to a place: the folder, under the
// user's state directory, with the key and the embedded servers' data.
//
// A place is where a stack's state lives: a project's folder, or a state file.
// Nothing is kept in the place itself, where an archive or an image would take it.
package statedir

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// Variable overrides the state directory.
const Variable = "FLOTILLA_STATE_DIR"

// LockName is the file that a command keeps locked while it uses a store.
const LockName = "lock"

// HolderName is the file in which the last command that locked a store has named itself.
const HolderName = "holder"

// DataName is the folder of the embedded etcd.
const DataName = "etcd"

const labelName = "place.json"

// Store is the folder for one place. It need not exist.
type Store struct {
	Dir string
	// Key is set by whoever has decrypted the file EncryptedKeyName.
	Key   string
	place string
}

// label says whose a store is, to people and to Find.
type label struct {
	Place string `json:"place"`
	// Identity stays the same when the place's folder is renamed.
	Identity string `json:"identity,omitempty"`
}

// Find gives the store of a place, for a command that runs in folder. It first
// moves a .flotilla in that folder to the folder's own store.
func Find(getenv func(string) string, folder, place string) (Store, error) {
	folder = Resolve(folder)
	root, err := stateDirectory(getenv, folder)
	if err != nil {
		return Store{}, err
	}
	if err := storeAt(root, folder).takeIn(filepath.Join(folder, InFolder)); err != nil {
		return Store{}, err
	}
	store := storeAt(root, Resolve(place))
	if store.Exists() {
		return store, nil
	}
	return store.follow()
}

func storeAt(root, place string) Store {
	sum := sha256.Sum256([]byte(place))
	name := fmt.Sprintf("%.40s-%x", filepath.Base(place), sum[:8])
	return Store{Dir: filepath.Join(root, "stores", name), place: place}
}

// Resolve gives a path without links, as far as it exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

// stateDirectory takes the first candidate outside the folder. CI systems often
// put HOME in the checkout.
func stateDirectory(getenv func(string) string, folder string) (string, error) {
	if chosen := getenv(Variable); chosen != "" {
		return filepath.Abs(chosen)
	}
	candidates := []string{getenv("XDG_STATE_HOME")}
	if runtime.GOOS == "windows" {
		candidates = append(candidates, getenv("LOCALAPPDATA"))
	}
	candidates = append(candidates, filepath.Join(getenv("HOME"), ".local", "state"))
	if account, err := user.Current(); err == nil {
		candidates = append(candidates, filepath.Join(account.HomeDir, ".local", "state"))
	}
	for _, candidate := range candidates {
		inside, err := filepath.Rel(folder, Resolve(candidate))
		if filepath.IsAbs(candidate) && (err != nil || !filepath.IsLocal(inside)) {
			return filepath.Join(candidate, "flotilla"), nil
		}
	}
	return "", diag.Errorf("No place for Flotilla's own data",
		"You have no home folder outside %s, and inside it an archive or an image could take in the state's key. Set %s to a folder elsewhere.", folder, Variable).Err()
}

// Exists reports whether anything has been stored.
func (s Store) Exists() bool {
	_, err := os.Stat(s.Dir)
	return err == nil
}

// HasData reports whether an engine has ever run on the store.
func (s Store) HasData() bool {
	_, err := os.Stat(filepath.Join(s.Dir, DataName))
	return !errors.Is(err, os.ErrNotExist)
}

// Make creates the store if need be, and labels it.
func (s Store) Make() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("%w; set %s to a folder where Flotilla may keep its data", err, Variable)
	}
	now := s.label()
	if was, err := readLabel(s.Dir); err == nil && was == now {
		return nil
	}
	text, err := json.Marshal(now)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.Dir, labelName), append(text, '\n'), 0o600)
}

// Remove deletes the store, or gives engine.ErrBusy if a command is using it.
func (s Store) Remove() error {
	unlock, err := lock(s.Dir)
	if err != nil {
		return err
	}
	return errors.Join(unlock(), os.RemoveAll(s.Dir))
}

func (s Store) label() label {
	folder, name := s.place, ""
	// A state file is replaced whenever it is written, so its folder stands for it.
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		folder, name = filepath.Split(folder)
	}
	identity := Identity(folder)
	if identity == "" {
		return label{Place: s.place}
	}
	return label{Place: s.place, Identity: identity + name}
}

func readLabel(dir string) (l label, err error) {
	text, err := os.ReadFile(filepath.Join(dir, labelName))
	if err == nil {
		err = json.Unmarshal(text, &l)
	}
	return l, err
}

// follow looks for the store that the place had before it was renamed, or has
// under another of its paths.
func (s Store) follow() (Store, error) {
	wanted := s.label().Identity
	others, _ := os.ReadDir(filepath.Dir(s.Dir)) // none, before the first command
	for _, entry := range others {
		dir := filepath.Join(filepath.Dir(s.Dir), entry.Name())
		found, err := readLabel(dir)
		if err != nil || wanted == "" || found.Identity != wanted {
			continue
		}
		other := Store{Dir: dir, place: found.Place}
		if other.label() == found {
			return other, nil
		}
		return s, s.renameFrom(dir)
	}
	return s, nil
}

func (s Store) renameFrom(dir string) error {
	unlock, err := lock(dir)
	if err != nil {
		return err
	}
	if err := errors.Join(unlock(), os.Rename(dir, s.Dir)); err != nil {
		return err
	}
	return s.Make()
}
