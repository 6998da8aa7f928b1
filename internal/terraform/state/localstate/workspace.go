package localstate

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// DefaultWorkspace is the workspace that every folder has.
const DefaultWorkspace = "default"

const selectionName = "environment"

// CheckWorkspace refuses a name that cannot be a workspace's.
func CheckWorkspace(name string) error {
	if name == "" || name == "." || name == ".." || name != url.PathEscape(name) {
		return diag.Errorf("Invalid workspace name",
			"The workspace name %q is not allowed. It must contain only URL safe characters, and no path separators.", name).Err()
	}
	return nil
}

// Workspace returns the workspace in use: override, which is TF_WORKSPACE, or
// else the one selected in dataDir.
func Workspace(dataDir, override string) (string, error) {
	if override != "" {
		return override, CheckWorkspace(override)
	}
	text, err := os.ReadFile(filepath.Join(dataDir, selectionName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", diag.Errorf("Failed to read the selected workspace", "%v", err).Err()
	}
	if name := strings.TrimSpace(string(textfile.Source(text))); name != "" {
		return name, CheckWorkspace(name)
	}
	return DefaultWorkspace, nil
}

// SelectWorkspace records the workspace in use, where OpenTofu looks for it too.
func SelectWorkspace(dataDir, name string) error {
	if err := os.MkdirAll(dataDir, 0o755); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dataDir, selectionName), []byte(name), 0o644)
}

// Workspaces lists by name the workspaces other than the default one.
func (b Backend) Workspaces() ([]string, error) {
	entries, err := os.ReadDir(b.WorkspacesDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != DefaultWorkspace {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// DeleteWorkspace removes the folder of a workspace other than the default one,
// after its stack has been deleted. The session then has nothing left to write.
func (s *Session) DeleteWorkspace() error {
	s.agreed = false
	dir := filepath.Dir(s.Path)
	if filepath.Dir(dir) != s.WorkspacesDir() {
		return fmt.Errorf("%s is not the state of a workspace that can be deleted", s.Name())
	}
	return errors.Join(os.RemoveAll(s.markerPath()), os.RemoveAll(dir))
}
