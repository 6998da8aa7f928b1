package tfstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// fileVersion is the version of the state file's format, in use since Terraform 0.12.
const fileVersion = 4

// The parts of a state file, with their fields in the order that OpenTofu writes.
type (
	fileHeader struct {
		Version int                   `json:"version"`
		Writer  string                `json:"terraform_version"`
		Serial  uint64                `json:"serial"`
		Lineage string                `json:"lineage"`
		Outputs map[string]fileOutput `json:"outputs"`
	}

	fileOutput struct {
		Value      json.RawMessage `json:"value"`
		Type       json.RawMessage `json:"type"`
		Sensitive  bool            `json:"sensitive,omitempty"`
		Deprecated string          `json:"deprecated,omitempty"`
	}

	fileResource struct {
		Module   string `json:"module,omitempty"`
		Mode     string `json:"mode"`
		Type     string `json:"type"`
		Name     string `json:"name"`
		Provider string `json:"provider,omitempty"`
	}

	fileInstance struct {
		Key                   json.RawMessage   `json:"index_key,omitempty"`
		Status                string            `json:"status,omitempty"`
		Deposed               string            `json:"deposed,omitempty"`
		Provider              string            `json:"provider,omitempty"`
		SchemaVersion         uint64            `json:"schema_version"`
		Attributes            json.RawMessage   `json:"attributes,omitempty"`
		AttributesFlat        map[string]string `json:"attributes_flat,omitzero"`
		Sensitive             [][]fileStep      `json:"sensitive_attributes"`
		IdentitySchemaVersion *uint64           `json:"identity_schema_version,omitempty"`
		Identity              json.RawMessage   `json:"identity,omitempty"`
		Private               []byte            `json:"private,omitempty"`
		Dependencies          []string          `json:"dependencies,omitempty"`
		CreateBeforeDestroy   bool              `json:"create_before_destroy,omitempty"`
		SkipDestroy           bool              `json:"skip_destroy,omitempty"`
	}

	fileStep struct {
		Type  string          `json:"type"`
		Value json.RawMessage `json:"value"`
	}
)

const (
	statusTainted = "tainted"
	stepAttribute = "get_attr"
	stepIndex     = "index"
)

func quote(s string) []byte {
	text, _ := json.Marshal(s) // A string always encodes.
	return text
}

func pathsToFile(paths []schema.Path) [][]fileStep {
	out := make([][]fileStep, len(paths))
	for i, path := range paths {
		out[i] = make([]fileStep, len(path))
		for j, s := range path {
			switch s.Kind {
			case schema.StepAttribute:
				out[i][j] = fileStep{stepAttribute, quote(s.Name)}
			case schema.StepKey:
				out[i][j] = fileStep{stepIndex, fmt.Appendf(nil, `{"value":%s,"type":"string"}`, quote(s.Name))}
			default:
				out[i][j] = fileStep{stepIndex, fmt.Appendf(nil, `{"value":%d,"type":"number"}`, s.Index)}
			}
		}
	}
	return out
}

func pathsFromFile(paths [][]fileStep) ([]schema.Path, error) {
	var out []schema.Path
	for _, steps := range paths {
		path := make(schema.Path, 0, len(steps))
		for _, s := range steps {
			step, err := s.parse()
			if errors.Is(err, errSetElement) {
				break
			}
			if err != nil {
				return nil, err
			}
			path = append(path, step)
		}
		out = append(out, path)
	}
	return schema.SortPaths(out), nil
}

// errSetElement ends a path: what is sensitive in a set makes the whole set so.
var errSetElement = errors.New("the step is into a set")

func (s fileStep) parse() (step schema.Step, err error) {
	if s.Type == stepAttribute {
		err = json.Unmarshal(s.Value, &step.Name)
		return step, err
	}
	if s.Type != stepIndex {
		return step, fmt.Errorf("a step has the unknown type %q", s.Type)
	}
	var key struct{ Value, Type json.RawMessage }
	if err := json.Unmarshal(s.Value, &key); err != nil {
		return step, err
	}
	switch string(key.Type) {
	case `"string"`:
		step.Kind, err = schema.StepKey, json.Unmarshal(key.Value, &step.Name)
	case `"number"`:
		step.Kind = schema.StepIndex
		if step.Index, err = strconv.ParseInt(string(key.Value), 10, 64); err != nil {
			err = errSetElement
		}
	default:
		err = errSetElement
	}
	return step, err
}
