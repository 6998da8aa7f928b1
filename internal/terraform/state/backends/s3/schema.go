package s3

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Schema gives the backend's settings.
func Schema() *schema.Block {
	attributes := settings.Attributes(
		settings.Of(cty.String, `bucket! key! region workspace_key_prefix dynamodb_table acl kms_key_id sse_customer_key
			access_key secret_key token profile shared_credentials_file sts_region
			role_arn session_name external_id assume_role_policy
			endpoint dynamodb_endpoint iam_endpoint sts_endpoint
			ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode
			retry_mode custom_ca_bundle http_proxy https_proxy no_proxy`),
		settings.Of(cty.Bool, `use_lockfile encrypt force_path_style use_path_style insecure use_dualstack_endpoint use_fips_endpoint
			skip_credentials_validation skip_metadata_api_check skip_region_validation skip_requesting_account_id skip_s3_checksum`),
		settings.Of(cty.Number, "max_retries assume_role_duration_seconds"),
		settings.Of(cty.Map(cty.String), "state_tags lock_tags assume_role_tags"),
		settings.Of(cty.Set(cty.String), `shared_credentials_files shared_config_files allowed_account_ids forbidden_account_ids
			assume_role_policy_arns assume_role_transitive_tag_keys`),
	)
	attributes["endpoints"] = settings.Object(settings.Of(cty.String, "s3 dynamodb sts iam"))
	attributes["assume_role"] = settings.Object(
		settings.Of(cty.String, "role_arn! session_name external_id duration policy"),
		settings.Of(cty.Set(cty.String), "policy_arns transitive_tag_keys"),
		settings.Of(cty.Map(cty.String), "tags"),
	)
	attributes["assume_role_with_web_identity"] = settings.Object(
		settings.Of(cty.String, "role_arn session_name duration policy web_identity_token web_identity_token_file"),
		settings.Of(cty.Set(cty.String), "policy_arns"),
	)
	return &schema.Block{Attributes: attributes}
}
