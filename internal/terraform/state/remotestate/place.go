package remotestate

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// A place says which state a configuration reads, so that an estate can tell its own stacks:
// the absolute path of a file with slashes, a remote backend's address, or a FleetPlace.

// PlaceKind is that of the executor which answers a Fetch with the address of its state.
const PlaceKind = "state-address"

var placer = &engine.Provider{Key: PlaceKind, Name: Kind, Kind: PlaceKind, Local: true, Single: true}

// FleetPlace is the place of a fleet's stack.
func FleetPlace(stack string) string { return "flotilla:" + stack }

// FleetStack undoes FleetPlace.
func FleetStack(place string) (stack string, onFleet bool) {
	return strings.CutPrefix(place, FleetPlace(""))
}

// Place gives the place for a wholly known configuration in a folder, or else the call whose
// Data is that place.
func Place(dir string, config cty.Value) (string, *engine.Call, error) {
	config, _ = config.UnmarkDeep()
	settings, diags := settingsOf(config)
	if diags.HasErrors() {
		return "", nil, diags.Err()
	}
	switch config.GetAttr("backend").AsString() {
	case Local:
		name := engine.PathOf(FileOf(settings, workspaceOf(config)))
		if !engine.Rooted(name) {
			name = engine.PathOf(dir) + "/" + name
		}
		return path.Clean(name), nil, nil
	case "flotilla":
		return FleetPlace(stackOf(settings, workspaceOf(config))), nil, nil
	}
	call, err := FetchCall("", config, false)
	if err != nil {
		return "", nil, err
	}
	return "", &engine.Call{Provider: placer, Payload: call.Payload}, nil
}

// FileOf gives the file of a workspace, which is "" for the default one, under the local backend's settings.
func FileOf(settings map[string]string, workspace string) string {
	if workspace != "" {
		return path.Join(cmp.Or(settings["workspace_dir"], "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	return cmp.Or(settings["path"], "terraform.tfstate")
}

func stackOf(settings map[string]string, workspace string) string {
	if workspace != "" {
		return settings["stack"] + ":" + workspace
	}
	return settings["stack"]
}

// Value gives the data source's value for a configuration and the outputs of its state, which may be unknown.
func Value(config cty.Value, outputs map[string]cty.Value) cty.Value {
	config, sensitive := schema.Unmark(config)
	all := map[string]cty.Value{}
	if defaults := config.GetAttr("defaults"); !defaults.IsNull() {
		maps.Copy(all, defaults.AsValueMap())
	}
	maps.Copy(all, outputs)
	attributes := config.AsValueMap()
	attributes["outputs"] = cty.ObjectVal(all)
	return schema.Mark(cty.ObjectVal(attributes), sensitive)
}

// Outputs gives the values of the outputs among a stack's records.
func Outputs(records map[string][]byte) (map[string]cty.Value, error) {
	stored, err := outputsIn(records)
	if err != nil {
		return nil, err
	}
	return valuesOf(stored)
}

func valuesOf(stored []*tfstate.Output) (values map[string]cty.Value, err error) {
	values = map[string]cty.Value{}
	for _, o := range stored {
		if values[o.Name], err = o.Value(); err != nil {
			return nil, err
		}
	}
	return values, nil
}
