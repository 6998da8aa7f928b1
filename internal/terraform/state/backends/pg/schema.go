package pg

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Schema gives the backend's settings.
func Schema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(
		settings.Of(cty.String, "conn_str schema_name table_name index_name"),
		settings.Of(cty.Bool, "skip_schema_creation skip_table_creation skip_index_creation"),
	)}
}
