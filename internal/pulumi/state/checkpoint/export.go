package checkpoint

import (
	"encoding/json"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Export returns a stack as a value that encodes to the file's JSON.
func Export(stack *record.Stack, pending []engine.Pending, secrets *SecretsProvider, seal Sealer) (any, error) {
	d := &deployment{Manifest: newManifest(), Secrets: secrets}
	written := map[string]bool{}
	for _, r := range stack.Resources {
		data, err := exportResource(r, written, seal)
		if err != nil {
			return nil, err
		}
		d.Resources, written[r.URN] = append(d.Resources, data), true
	}
	for _, p := range pending {
		data, err := exportResource(record.FromPending(p), written, seal)
		if err != nil {
			return nil, err
		}
		d.Pending = append(d.Pending, operation{data, "creating"})
	}
	return file{Version: oldestVersion, Deployment: d}, nil
}

func exportResource(r *record.Resource, written map[string]bool, seal Sealer) (json.RawMessage, error) {
	// Pulumi refuses a reference to a later resource, which a cycle of stale records would need.
	earlier := func(urns []string) []string {
		return slices.DeleteFunc(slices.Clone(urns), func(u string) bool { return !written[u] })
	}
	out := resource{Resource: *r, Kind: r.Type(), Delete: r.Replaced != "", ByInput: map[string][]string{}}
	out.Aliases, out.Dependencies = nil, earlier(r.Dependencies)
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
