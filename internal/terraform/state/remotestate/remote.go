package remotestate

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Kind is that of the executor which reads remote backends. Only the CLI has it,
// since that takes the user's credentials and reaches a host that the user names.
const Kind = "remote-state"

// remoteBackends lists those that the executor reads.
var remoteBackends = []string{"azurerm", "gcs", "http", "pg", "remote", "s3"}

var fetcher = &engine.Provider{Key: Kind, Name: Kind, Kind: Kind, Local: true, Single: true}

// Fetch asks the executor for a state's outputs. The answer is their records, by key.
type Fetch struct {
	Backend   string `msgpack:"backend"`
	Workspace string `msgpack:"workspace"`
	// Settings has cty.DynamicPseudoType.
	Settings schema.Value `msgpack:"settings"`
}

// FetchCall gives the call whose Data Read needs for a wholly known configuration,
// or nil if it needs none.
func FetchCall(config cty.Value) (*engine.Call, error) {
	config, _ = config.UnmarkDeep()
	name := config.GetAttr("backend")
	if name.IsNull() || !slices.Contains(remoteBackends, name.AsString()) {
		return nil, nil
	}
	settings, err := schema.Encode(config.GetAttr("config"), cty.DynamicPseudoType)
	if err != nil {
		return nil, err
	}
	payload, err := wire.Marshal(Fetch{Backend: name.AsString(), Workspace: workspaceOf(config), Settings: settings})
	return &engine.Call{Provider: fetcher, Action: engine.ActionRead, Type: Type, Payload: payload}, err
}

// workspaceOf gives "" for the default one.
func workspaceOf(config cty.Value) string {
	if given := config.GetAttr("workspace"); !given.IsNull() && given.AsString() != "default" {
		return given.AsString()
	}
	return ""
}
