package azurerm

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Schema gives the backend's settings.
func Schema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(
		settings.Of(cty.String, `storage_account_name! container_name! key! environment metadata_host endpoint
			access_key sas_token resource_group_name subscription_id tenant_id
			client_id client_id_file_path client_secret client_secret_file_path
			client_certificate client_certificate_password client_certificate_path msi_endpoint
			oidc_token oidc_token_file_path oidc_request_url oidc_request_token`),
		settings.Of(cty.Bool, "snapshot use_azuread_auth use_cli use_msi use_oidc use_aks_workload_identity"),
		settings.Of(cty.Number, "timeout_seconds"),
	)}
}
