package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Imported is what a file holds.
type Imported struct {
	Records map[string][]byte
	// Resources are those of the records, in the file's order.
	Resources []*record.Resource
	// Pending has the creates that were interrupted.
	Pending []engine.Pending
}

// Decrypter opens a secret of a file. It is called only if there is one.
type Decrypter func(provider *SecretsProvider, ciphertext string) (string, error)

// Import reads a file, and refuses one that is not whole.
func Import(data []byte, decrypt Decrypter) (*Imported, error) {
	f, err := parse(data)
	if err != nil {
		return nil, err
	}
	for _, feature := range f.Features {
		if !slices.Contains(slices.Collect(maps.Values(features)), feature) {
			return nil, fmt.Errorf("it uses Pulumi's feature %q, which is not supported", feature)
		}
	}
	d := f.Deployment
	in := &Imported{Records: map[string][]byte{}}
	open := func(ciphertext string) (string, error) { return decrypt(d.Secrets, ciphertext) }
	for i, raw := range d.Resources {
		r, err := importResource(raw, i, open)
		if err != nil {
			return nil, fmt.Errorf("resource %d: %w", i+1, err)
		}
		if in.Records[r.Key()] != nil {
			return nil, fmt.Errorf("%s comes twice", r.URN)
		}
		in.Records[r.Key()], in.Resources = record.Encode(r), append(in.Resources, r)
	}
	if p := d.Secrets; p != nil {
		in.Records[record.SecretsKey] = p.Put().Value
	}
	for _, op := range d.Pending {
		p, err := op.pending(d.Manifest.Time)
		if err != nil {
			return nil, err
		}
		if p != nil {
			in.Pending = append(in.Pending, *p)
		}
	}
	return in, in.check()
}

// creating is the one kind of pending operation that is not simply done again.
const creating = "creating"

// pending gives nil unless the operation may have made an object.
func (op operation) pending(written time.Time) (*engine.Pending, error) {
	var r record.Resource
	if err := json.Unmarshal(op.Resource, &r); err != nil || !urn.Valid(r.URN) {
		return nil, errors.Join(errors.New("a pending operation names no resource"), err)
	}
	if op.Type != creating || !r.Managed() {
		return nil, nil
	}
	p := cmp.Or(op.Flotilla, &engine.Pending{Action: engine.ActionCreate, Since: written, Reason: "it is a pending operation in Pulumi's state"})
	p.Address = r.URN
	p.Type = r.Type()
	p.Holds = r.Holds()
	return p, nil
}

// parse reads either kind of file, and gives it a Deployment.
func parse(data []byte) (*file, error) {
	var f file
	err := json.Unmarshal(textfile.Source(data), &f)
	if f.Deployment == nil && f.Checkpoint != nil {
		if f.Deployment = f.Checkpoint.Latest; f.Deployment == nil {
			f.Deployment = &deployment{}
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not the JSON of `pulumi stack export`: %w", err)
	case f.Deployment == nil:
		return nil, errors.New("it has no deployment, and so is not from `pulumi stack export`")
	case f.Version < oldestVersion || f.Version > newestVersion:
		return nil, fmt.Errorf("it has version %d; versions %d to %d can be read", f.Version, oldestVersion, newestVersion)
	}
	return &f, nil
}

// ownFields are those that a record has a place for.
var ownFields = []string{
	"urn", "custom", "delete", "id", "type", "inputs", "outputs", "parent", "provider", "dependencies", "propertyDependencies",
	"deletedWith", "aliases", "external", "pendingReplacement", "taint", "initErrors", "protect", "retainOnDelete",
	"additionalSecretOutputs", "ignoreChanges", "replaceOnChanges", "customTimeouts", "importID", "created", "modified", "flotilla",
}

// deepest keeps a record well within what can be decoded again.
const deepest = 600

func depth(v any) (most int) {
	_, _ = eachPart(v, func(part any) (any, error) {
		most = max(most, 1+depth(part))
		return nil, nil
	})
	return most
}

func importResource(raw json.RawMessage, index int, decrypt func(string) (string, error)) (*record.Resource, error) {
	var in resource
	r := &in.Resource
	if err := errors.Join(json.Unmarshal(raw, &in), json.Unmarshal(raw, &r.Foreign)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(r.Foreign, func(k string, _ any) bool { return slices.Contains(ownFields, k) })
	switch {
	case !urn.Valid(r.URN):
		return nil, fmt.Errorf("%q is not a URN", r.URN)
	case r.Custom && r.ID == "":
		return nil, fmt.Errorf("%s has no id", r.URN)
	case r.Foreign["viewOf"] != nil:
		return nil, fmt.Errorf("%s is a view of another resource, and views are not supported", r.URN)
	case r.Foreign["extensionRef"] != nil:
		return nil, fmt.Errorf("%s comes from an extension package, and these are not supported", r.URN)
	}
	r.Aliases = in.Flotilla.Aliases
	r.MadeBy = in.Flotilla.MadeBy
	r.Construction = in.Flotilla.Construction
	if in.Delete {
		r.Replaced = cmp.Or(in.Flotilla.Replaced, "pushed-"+strconv.Itoa(index))
	}
	slices.Sort(r.Dependencies)
	for _, name := range slices.Sorted(maps.Keys(in.ByInput)) {
		if urns := in.ByInput[name]; len(urns) > 0 {
			r.Sources = append(r.Sources, record.Property{Name: name, URNs: slices.Sorted(slices.Values(urns))})
		}
	}
	if err := convertValues(r, func(v any) (any, error) { return decode(v, decrypt) }); err != nil {
		return nil, err
	}
	if depth([]any{r.Inputs, r.Outputs, r.Foreign}) > deepest {
		return nil, fmt.Errorf("the properties of %s are nested more than %d deep", r.URN, deepest)
	}
	return r, nil
}

func (in *Imported) check() error {
	urns, providers := map[string]bool{}, map[string]bool{}
	for _, r := range in.Resources {
		urns[r.URN], providers[urn.Reference(r.URN, r.ID)] = true, r.IsProvider()
	}
	for _, r := range in.Resources {
		if r.Custom && !r.IsProvider() && !providers[r.Provider] {
			return fmt.Errorf("%s has the provider %q, which the file lacks", r.URN, r.Provider)
		}
		for _, u := range r.Needs() {
			if !urns[u] {
				return fmt.Errorf("%s needs %s, which the file lacks", r.URN, u)
			}
		}
	}
	return nil
}

// Outputs reads only the outputs of a file's stack, whatever else it holds.
func Outputs(data []byte, decrypt Decrypter) (value.Map, error) {
	f, err := parse(data)
	if err != nil {
		return nil, err
	}
	for _, raw := range f.Deployment.Resources {
		var r resource
		if err := json.Unmarshal(raw, &r); err != nil {
			return nil, err
		}
		if urn.IsRoot(r.URN) && r.Parent == "" && !r.Delete {
			open := func(ciphertext string) (string, error) { return decrypt(f.Deployment.Secrets, ciphertext) }
			err := convertValues(&r.Resource, func(v any) (any, error) { return decode(v, open) })
			return r.Outputs, err
		}
	}
	return nil, nil
}
