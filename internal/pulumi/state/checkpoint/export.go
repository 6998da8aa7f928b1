package checkpoint

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Export returns a stack as a value that encodes to the file's JSON.
func Export(stack *record.Stack, pending []engine.Pending, secrets *SecretsProvider, seal Sealer) (any, error) {
	return export(stack, pending, secrets, seal, false)
}

// Store returns the checkpoint that a backend keeps for the stack of a name.
func Store(name string, stack *record.Stack, pending []engine.Pending, secrets *SecretsProvider, seal Sealer) ([]byte, error) {
	f, err := export(stack, pending, secrets, seal, true)
	if err != nil {
		return nil, err
	}
	return f.store(name)
}

func (f *file) store(name string) ([]byte, error) {
	return json.Marshal(file{Version: f.Version, Features: f.Features, Checkpoint: &stored{Stack: name, Latest: f.Deployment}})
}

// export with whole also writes what only Flotilla knows of each resource.
func export(stack *record.Stack, pending []engine.Pending, secrets *SecretsProvider, seal Sealer, whole bool) (*file, error) {
	d := &deployment{Manifest: newManifest(), Secrets: secrets}
	written := map[string]bool{}
	used := map[string]bool{}
	for _, r := range stack.Resources {
		data, err := exportResource(r, written, seal, whole)
		if err != nil {
			return nil, err
		}
		d.Resources = append(d.Resources, data)
		written[r.URN] = true
		for field, feature := range features {
			if r.Foreign[field] != nil || field == "taint" && r.Taint {
				used[feature] = true
			}
		}
	}
	for _, p := range pending {
		data, err := exportResource(record.FromPending(p), written, seal, false)
		if err != nil {
			return nil, err
		}
		d.Pending = append(d.Pending, operation{Resource: data, Type: creating, Flotilla: &p})
	}
	f := &file{Version: oldestVersion, Features: slices.Sorted(maps.Keys(used)), Deployment: d}
	if len(used) > 0 {
		f.Version = newestVersion
	}
	return f, nil
}

func exportResource(r *record.Resource, written map[string]bool, seal Sealer, whole bool) (json.RawMessage, error) {
	// Pulumi refuses a reference to a later resource, which a cycle of stale records would need.
	earlier := func(urns []string) []string {
		return slices.DeleteFunc(slices.Clone(urns), func(u string) bool { return !written[u] })
	}
	out := resource{Resource: *r, Kind: r.Type(), Delete: r.Replaced != "", ByInput: map[string][]string{}}
	out.Aliases, out.Dependencies = nil, earlier(r.Dependencies)
	if whole {
		out.Flotilla = ours{Replaced: r.Replaced, Aliases: r.Aliases, MadeBy: r.MadeBy, Construction: r.Construction}
	}
	for _, p := range r.Sources {
		out.ByInput[p.Name] = earlier(p.URNs)
	}
	if err := convertValues(&out.Resource, func(v any) (any, error) { return encode(v, seal) }); err != nil {
		return nil, err
	}
	data, err := json.Marshal(out)
	if err != nil || len(out.Foreign) == 0 {
		return data, err
	}
	foreign, err := json.Marshal(out.Foreign)
	if err != nil {
		return nil, err
	}
	return slices.Concat(data[:len(data)-1], []byte(","), foreign[1:]), nil
}
