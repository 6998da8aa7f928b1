package azurerm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// account is the way in to a storage account.
type account struct {
	settings.Values
	name    string
	http    *http.Client
	options azcore.ClientOptions
	// suffix ends the host names of the cloud's storage.
	suffix string
}

// text gives a setting, or the variable that has its name after "ARM_".
func (a *account) text(name string, more ...string) string {
	return a.String(name, append([]string{"ARM_" + strings.ToUpper(name)}, more...)...)
}

func (a *account) on(name string) bool { return a.Bool(name, false, "ARM_"+strings.ToUpper(name)) }

func newAccount(v settings.Values) *account {
	a := &account{Values: v, name: v.String("storage_account_name"), http: &http.Client{Transport: stored.Transport(v)}}
	a.options.Transport = a.http
	return a
}

// SignIn gives the way in to Entra ID for what takes the backend's settings for that.
func SignIn(ctx context.Context, v settings.Values) (azcore.TokenCredential, azcore.ClientOptions, error) {
	a := newAccount(v)
	if err := a.findCloud(ctx); err != nil {
		return nil, a.options, err
	}
	credential, err := a.findCredential()
	return credential, a.options, err
}

func openContainer(ctx context.Context, v settings.Values) (*container.Client, error) {
	a := newAccount(v)
	a.options.Retry.TryTimeout = time.Duration(v.Count("timeout_seconds", 300, "ARM_TIMEOUT_SECONDS")) * time.Second
	if !regexp.MustCompile(`^[a-z0-9]{3,24}$`).MatchString(a.name) {
		v.Invalid("storage_account_name", "must be 3 to 24 small letters and digits")
	}
	name := v.String("container_name")
	if len(name) < 3 || len(name) > 63 || !regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`).MatchString(name) {
		v.Invalid("container_name", "must be 3 to 63 small letters and digits, with single hyphens between them")
	}
	if v.String("endpoint") != "" {
		v.Invalid("endpoint", `is not supported, and has no effect in OpenTofu; remove it, or use "environment" or "metadata_host"`)
	}
	useEntra := v.Bool("use_azuread_auth", false, "ARM_USE_AZUREAD")
	if err := a.findCloud(ctx); err != nil {
		return nil, err
	}

	address := fmt.Sprintf("https://%s.blob.%s/%s", a.name, a.suffix, name)
	options := &container.ClientOptions{ClientOptions: a.options}
	key := a.text("access_key")
	if token := strings.TrimPrefix(a.text("sas_token"), "?"); key == "" && token != "" {
		return container.NewClientWithNoCredential(address+"?"+token, options)
	}
	if key == "" {
		credential, err := a.findCredential()
		if err != nil {
			return nil, err
		}
		if useEntra {
			return container.NewClient(address, credential, options)
		}
		if key, err = a.fetchKey(ctx, credential); err != nil {
			return nil, err
		}
	}
	shared, err := container.NewSharedKeyCredential(a.name, key)
	if err != nil {
		v.Invalid("access_key", "must be in base64")
		return nil, v.Err()
	}
	return container.NewClientWithSharedKeyCredential(address, shared, options)
}

// findCloud fails with every problem of the settings so far.
func (a *account) findCloud(ctx context.Context) error {
	a.Exclusive("environment", "metadata_host")
	if host := a.text("metadata_host", "ARM_METADATA_HOSTNAME"); host != "" && a.Err() == nil {
		if err := a.askMetadata(ctx, host); err != nil {
			a.Invalid("metadata_host", "names a host that does not describe a cloud: %v", err)
		}
		return a.Err()
	}
	switch environment := a.text("environment"); environment {
	case "", "public", "global", "canary":
		a.options.Cloud = cloud.AzurePublic
		a.suffix = "core.windows.net"
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod":
		a.options.Cloud = cloud.AzureGovernment
		a.suffix = "core.usgovcloudapi.net"
	case "china":
		a.options.Cloud = cloud.AzureChina
		a.suffix = "core.chinacloudapi.cn"
	default:
		a.Invalid("environment", `is %q, and must be "public", "usgovernment" or "china"`, environment)
	}
	return a.Err()
}

func (a *account) askMetadata(ctx context.Context, host string) error {
	var described struct {
		ResourceManager string
		Suffixes        struct{ Storage string }
		Authentication  struct {
			LoginEndpoint string
			Audiences     []string
		}
	}
	if err := a.getJSON(ctx, "https://"+host+"/metadata/endpoints?api-version=2023-11-01", "", &described); err != nil {
		return err
	}
	if described.Suffixes.Storage == "" || len(described.Authentication.Audiences) == 0 {
		return errors.New("its answer lacks the storage's suffix or an audience")
	}
	a.suffix = described.Suffixes.Storage
	a.options.Cloud = cloud.Configuration{
		ActiveDirectoryAuthorityHost: described.Authentication.LoginEndpoint,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: described.ResourceManager, Audience: described.Authentication.Audiences[0]},
		},
	}
	return nil
}

func (a *account) getJSON(ctx context.Context, address, token string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := a.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// fetchKey asks the resource manager for the account's key. It is one request,
// which is not worth linking the SDK for managing storage.
func (a *account) fetchKey(ctx context.Context, credential azcore.TokenCredential) (string, error) {
	const why = `is required to look up the account's key; or set "use_azuread_auth", "access_key" or "sas_token"`
	group := a.String("resource_group_name")
	if group == "" {
		a.Invalid("resource_group_name", why)
		return "", a.Err()
	}
	subscription, err := a.subscription(ctx, credential)
	if err != nil {
		return "", a.Failed(err)
	}
	if subscription == "" {
		a.Invalid("subscription_id", why)
		return "", a.Err()
	}
	path := fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s/listKeys?api-version=2023-05-01",
		url.PathEscape(subscription), url.PathEscape(group), a.name)
	var answer struct{ Keys []struct{ Value string } }
	err = a.manage(ctx, credential, path, &answer)
	if err == nil && len(answer.Keys) == 0 {
		err = errors.New("it has none")
	}
	if err != nil {
		return "", a.Failed(fmt.Errorf("looking up the key of the storage account %s: %w", a.name, err))
	}
	return answer.Keys[0].Value, nil
}

func (a *account) manage(ctx context.Context, credential azcore.TokenCredential, path string, into any) error {
	client, err := arm.NewClient("flotilla", "v1.0.0", credential, &arm.ClientOptions{ClientOptions: a.options, DisableRPRegistration: true})
	if err != nil {
		return err
	}
	request, err := runtime.NewRequest(ctx, http.MethodPost, strings.TrimSuffix(client.Endpoint(), "/")+path)
	if err != nil {
		return err
	}
	response, err := client.Pipeline().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return runtime.NewResponseError(response)
	}
	return runtime.UnmarshalAsJSON(response, into)
}
