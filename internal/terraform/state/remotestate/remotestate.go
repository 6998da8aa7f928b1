// Package remotestate is the terraform_remote_state data source. It reads a state
// file of the user's or another stack of the fleet by itself, and has the CLI read a
// remote backend.
package remotestate

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Type is the name of the data source.
const Type = "terraform_remote_state"

// backends lists the settings of each backend that is read here.
var backends = map[string][]string{Local: {"path", "workspace_dir"}, "flotilla": {"stack"}}

// Validate judges a configuration, which may hold unknowns.
func Validate(config cty.Value) diag.List {
	config, _ = config.UnmarkDeep()
	_, diags := settingsOf(config)
	return diags
}

func mapLike(v cty.Value) bool { return v.Type().IsObjectType() || v.Type().IsMapType() }

func settingsOf(config cty.Value) (map[string]string, diag.List) {
	const invalid = "Invalid backend configuration"
	backend, given, defaults := config.GetAttr("backend"), config.GetAttr("config"), config.GetAttr("defaults")
	switch {
	case defaults.IsKnown() && !defaults.IsNull() && !mapLike(defaults):
		return nil, diag.Errorf("Invalid default values", "Defaults must be given in an object value.")
	case !backend.IsKnown():
		return nil, nil
	case !backend.IsNull() && slices.Contains(remoteBackends, backend.AsString()):
		// The backend judges its own settings when it is read.
		return nil, nil
	case backend.IsNull() || backends[backend.AsString()] == nil:
		name, _ := schema.PlainJSON(backend)
		return nil, diag.Errorf("Unsupported backend", `The backend %s is not supported by %s. Flotilla reads local, %s, `+
			`and its own stacks with backend = "flotilla" and config = { stack = "NAME" }.`, name, Type, strings.Join(remoteBackends, ", "))
	case !given.IsKnown() || given.IsNull():
		return nil, nil
	case !mapLike(given):
		return nil, diag.Errorf(invalid, "The config argument must be an object.")
	}
	settings := map[string]string{}
	for key, value := range given.Elements() {
		name := key.AsString()
		if !slices.Contains(backends[backend.AsString()], name) {
			return nil, diag.Errorf(invalid, "The %s backend has no setting %q.", backend.AsString(), name)
		}
		text, err := convert.Convert(value, cty.String)
		if err != nil {
			return nil, diag.Errorf(invalid, "The setting %q is unsuitable: %s.", name, err)
		}
		if text.IsKnown() && !text.IsNull() {
			settings[name] = text.AsString()
		}
	}
	return settings, nil
}

// Read gives the value for a wholly known configuration. fetched is the Data of its
// FetchCall, if it has one.
func Read(host engine.Host, marked cty.Value, fetched []byte) (cty.Value, diag.List) {
	config, _ := marked.UnmarkDeep()
	settings, diags := settingsOf(config)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	var stored []*tfstate.Output
	var err error
	switch {
	case fetched != nil:
		stored, err = readFetched(fetched)
	case config.GetAttr("backend").AsString() == Local:
		stored, err = readFile(host, FileOf(settings, workspaceOf(config)))
	default:
		stored, err = readStack(host, settings, workspaceOf(config))
	}
	if err != nil {
		return cty.NilVal, diag.Errorf("Unable to read remote state", "%s.", err)
	}
	outputs, err := valuesOf(stored)
	if err != nil {
		return cty.NilVal, diag.Errorf("Unable to read remote state", "%s.", err)
	}
	return Value(marked, outputs), nil
}

func readFile(host engine.Host, name string) ([]*tfstate.Output, error) {
	data, err := host.Files().ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no stored state was found at %s", name)
	} else if err != nil {
		return nil, err
	}
	state, err := tfstate.Parse(name, data)
	if errors.Is(err, tfstate.ErrEncrypted) {
		return nil, fmt.Errorf("%s is encrypted; %s", name, KeyAdvice)
	}
	if err != nil {
		return nil, err
	}
	return state.Outputs, nil
}

func readStack(host engine.Host, settings map[string]string, workspace string) ([]*tfstate.Output, error) {
	if settings["stack"] == "" {
		return nil, errors.New(`the flotilla backend needs config = { stack = "NAME" }`)
	}
	name := stackOf(settings, workspace)
	records, err := host.ReadStack(name)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("there is no stack %q", name)
	}
	return outputsIn(records)
}

func readFetched(data []byte) ([]*tfstate.Output, error) {
	var records map[string][]byte
	if err := wire.Unmarshal(data, &records); err != nil {
		return nil, err
	}
	return outputsIn(records)
}

func outputsIn(records map[string][]byte) (outputs []*tfstate.Output, _ error) {
	for key, record := range records {
		if tfstate.IsOutputKey(key) {
			o, err := tfstate.DecodeOutput(record)
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, o)
		}
	}
	return outputs, nil
}
