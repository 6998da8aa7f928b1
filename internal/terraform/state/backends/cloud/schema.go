package cloud

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Schema gives the settings of the cloud block.
func Schema() *schema.Block {
	return block("hostname organization token", settings.Of(cty.String, "name project"), settings.Of(cty.Set(cty.String), "tags"))
}

// RemoteSchema gives the settings of the remote backend.
func RemoteSchema() *schema.Block {
	return block("hostname organization! token", settings.Of(cty.String, "name prefix"))
}

func block(names string, workspaces ...settings.Names) *schema.Block {
	return &schema.Block{
		Attributes: settings.Attributes(settings.Of(cty.String, names)),
		Blocks: map[string]*schema.NestedBlock{"workspaces": {
			Nesting: schema.NestingSingle,
			Block:   &schema.Block{Attributes: settings.Attributes(workspaces...)},
		}},
	}
}
