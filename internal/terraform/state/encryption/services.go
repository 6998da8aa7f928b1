package encryption

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/store/kms"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/azurerm"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/gcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/s3"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// The key providers of the three clouds sign in as their backends do, and with the same settings.

// borrowing gives a schema with some of a backend's settings, and others of its own.
func borrowing(backend *schema.Block, names string, own ...settings.Names) *schema.Block {
	attributes := settings.Attributes(own...)
	for name := range strings.FieldsSeq(names) {
		attributes[name] = backend.Attributes[name]
	}
	return &schema.Block{Attributes: attributes}
}

func (a arguments) base64(name string) []byte {
	data, err := base64.StdEncoding.DecodeString(a.String(name))
	if err != nil {
		a.Invalid(name, "must be in base64")
	}
	return data
}

type awsKey struct {
	kms.AWS
	spec string
}

type awsMeta struct {
	Wrapped []byte            `json:"ciphertext_blob"`
	Context map[string]string `json:"encryption_context,omitempty"`
}

func awsSchema() *schema.Block {
	block := borrowing(s3.Schema(), `region access_key secret_key token profile shared_credentials_files shared_config_files sts_region
		assume_role assume_role_with_web_identity allowed_account_ids forbidden_account_ids max_retries retry_mode
		ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode skip_metadata_api_check
		skip_credentials_validation skip_requesting_account_id custom_ca_bundle insecure http_proxy https_proxy no_proxy
		use_dualstack_endpoint use_fips_endpoint`,
		settings.Of(cty.String, "kms_key_id! key_spec!"), settings.Of(cty.Map(cty.String), "encryption_context"))
	endpoints := &schema.Block{Attributes: settings.Attributes(settings.Of(cty.String, "iam sts"))}
	block.Blocks = map[string]*schema.NestedBlock{"endpoints": {Block: endpoints, Nesting: schema.NestingSingle}}
	return block
}

func openAWS(ctx context.Context, a arguments) (_ provider, err error) {
	k := awsKey{AWS: kms.AWS{ID: a.Required("kms_key_id"), Context: a.Map("encryption_context")}, spec: a.String("key_spec")}
	if k.spec != "AES_256" && k.spec != "AES_128" {
		a.Invalid("key_spec", `must be "AES_256" or "AES_128"`)
	}
	k.Config, err = s3.SignIn(ctx, a.Values)
	return k, err
}

func (k awsKey) generate(ctx context.Context) (key, meta []byte, err error) {
	key, wrapped, err := k.Generate(ctx, k.spec)
	return withMeta(key, awsMeta{wrapped, k.Context}, err)
}

func (k awsKey) recover(ctx context.Context, stored []byte) ([]byte, error) {
	var meta awsMeta
	if err := readMeta(stored, &meta); err != nil {
		return nil, err
	}
	k.Context = meta.Context
	return k.Unwrap(ctx, meta.Wrapped)
}

type googleKey struct {
	kms.Google
	length int
}

type googleMeta struct {
	Wrapped []byte `json:"ciphertext"`
}

func googleSchema() *schema.Block {
	return borrowing(gcs.Schema(), "credentials access_token impersonate_service_account impersonate_service_account_delegates",
		settings.Of(cty.String, "kms_encryption_key! additional_authenticated_data"), settings.Of(cty.Number, "key_length!"))
}

func openGoogle(ctx context.Context, a arguments) (_ provider, err error) {
	k := googleKey{length: a.length("key_length", 0)}
	k.Name = a.Required("kms_encryption_key")
	k.AuthenticatedData = a.base64("additional_authenticated_data")
	if err := a.Err(); err != nil {
		return nil, err
	}
	k.Client, err = gcs.SignIn(ctx, a.Values, kms.GoogleScope)
	return k, err
}

func (k googleKey) generate(ctx context.Context) (key, meta []byte, err error) {
	key = random(k.length)
	wrapped, err := k.Wrap(ctx, key)
	return withMeta(key, googleMeta{wrapped}, err)
}

func (k googleKey) recover(ctx context.Context, stored []byte) ([]byte, error) {
	var meta googleMeta
	if err := readMeta(stored, &meta); err != nil {
		return nil, err
	}
	return k.Unwrap(ctx, meta.Wrapped)
}

type azureKey struct {
	kms.Azure
	length int
}

// azureMeta is kms.AzureWrapped under OpenTofu's names.
type azureMeta struct {
	Ciphertext        []byte `json:"ciphertext"`
	IV                []byte `json:"iv"`
	Tag               []byte `json:"authentication_tag"`
	AuthenticatedData []byte `json:"additional_authenticated_data"`
	Version           string `json:"key_version"`
	Algorithm         string `json:"algo"`
}

func azureSchema() *schema.Block {
	return borrowing(azurerm.Schema(), `environment metadata_host subscription_id tenant_id
		client_id client_id_file_path client_secret client_secret_file_path client_certificate client_certificate_password client_certificate_path
		use_oidc oidc_token oidc_token_file_path oidc_request_url oidc_request_token use_cli use_msi msi_endpoint use_aks_workload_identity`,
		settings.Of(cty.String, "vault_uri! vault_key_name!"), settings.Of(cty.Number, "key_length! symmetric_key_size"), settings.Of(cty.Bool, "symmetric"))
}

func openAzure(ctx context.Context, a arguments) (_ provider, err error) {
	k := azureKey{Azure: kms.Azure{Vault: a.String("vault_uri"), Name: a.Required("vault_key_name")}, length: a.length("key_length", 0)}
	if u, err := url.Parse(k.Vault); err != nil || u.Scheme != "https" || u.Host == "" {
		a.Invalid("vault_uri", "must be like https://NAME.vault.azure.net")
	}
	if size := a.Count("symmetric_key_size", 0); a.Bool("symmetric", false) {
		k.Algorithm = fmt.Sprintf("A%dGCM", size)
		if size != 128 && size != 192 && size != 256 {
			a.Invalid("symmetric_key_size", "must be 128, 192 or 256")
		}
	}
	k.Credential, k.Options, err = azurerm.SignIn(ctx, a.Values)
	return k, err
}

func (k azureKey) generate(ctx context.Context) (key, meta []byte, err error) {
	key = random(k.length)
	wrapped, err := k.Encrypt(ctx, key)
	return withMeta(key, azureMeta(wrapped), err)
}

func (k azureKey) recover(ctx context.Context, stored []byte) ([]byte, error) {
	var meta azureMeta
	if err := readMeta(stored, &meta); err != nil {
		return nil, err
	}
	return k.Decrypt(ctx, kms.AzureWrapped(meta))
}
