package http

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Schema gives the backend's settings. The address is optional, since a variable can give it.
func Schema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(
		settings.Of(cty.String, `address update_method lock_address lock_method unlock_address unlock_method username password
			client_ca_certificate_pem client_certificate_pem client_private_key_pem`),
		settings.Of(cty.Bool, "skip_cert_verification"),
		settings.Of(cty.Number, "retry_max retry_wait_min retry_wait_max"),
		settings.Of(cty.Map(cty.String), "headers"),
	)}
}
