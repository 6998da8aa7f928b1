package modules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

const manifestName = "modules.json"

// Record is one installed module.
type Record struct {
	// Key is the dotted path of the calls' names; "" for the root module.
	Key     string `json:"Key"`
	Source  string `json:"Source"`
	Version string `json:"Version,omitempty"`
	// Dir is slash-separated, and relative to the configuration's folder.
	Dir string `json:"Dir"`
}

type manifest struct {
	Modules []Record `json:"Modules"`
}

func readManifest(name string) map[string]Record {
	records := map[string]Record{}
	var m manifest
	if data, err := os.ReadFile(name); err == nil && json.Unmarshal(data, &m) == nil {
		for _, r := range m.Modules {
			records[r.Key] = r
		}
	}
	return records
}

// Save writes modules.json. complete says that every call has been installed,
// so that the records of other modules can go.
func (in *Installer) Save(complete bool) error {
	records := maps.Clone(in.recorded)
	if complete {
		records = maps.Clone(in.visited)
	}
	name := filepath.Join(in.DataDir, "modules", manifestName)
	old, err := os.ReadFile(name)
	if err != nil && len(records) == 0 {
		return nil
	}
	records[""] = Record{Dir: "."}
	data, err := json.Marshal(manifest{slices.SortedFunc(maps.Values(records), func(a, b Record) int { return cmp.Compare(a.Key, b.Key) })})
	if err != nil || bytes.Equal(data, old) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(name, data, 0o644)
}
