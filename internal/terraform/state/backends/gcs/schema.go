package gcs

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Schema gives the backend's settings.
func Schema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(
		settings.Of(cty.String, `bucket! prefix credentials access_token impersonate_service_account
			encryption_key kms_encryption_key storage_custom_endpoint universe_domain`),
		settings.Of(cty.List(cty.String), "impersonate_service_account_delegates"),
	)}
}
