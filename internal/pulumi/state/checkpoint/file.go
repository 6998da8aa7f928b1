package checkpoint

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// What this file does to a checkpoint needs no key, and leaves its resources unchecked.

// Summary is what can be told of a checkpoint at a glance.
type Summary struct {
	// Written is zero for a stack that has never had a deployment.
	Written time.Time
	// Resources counts all records, and Pending the operations.
	Resources, Pending int
}

// Summarize reads a checkpoint.
func Summarize(data []byte) (Summary, error) {
	f, err := parse(data)
	if err != nil {
		return Summary{}, err
	}
	d := f.Deployment
	return Summary{Written: d.Manifest.Time, Resources: len(d.Resources), Pending: len(d.Pending)}, nil
}

// AsExport returns a checkpoint as `pulumi stack export` would, with its secrets as they are.
func AsExport(data []byte) (any, error) {
	var f struct {
		Version    int                               `json:"version"`
		Features   []string                          `json:"features,omitempty"`
		Deployment json.RawMessage                   `json:"deployment"`
		Checkpoint *struct{ Latest json.RawMessage } `json:"checkpoint,omitempty"`
	}
	if err := json.Unmarshal(textfile.Source(data), &f); err != nil || f.Checkpoint == nil {
		return nil, errors.Join(errors.New("it is not the JSON of a checkpoint"), err)
	}
	f.Deployment = f.Checkpoint.Latest
	f.Checkpoint = nil
	if f.Deployment == nil {
		f.Deployment = json.RawMessage("{}")
	}
	return f, nil
}
