package initcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

const (
	localBackend = "local"
	// recordName is the file in .terraform in which OpenTofu notes the backend.
	recordName = "terraform.tfstate"
)

type backendRecord struct {
	Version int    `json:"version"`
	Serial  int    `json:"serial"`
	Lineage string `json:"lineage"`
	Backend struct {
		Type   string         `json:"type"`
		Config map[string]any `json:"config"`
		// Hash is of the block alone. OpenTofu asks for another init if it differs.
		Hash int `json:"hash"`
	} `json:"backend"`
}

// backendFlags are init's flags about the backend.
type backendFlags struct {
	settings                   *[]string
	reconfigure, migrate, copy *bool
}

// initBackend records a local backend's settings, and keeps a change of them
// from leaving a state behind unnoticed.
func (f *folder) initBackend(tree *config.Config, flags backendFlags) error {
	block, name := tree.Module.Backend, filepath.Join(f.dataDir, recordName)
	var old backendRecord
	if text, err := os.ReadFile(name); err == nil {
		// What cannot be read counts as no record.
		_ = json.Unmarshal(text, &old)
	}
	migrate := *flags.migrate || *flags.copy
	remote := block != nil && block.Type != localBackend
	wasRemote := old.Backend.Type != "" && old.Backend.Type != localBackend
	switch {
	case migrate && *flags.reconfigure:
		return command.Errorf("Incompatible flags", "Give -migrate-state or -reconfigure, not both.")
	case migrate && (remote || wasRemote):
		return command.Errorf("Remote backends are not supported",
			"Flotilla cannot migrate a state to or from one. To bring a state over, run:\n  tofu state pull | flotilla state push -")
	case remote || (wasRemote && !*flags.reconfigure):
		return nil
	case block == nil && len(*flags.settings) > 0:
		f.warnf("Missing backend configuration", "-backend-config has no effect, since the configuration has no backend block.")
	}
	next, err := f.localRecord(tree, *flags.settings)
	if err != nil {
		return err
	}
	// As under OpenTofu, earlier -backend-config settings hold until the block changes.
	if next.Backend.Hash == old.Backend.Hash && (len(*flags.settings) == 0 && !*flags.reconfigure || maps.Equal(next.Backend.Config, old.Backend.Config)) {
		return nil
	}
	if !*flags.reconfigure {
		if err := f.moveStates(old, next, migrate, *flags.copy); err != nil {
			return err
		}
	}
	if block == nil {
		return os.Remove(name)
	}
	text, err := json.MarshalIndent(next, "", "    ")
	if err = errors.Join(err, os.MkdirAll(f.dataDir, 0o755)); err != nil {
		return err
	}
	return atomicfile.Write(name, append(text, '\n'), 0o644)
}

func (f *folder) localRecord(tree *config.Config, settings []string) (r backendRecord, err error) {
	if tree.Module.Backend == nil {
		return r, nil
	}
	r.Version, r.Serial, r.Lineage = 3, 1, uuid.NewString()
	r.Backend.Type, r.Backend.Config = localBackend, map[string]any{"path": nil, "workspace_dir": nil}
	if err := r.apply(tree, tree.Module.Backend.Config); err != nil {
		return r, err
	}
	values := map[string]cty.Value{}
	for name, setting := range r.Backend.Config {
		values[name] = cty.NullVal(cty.String)
		if text, ok := setting.(string); ok {
			values[name] = cty.StringVal(text)
		}
	}
	r.Backend.Hash = cty.TupleVal([]cty.Value{cty.StringVal(localBackend), cty.ObjectVal(values)}).Hash()
	for _, setting := range settings {
		if err := f.applySetting(&r, tree, setting); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r *backendRecord) apply(tree *config.Config, body hcl.Body) error {
	attributes, diags := body.JustAttributes()
	if diags.HasErrors() {
		return diag.FromHCL(diags).Err()
	}
	for name, a := range attributes {
		v, diags := tree.Evaluate(a.Expr)
		switch {
		case diags.HasErrors() || v.IsNull():
		case v.IsMarked() || !v.IsKnown() || v.Type() != cty.String:
			diags = diag.Errorf("Invalid backend setting", "%s must be a string that is known and not sensitive.", name)
		default:
			diags = r.set(name, v.AsString())
		}
		if diags.HasErrors() {
			return diags.At(a.Range).Err()
		}
	}
	return nil
}

func (r *backendRecord) set(name, value string) diag.List {
	if _, ok := r.Backend.Config[name]; !ok {
		return diag.Errorf("Invalid backend setting", "The local backend has no argument %q.", name)
	}
	r.Backend.Config[name] = value
	return nil
}

// applySetting takes one -backend-config: NAME=VALUE, or a file's name.
func (f *folder) applySetting(r *backendRecord, tree *config.Config, setting string) error {
	if name, value, ok := strings.Cut(setting, "="); ok {
		return r.set(name, value).Err()
	}
	text, err := os.ReadFile(f.env.Path(setting))
	if err != nil {
		return command.Errorf("Failed to read the backend configuration", "%v.", err)
	}
	file, diags := syntax.Parse(setting, text)
	if diags.HasErrors() {
		return diags.Err()
	}
	return r.apply(tree, file.Body)
}

func (r backendRecord) setting(name, fallback string) string {
	if value, _ := r.Backend.Config[name].(string); value != "" {
		return value
	}
	return fallback
}

// stateFiles maps each state file under the old settings to its place under the new.
func (f *folder) stateFiles(old, next backendRecord) map[string]string {
	files := map[string]string{old.setting("path", "terraform.tfstate"): next.setting("path", "terraform.tfstate")}
	from, to := old.setting("workspace_dir", "terraform.tfstate.d"), next.setting("workspace_dir", "terraform.tfstate.d")
	workspaces, _ := os.ReadDir(f.env.Path(from))
	for _, w := range workspaces {
		if w.IsDir() {
			files[filepath.Join(from, w.Name(), "terraform.tfstate")] = filepath.Join(to, w.Name(), "terraform.tfstate")
		}
	}
	return files
}

// moveStates copies nothing unless all can be copied, and leaves the old files.
func (f *folder) moveStates(old, next backendRecord, migrate, overwrite bool) error {
	copies := map[string][]byte{}
	for from, to := range f.stateFiles(old, next) {
		state, err := os.ReadFile(f.env.Path(from))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		there, _ := os.ReadFile(f.env.Path(to))
		switch {
		case len(state) == 0 || bytes.Equal(state, there):
		case !migrate:
			return command.Errorf("Backend configuration changed", "The state is in %s, and the backend's settings now name %s. "+
				"To copy it there, run \"flotilla init -migrate-state\". To leave it behind, run \"flotilla init -reconfigure\".", from, to)
		case len(there) > 0 && !overwrite:
			return command.Errorf("Both places hold a state", "To write %s over %s, run \"flotilla init -force-copy\".", from, to)
		default:
			copies[f.env.Path(to)] = state
		}
	}
	for to, state := range copies {
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if err := os.Rename(to, to+".backup"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := atomicfile.Write(to, state, 0o600); err != nil {
			return err
		}
	}
	return nil
}
