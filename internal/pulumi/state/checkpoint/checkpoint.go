// Package checkpoint converts between a stack's records and the file of
// `pulumi stack export` and `pulumi stack import`.
package checkpoint

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// The later format only allows more fields, and is written only if a resource has one.
const oldestVersion, newestVersion = 3, 4

type file struct {
	Version    int         `json:"version"`
	Features   []string    `json:"features,omitempty"`
	Deployment *deployment `json:"deployment,omitempty"`
	// Checkpoint takes the place of Deployment in the files of a backend.
	Checkpoint *stored `json:"checkpoint,omitempty"`
}

type stored struct {
	Stack  string      `json:"stack"`
	Latest *deployment `json:"latest,omitempty"`
}

// features maps the fields that need the later format to what a file calls them.
var features = map[string]string{
	"refreshBeforeUpdate": "refreshBeforeUpdate", "resourceHooks": "hooks", "replaceWith": "replaceWith", "taint": "taint",
}

type deployment struct {
	Manifest  manifest          `json:"manifest"`
	Secrets   *SecretsProvider  `json:"secrets_providers,omitempty"`
	Resources []json.RawMessage `json:"resources,omitempty"`
	Pending   []operation       `json:"pending_operations,omitempty"`
}

type manifest struct {
	Time    time.Time `json:"time"`
	Magic   string    `json:"magic"`
	Version string    `json:"version"`
}

func newManifest() manifest {
	const version = "v" + task.PulumiVersion
	return manifest{time.Now().UTC(), fmt.Sprintf("%x", sha256.Sum256([]byte(version))), version}
}

type operation struct {
	Resource json.RawMessage `json:"resource"`
	Type     string          `json:"type"`
	// Flotilla is what else is known of a create. Pulumi drops it when it next writes.
	Flotilla *engine.Pending `json:"flotilla,omitempty"`
}

// SecretsProvider says how a file's secrets are encrypted.
type SecretsProvider struct {
	Type  string    `json:"type"`
	State value.Map `json:"state,omitempty"`
}

// Passphrase returns the provider for a passphrase's state.
func Passphrase(salt string) *SecretsProvider {
	return &SecretsProvider{Type: "passphrase", State: value.Map{"salt": salt}}
}

// Salt returns the state of the passphrase, or "" for any other provider and for nil.
func (p *SecretsProvider) Salt() string {
	if p == nil || p.Type != "passphrase" {
		return ""
	}
	return value.Text(p.State, "salt")
}

// Put returns the write that makes it a stack's provider.
func (p *SecretsProvider) Put() engine.Write {
	return engine.Write{Key: record.SecretsKey, Value: record.Encode(&value.Map{"type": p.Type, "state": p.State})}
}

// StoredProvider returns the provider that a stack's records name, or nil.
func StoredProvider(records map[string][]byte) (*SecretsProvider, error) {
	if records[record.SecretsKey] == nil {
		return nil, nil
	}
	m, err := record.Decode[value.Map](records[record.SecretsKey])
	if err != nil {
		return nil, fmt.Errorf("reading record %q: %w", record.SecretsKey, err)
	}
	state, _ := (*m)["state"].(value.Map)
	return &SecretsProvider{Type: value.Text(*m, "type"), State: state}, nil
}

// resource adds to a record what the file spells differently.
type resource struct {
	record.Resource
	Kind     string              `json:"type"`
	Delete   bool                `json:"delete,omitempty"`
	ByInput  map[string][]string `json:"propertyDependencies,omitempty"`
	Flotilla ours                `json:"flotilla,omitzero"`
}

// ours has the fields of a record for which Pulumi has no place. It passes over them.
type ours struct {
	Replaced     string   `json:"replaced,omitempty"`
	Aliases      []string `json:"aliases,omitempty"`
	MadeBy       string   `json:"madeBy,omitempty"`
	Construction string   `json:"construction,omitempty"`
}

// sigFloat marks a number that JSON cannot hold.
const sigFloat = "8ad145fe-0d11-4827-bfd7-1abcbf086f5c"

// Sealer turns a secret's JSON into the field that stands for it in the file.
type Sealer func(plaintext string) (field, text string, err error)

func encode(v any, seal Sealer) (any, error) {
	if inner, secret := value.Reveal(v); secret {
		plain, _ := encode(value.RevealAll(value.Map{"": inner})[""], nil)
		data, err := json.Marshal(plain)
		if err != nil {
			return nil, err
		}
		field, text, err := seal(string(data))
		return value.Map{value.SigKey: value.SigSecret, field: text}, err
	}
	if n, ok := v.(float64); ok && (math.IsNaN(n) || math.IsInf(n, 0)) {
		return value.Map{value.SigKey: sigFloat, "value": fmt.Sprintf("%016x", math.Float64bits(n))}, nil
	}
	return eachPart(v, func(part any) (any, error) { return encode(part, seal) })
}

func decode(v any, decrypt func(string) (string, error)) (any, error) {
	m, _ := v.(value.Map)
	switch sig := value.Sig(v); sig {
	case value.SigSecret:
		return decodeSecret(m, decrypt)
	case sigFloat:
		bits, err := strconv.ParseUint(value.Text(m, "value"), 16, 64)
		return math.Float64frombits(bits), err
	case "", value.SigAsset, value.SigArchive, value.SigReference:
		return eachPart(v, func(part any) (any, error) { return decode(part, decrypt) })
	default:
		return nil, fmt.Errorf("values with the signature %s, such as strings of raw bytes, are not supported", sig)
	}
}

func decodeSecret(m value.Map, decrypt func(string) (string, error)) (inner any, err error) {
	text, shown := m["plaintext"].(string)
	if !shown {
		if text, err = decrypt(value.Text(m, "ciphertext")); err != nil {
			return nil, err
		}
	}
	if json.Unmarshal([]byte(text), &inner) != nil {
		return nil, errors.New("a secret does not hold JSON")
	}
	// A secret within a secret is not encrypted again.
	inner, err = decode(inner, func(text string) (string, error) { return text, nil })
	return value.Secret(inner), err
}

// eachPart copies a list or map, with f applied to its elements.
func eachPart(v any, f func(any) (any, error)) (_ any, err error) {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			list[i], err = f(v[i])
		}
		return list, err
	case value.Map:
		m := make(value.Map, len(v))
		for k, e := range v {
			if m[k], err = f(e); err != nil {
				break
			}
		}
		return m, err
	}
	return v, nil
}

// convertValues applies f to the parts of a resource that hold values.
func convertValues(r *record.Resource, f func(any) (any, error)) error {
	for _, m := range []*value.Map{&r.Inputs, &r.Outputs, &r.Foreign} {
		converted, err := eachPart(*m, f)
		if err != nil {
			return fmt.Errorf("%s: %w", r.URN, err)
		}
		*m = converted.(value.Map)
	}
	return nil
}
