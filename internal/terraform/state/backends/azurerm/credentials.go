package azurerm

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// findCredential chooses in OpenTofu's order among the ways of signing in to Entra ID.
// The SDK renews the tokens of each.
func (a *account) findCredential() (credential azcore.TokenCredential, err error) {
	tenant := a.text("tenant_id")
	client := a.textOrFile("client_id")
	secret := a.textOrFile("client_secret")
	certificate := a.certificate()
	application := tenant != "" && client != ""
	// A cloud of one's own is not among those that Microsoft's discovery knows.
	private := a.text("metadata_host", "ARM_METADATA_HOSTNAME") != ""
	switch {
	case application && certificate != nil:
		credential, err = a.byCertificate(tenant, client, certificate, private)
	case application && secret != "":
		credential, err = azidentity.NewClientSecretCredential(tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: a.options, DisableInstanceDiscovery: private})
	case application && a.on("use_oidc") && a.hasOIDCToken():
		credential, err = azidentity.NewClientAssertionCredential(tenant, client, a.oidcToken,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: a.options, DisableInstanceDiscovery: private})
	case a.on("use_msi"):
		credential, err = a.byManagedIdentity(client)
	case a.on("use_aks_workload_identity"):
		credential, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: a.options})
	case a.Bool("use_cli", true, "ARM_USE_CLI") && hasCLI():
		options := &azidentity.AzureCLICredentialOptions{Subscription: a.text("subscription_id")}
		if options.Subscription == "" {
			options.TenantID = tenant // az takes only one of the two
		}
		credential, err = azidentity.NewAzureCLICredential(options)
	default:
		err = errNoCredentials
	}
	if invalid := a.Err(); invalid != nil {
		return nil, invalid
	}
	if err != nil {
		return nil, a.Failed(err)
	}
	return credential, nil
}

var errNoCredentials = errors.New(`there are no credentials: set "tenant_id" and "client_id" with a secret, ` +
	`a certificate, or "use_oidc" and a token; or "use_msi" or "use_aks_workload_identity"; or install az and run "az login". A backend also takes "access_key" or "sas_token"`)

func hasCLI() bool {
	_, err := exec.LookPath("az")
	return err == nil
}

// textOrFile gives a setting that may also be in the file that another names.
func (a *account) textOrFile(name string) string {
	text := a.text(name)
	file := name + "_file_path"
	inFile := strings.TrimSpace(string(a.File(file, "ARM_"+strings.ToUpper(file))))
	if text != "" && inFile != "" && text != inFile {
		a.Invalid(name, "differs from what is in %q; set only one of them", file)
	}
	return cmp.Or(text, inFile)
}

func (a *account) certificate() []byte {
	inFile := a.File("client_certificate_path", "ARM_CLIENT_CERTIFICATE_PATH")
	given, err := base64.StdEncoding.DecodeString(a.text("client_certificate"))
	switch {
	case err != nil:
		a.Invalid("client_certificate", "must be in base64")
	case len(given) == 0:
		return inFile
	case inFile != nil && string(inFile) != string(given):
		a.Invalid("client_certificate", `differs from what is in "client_certificate_path"; set only one of them`)
	}
	return given
}

func (a *account) byCertificate(tenant, client string, bundle []byte, private bool) (azcore.TokenCredential, error) {
	certificates, key, err := azidentity.ParseCertificates(bundle, []byte(a.text("client_certificate_password")))
	if err != nil {
		a.Invalid("client_certificate", `cannot be read with "client_certificate_password": %v`, err)
		return nil, err
	}
	return azidentity.NewClientCertificateCredential(tenant, client, certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: a.options, DisableInstanceDiscovery: private})
}

func (a *account) byManagedIdentity(client string) (azcore.TokenCredential, error) {
	// The SDK takes the endpoint only from the process's environment, which providers inherit.
	if a.text("msi_endpoint") != "" && a.Variable("MSI_ENDPOINT") == "" {
		a.Invalid("msi_endpoint", "is not supported; set MSI_ENDPOINT instead")
	}
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: a.options}
	if client != "" {
		options.ID = azidentity.ClientID(client)
	}
	return azidentity.NewManagedIdentityCredential(options)
}

func (a *account) oidcRequest() (address, token string) {
	return a.text("oidc_request_url", "ACTIONS_ID_TOKEN_REQUEST_URL"), a.text("oidc_request_token", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")
}

func (a *account) hasOIDCToken() bool {
	address, token := a.oidcRequest()
	return a.textOrFile("oidc_token") != "" || address != "" && token != ""
}

// oidcToken looks anew each time, since such tokens last only minutes.
func (a *account) oidcToken(ctx context.Context) (string, error) {
	if path := a.Path(a.text("oidc_token_file_path")); path != "" {
		token, err := os.ReadFile(path)
		return strings.TrimSpace(string(token)), err
	}
	if token := a.text("oidc_token"); token != "" {
		return token, nil
	}
	address, bearer := a.oidcRequest()
	u, err := url.Parse(address)
	if err != nil {
		return "", fmt.Errorf(`"oidc_request_url": %w`, err)
	}
	query := u.Query()
	query.Set("audience", "api://AzureADTokenExchange")
	u.RawQuery = query.Encode()
	var answer struct{ Value string }
	if err := a.getJSON(ctx, u.String(), bearer, &answer); err != nil {
		return "", fmt.Errorf(`asking "oidc_request_url" for a token: %w`, err)
	}
	return answer.Value, nil
}

// subscription falls back on the one that az has selected, if that is how we sign in.
func (a *account) subscription(ctx context.Context, credential azcore.TokenCredential) (string, error) {
	id := a.text("subscription_id")
	if _, byCLI := credential.(*azidentity.AzureCLICredential); id != "" || !byCLI {
		return id, nil
	}
	out, err := exec.CommandContext(ctx, "az", "account", "show", "--query", "id", "--output", "tsv").Output()
	if err != nil {
		return "", fmt.Errorf(`az names no subscription (%w); run "az login", or set "subscription_id"`, err)
	}
	return strings.TrimSpace(string(out)), nil
}
