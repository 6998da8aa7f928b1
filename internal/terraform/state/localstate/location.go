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
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

const (
	fileName       = "terraform.tfstate"
	workspacesName = "terraform.tfstate.d"
	localType      = "local"
)

// Backend is where a folder's configuration keeps its state.
type Backend struct {
	// Remote is the type of a backend that is not local, or "cloud".
	Remote string
	// Range is where the configuration says so, if it does.
	Range hcl.Range

	dir, dataDir, path, workspaces string
}

// DefaultBackend is that of a folder with no backend block.
func DefaultBackend(dir, dataDir string) Backend { return Backend{dir: dir, dataDir: dataDir} }

// FindBackend reads the backend block of the configuration in dir, and what
// "tofu init" recorded of it in dataDir.
func FindBackend(dir, dataDir string, root *config.Config) (Backend, error) {
	b, block := DefaultBackend(dir, dataDir), root.Module.Backend
	switch recorded := readRecordedBackend(dataDir); {
	case block != nil && block.Type != localType:
		b.Remote, b.Range = block.Type, block.DeclRange
		return b, nil
	case recorded.Type != "" && recorded.Type != localType:
		// A block that was only just removed still says where the state is.
		b.Remote = recorded.Type
		return b, nil
	default:
		return b.local(root, recorded)
	}
}

// local refuses settings that have changed since init, if that leaves a state behind.
func (b Backend) local(root *config.Config, recorded recordedBackend) (Backend, error) {
	before := Backend{dir: b.dir, dataDir: b.dataDir, path: recorded.Config.Path, workspaces: recorded.Config.WorkspaceDir}
	if block := root.Module.Backend; block != nil {
		hash, err := b.decode(root, block.Config)
		if err != nil || hash == recorded.Hash {
			return before, err
		}
	}
	was, is := before.Locate(DefaultWorkspace, ""), b.Locate(DefaultWorkspace, "")
	info, err := os.Stat(was.Path)
	others, _ := before.Workspaces()
	if was.Path != is.Path && err == nil && info.Size() > 0 || before.WorkspacesDir() != b.WorkspacesDir() && len(others) > 0 {
		return b, diag.Errorf("Backend initialization required",
			"The local backend's settings have changed, and there is state where the old ones kept it. To move it or leave it behind, run:\n  flotilla init").Err()
	}
	return b, nil
}

// recordedBackend includes the settings that were given with -backend-config.
type recordedBackend struct {
	Type   string `json:"type"`
	Config struct {
		Path         string `json:"path"`
		WorkspaceDir string `json:"workspace_dir"`
	} `json:"config"`
	// Hash is that of the block alone.
	Hash int `json:"hash"`
}

func readRecordedBackend(dataDir string) recordedBackend {
	var file struct {
		Backend recordedBackend `json:"backend"`
	}
	if text, err := os.ReadFile(filepath.Join(dataDir, fileName)); err == nil {
		// Other backends give these names other types; what fits is still decoded.
		_ = json.Unmarshal(text, &file)
	}
	return file.Backend
}

// decode reads a local backend's block, and hashes it as OpenTofu does.
func (b *Backend) decode(root *config.Config, body hcl.Body) (hash int, err error) {
	values := map[string]cty.Value{"path": cty.NullVal(cty.String), "workspace_dir": cty.NullVal(cty.String)}
	settings := map[string]*string{"path": &b.path, "workspace_dir": &b.workspaces}
	content, problems := body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "path"}, {Name: "workspace_dir"}}})
	if problems.HasErrors() {
		return 0, diag.FromHCL(problems).Err()
	}
	for name, attribute := range content.Attributes {
		v, problems := root.Evaluate(attribute.Expr)
		switch {
		case problems.HasErrors():
			return 0, problems.Err()
		case v.IsMarked() || !v.IsKnown() || !v.IsNull() && v.Type() != cty.String:
			return 0, diag.Errorf("Invalid backend setting",
				"The local backend's %s must be a string that is not sensitive and is known before planning.", name).
				At(attribute.Expr.Range()).Err()
		case !v.IsNull():
			*settings[name], values[name] = v.AsString(), v
		}
	}
	return cty.TupleVal([]cty.Value{cty.StringVal(localType), cty.ObjectVal(values)}).Hash(), nil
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

// ErrRemote explains that the state is in a backend that Flotilla does not read.
func (b Backend) ErrRemote() error {
	subject := fmt.Sprintf("the %q backend", b.Remote)
	if b.Remote == "cloud" {
		subject = "a cloud block"
	}
	fresh := "remove the block"
	if b.Range.Filename == "" {
		fresh = `run "tofu init -reconfigure", or delete the terraform.tfstate in .terraform`
	}
	return diag.Errorf("Remote backends are not supported",
		"This folder keeps its state through %s, which Flotilla neither reads nor writes. Going on would take the stack for a new one. Bring the state over first:\n\n"+
			"  tofu state pull | flotilla state push -\n\nFrom then on the backend's copy is not updated. If the stack really is new, %s.",
		subject, fresh).At(b.Range).Err()
}
