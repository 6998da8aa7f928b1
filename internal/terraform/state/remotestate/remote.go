package remotestate

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Kind is that of the executor which reads remote backends. Only the CLI has it,
// since that takes the user's credentials and reaches a host that the user names.
const Kind = "remote-state"

// Local is the backend that keeps a state in a file.
const Local = "local"

// KeyAdvice is for a state that is encrypted, where the data source has no method.
const KeyAdvice = "give its method under remote_state_data_sources, in the encryption block"

// remoteBackends lists those that the executor reads.
var remoteBackends = []string{"azurerm", "gcs", "http", "pg", "remote", "s3"}

var fetcher = &engine.Provider{Key: Kind, Name: Kind, Kind: Kind, Local: true, Single: true}

// Fetch asks the executor for a state's outputs. The answer is their records, by key.
type Fetch struct {
	Backend   string `msgpack:"backend"`
	Workspace string `msgpack:"workspace"`
	// Settings has cty.DynamicPseudoType.
	Settings schema.Value `msgpack:"settings"`
	// Name is what an encryption block calls the data source.
	Name string `msgpack:"name,omitempty"`
}

// FetchCall gives the call whose Data Read needs for a wholly known configuration,
// or nil if it needs none. If decrypting, a local file needs one too: the keys are the CLI's.
func FetchCall(address string, config cty.Value, decrypting bool) (*engine.Call, error) {
	config, _ = config.UnmarkDeep()
	name := config.GetAttr("backend")
	if name.IsNull() || !slices.Contains(remoteBackends, name.AsString()) && (!decrypting || name.AsString() != Local) {
		return nil, nil
	}
	settings, err := schema.Encode(config.GetAttr("config"), cty.DynamicPseudoType)
	if err != nil {
		return nil, err
	}
	payload, err := wire.Marshal(Fetch{
		Backend: name.AsString(), Workspace: workspaceOf(config), Settings: settings,
		Name: strings.TrimPrefix(strings.Replace(address, "data."+Type+".", "", 1), "module."),
	})
	return &engine.Call{Provider: fetcher, Action: engine.ActionRead, Type: Type, Payload: payload}, err
}

// workspaceOf gives "" for the default one.
func workspaceOf(config cty.Value) string {
	if given := config.GetAttr("workspace"); !given.IsNull() && given.AsString() != "default" {
		return given.AsString()
	}
	return ""
}

// FileIn gives the file that a Fetch from the local backend is for. Validate has passed its settings.
func FileIn(settings cty.Value, workspace string) string {
	none := cty.NullVal(cty.DynamicPseudoType)
	texts, _ := settingsOf(cty.ObjectVal(map[string]cty.Value{"backend": cty.StringVal(Local), "config": settings, "defaults": none}))
	return FileOf(texts, workspace)
}
