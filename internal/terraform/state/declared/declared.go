// Package declared says which backend a folder uses. "init" merges the
// configuration's block with -backend-config, and records the result where OpenTofu
// does, so that either tool can follow the other's init.
package declared

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

const (
	// Local is the type of the backend that keeps the state in files.
	Local = "local"
	// recordName is the file in .terraform.
	recordName = "terraform.tfstate"
)

// Backend is a backend with its settings. A nil one stands for the local backend
// of a configuration that declares none.
type Backend struct {
	Type string `json:"type"`
	// Config may hold secrets.
	Config json.RawMessage `json:"config"`
	// Hash is of the block alone, and so tells whether that has changed since init.
	Hash uint64 `json:"hash"`
}

type record struct {
	Version int      `json:"version"`
	Serial  int      `json:"serial"`
	Lineage string   `json:"lineage"`
	Backend *Backend `json:"backend"`
}

// Remote reports whether the state is anywhere but in local files.
func (b *Backend) Remote() bool { return b != nil && b.Type != Local }

// Recorded gives the backend that the folder was initialised with.
func Recorded(dataDir string) (*Backend, error) {
	name := filepath.Join(dataDir, recordName)
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var r record
	if err == nil {
		err = json.Unmarshal(textfile.Source(text), &r)
	}
	if err != nil {
		return nil, diag.Errorf("The record of the backend cannot be read", "%s: %v. To write it again, run:\n  flotilla init -reconfigure", name, err).Err()
	}
	if r.Backend == nil || r.Backend.Type == "" {
		return nil, nil
	}
	return r.Backend, nil
}

// Record makes the backend the folder's.
func (b *Backend) Record(dataDir string) error {
	name := filepath.Join(dataDir, recordName)
	if b == nil {
		return os.RemoveAll(name)
	}
	text, err := json.MarshalIndent(record{Version: 3, Serial: 1, Lineage: uuid.NewString(), Backend: b}, "", "    ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dataDir, 0o755); err != nil {
		return err
	}
	return atomicfile.Write(name, append(text, '\n'), 0o600)
}

// Current gives the recorded backend, and the one that the block alone declares. It
// refuses a folder whose remote backend has changed, come or gone since init.
func Current(dataDir string, root *config.Config) (recorded, block *Backend, err error) {
	if recorded, err = Recorded(dataDir); err != nil {
		return nil, nil, err
	}
	if block, err = FromBlock(root); err != nil {
		return nil, nil, err
	}
	var reason string
	switch {
	case !recorded.Remote() && !block.Remote(), recorded.Unchanged(block):
		return recorded, block, nil
	case recorded == nil:
		reason = fmt.Sprintf("The configuration has the backend %q, which this folder has not been initialised with. Run:\n  flotilla init", block.Type)
	case block == nil:
		reason = fmt.Sprintf("The folder was initialised with the backend %q, which the configuration no longer has. %s", recorded.Type, ChangeAdvice)
	default:
		reason = "The backend's settings have changed since init. " + ChangeAdvice
	}
	problem := diag.Errorf("Backend initialization required", "%s", reason)
	if block != nil {
		problem = problem.At(root.Module.Backend.DeclRange)
	}
	return nil, nil, problem.Err()
}

// ChangeAdvice tells the user how to accept another backend.
const ChangeAdvice = `To copy the state to its new place, run "flotilla init -migrate-state". To use whatever is there, run "flotilla init -reconfigure".`

// Unchanged reports whether a block still means the recorded backend. As under
// OpenTofu, what -backend-config added holds until the block changes.
func (b *Backend) Unchanged(block *Backend) bool {
	return b != nil && block != nil && b.Type == block.Type && b.Hash == block.Hash || b.Same(block)
}

// Same reports whether two backends have one type and the same settings.
func (b *Backend) Same(other *Backend) bool {
	if b == nil || other == nil {
		return b == other
	}
	return b.Type == other.Type && reflect.DeepEqual(b.given(), other.given())
}

// given leaves out the settings that are null, of which each version of each tool has others.
func (b *Backend) given() map[string]any {
	var settings map[string]any
	_ = json.Unmarshal(b.Config, &settings) // Settings reports what is not an object
	dropNulls(settings)
	return settings
}

func dropNulls(settings map[string]any) {
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == nil })
	for _, value := range settings {
		if inner, ok := value.(map[string]any); ok {
			dropNulls(inner)
		}
	}
}

// Text gives one setting that is a string, or "".
func (b *Backend) Text(name string) string {
	if b == nil {
		return ""
	}
	text, _ := b.given()[name].(string)
	return text
}

// Settings gives the settings as an object.
func (b *Backend) Settings() (cty.Value, error) {
	var value ctyjson.SimpleJSONValue
	if err := value.UnmarshalJSON(b.Config); err != nil {
		return cty.NilVal, fmt.Errorf("the recorded settings of the backend %q cannot be read: %w", b.Type, err)
	}
	return value.Value, nil
}
