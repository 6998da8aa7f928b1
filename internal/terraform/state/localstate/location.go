// Package localstate keeps terraform.tfstate and the embedded fleet's store in
// step, so that a user can alternate OpenTofu and Flotilla in one folder.
//
// A marker beside the store remembers both sides as they were when they last
// agreed. Whichever has moved since is copied to the other; if both have, and
// differ, nothing is written and the user chooses.
package localstate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
)

const (
	fileName       = "terraform.tfstate"
	workspacesName = "terraform.tfstate.d"
)

// Backend is where a folder's configuration keeps its state files.
type Backend struct{ dir, dataDir, path, workspaces string }

// NewBackend takes the local backend's settings, either of which may be empty.
func NewBackend(dir, dataDir, path, workspaceDir string) Backend {
	return Backend{dir: dir, dataDir: dataDir, path: path, workspaces: workspaceDir}
}

// CheckLeft refuses settings that have changed since init, if that leaves a state behind.
func (b Backend) CheckLeft(now Backend) error {
	was, is := b.Locate(DefaultWorkspace, ""), now.Locate(DefaultWorkspace, "")
	info, err := os.Stat(was.Path)
	others, _ := b.Workspaces()
	if was.Path != is.Path && err == nil && info.Size() > 0 || b.WorkspacesDir() != now.WorkspacesDir() && len(others) > 0 {
		return diag.Errorf("Backend initialization required",
			"The local backend's settings have changed, and there is state where the old ones kept it. To move it or leave it behind, run:\n  flotilla init").Err()
	}
	return nil
}

func (b Backend) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(b.dir, path)
}

// WorkspacesDir holds a folder for each workspace but the default one.
func (b Backend) WorkspacesDir() string { return b.resolve(cmp.Or(b.workspaces, workspacesName)) }

// Location is one state file and its stack in the embedded fleet.
type Location struct {
	Backend
	// Store is set by WithStore, which also settles Stack. Two files never share a stack.
	Store statedir.Store
	Stack string
	Path  string
	// Backup is where the file's previous content goes; empty for nowhere.
	Backup string
	// Cipher encrypts the file, its backups and the store's key.
	Cipher *encryption.Cipher
	// keyOutdated says that the store's key is under a fallback of that.
	keyOutdated bool

	loan loan
}

// Locate finds a workspace's state file. path, if set, overrides it.
func (b Backend) Locate(workspace, path string) Location {
	usual, configured := fileName, cmp.Or(b.path, fileName)
	if workspace != DefaultWorkspace {
		usual = filepath.Join(workspacesName, workspace, fileName)
		configured = filepath.Join(b.WorkspacesDir(), workspace, fileName)
	}
	l := Location{Backend: b, Stack: workspace, Path: b.resolve(cmp.Or(path, configured))}
	l.Backup = l.Path + ".backup"
	if l.Path != b.resolve(usual) {
		sum := sha256.Sum256([]byte(l.Name()))
		l.Stack = fmt.Sprintf("%s@%x", workspace, sum[:6])
	}
	return l
}

// Name is the file as the user would write it.
func (l Location) Name() string { return l.relative(l.Path) }

func (l Location) relative(path string) string {
	if rel, err := filepath.Rel(l.dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}
