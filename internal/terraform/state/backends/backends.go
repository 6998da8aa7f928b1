// Package backends opens the remote backends that a configuration can declare.
// It links the clouds' SDKs, so only the command line may import it.
package backends

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/azurerm"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/cloud"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/gcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/http"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/pg"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/s3"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Env is what a backend takes from the command that opens it.
type Env = settings.Env

type driver struct {
	schema func() *schema.Block
	open   func(context.Context, settings.Values) (backend.Backend, error)
}

var drivers = map[string]driver{
	"azurerm": {azurerm.Schema, azurerm.Open},
	"cloud":   {cloud.Schema, cloud.Open},
	"gcs":     {gcs.Schema, gcs.Open},
	"http":    {http.Schema, http.Open},
	"pg":      {pg.Schema, pg.Open},
	"remote":  {cloud.RemoteSchema, cloud.OpenRemote},
	"s3":      {s3.Schema, s3.Open},
}

// Schema gives a backend's settings as OpenTofu 1.11 has them; the type "cloud" stands
// for the cloud block. The result is the caller's own.
func Schema(typ string) (*schema.Block, error) {
	d, ok := drivers[typ]
	if !ok {
		return nil, diag.Errorf("Unsupported backend", "Flotilla has no backend %q. It has local, %s.",
			typ, strings.Join(slices.Sorted(maps.Keys(drivers)), ", ")).Err()
	}
	return d.schema(), nil
}

// PartialSchema is Schema with no argument required. It decodes a configuration's
// block, which -backend-config may complete, and such a file too.
func PartialSchema(typ string) (*schema.Block, error) {
	block, err := Schema(typ)
	if err != nil {
		return nil, err
	}
	for _, a := range block.Attributes {
		a.Required = false
		a.Optional = true
	}
	return block, nil
}

// Hash is backend.hash in .terraform/terraform.tfstate, by which either tool sees that
// the block has changed since init. The block is the configuration's own, decoded with
// PartialSchema, without marks and without what -backend-config adds.
//
// The record's backend.config is the merged settings in cty's JSON for the schema's
// implied type, with neither defaults nor anything from the environment.
func Hash(typ string, block cty.Value) uint64 {
	return uint64(cty.TupleVal([]cty.Value{cty.StringVal(typ), block}).Hash())
}

// Open checks a backend's settings and finds its credentials. The settings are a value
// of its schema, or any object that converts to one, as terraform_remote_state's config
// does. The backend outlives ctx.
func Open(ctx context.Context, typ string, value cty.Value, env Env) (backend.Backend, error) {
	block, err := Schema(typ)
	if err != nil {
		return nil, err
	}
	values := settings.Read(typ, block, value, env)
	if err := values.Err(); err != nil {
		return nil, err
	}
	return drivers[typ].open(ctx, values)
}

// Workspace gives the workspace that a folder's selection stands for, which is also the
// value of terraform.workspace. It is the selection itself, except that under a cloud
// block that names one workspace the default means that one.
func Workspace(b backend.Backend, selected string) string {
	if named, ok := b.(interface{ Workspace(string) string }); ok {
		return named.Workspace(selected)
	}
	return selected
}
