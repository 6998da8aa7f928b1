package gcs

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/impersonate"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/flotilla-iac/flotilla/internal/store/bucket/gcsbucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

const publicUniverse = "googleapis.com"

func openBucket(ctx context.Context, v settings.Values) (b *gcsbucket.Bucket, where string, err error) {
	b = &gcsbucket.Bucket{Name: v.Required("bucket")}
	universe := cmp.Or(v.String("universe_domain", "GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN"), publicUniverse)
	address := endpoint(v, universe)
	if err := v.Err(); err != nil {
		return nil, "", err
	}

	ctx, client := plainClient(ctx, v)
	if v.Variable("STORAGE_EMULATOR_HOST") == "" {
		if client, err = signIn(ctx, v, client, universe, storage.DevstorageReadWriteScope); err != nil {
			return nil, "", err
		}
	}
	service, err := storage.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(address))
	if err != nil {
		return nil, "", v.Failed(err)
	}
	service.UserAgent = "Flotilla"
	b.Objects = service.Objects
	return b, gcsbucket.OtherThanGoogle(address), nil
}

func endpoint(v settings.Values, universe string) string {
	address := v.String("storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT")
	scheme := "https://"
	if emulator := v.Variable("STORAGE_EMULATOR_HOST"); address == "" && emulator != "" {
		address = emulator
		scheme = "http://"
	}
	address = cmp.Or(address, "storage."+universe)
	if !strings.Contains(address, "://") {
		address = scheme + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		v.Invalid("storage_custom_endpoint", "must be a URL")
		return ""
	}
	// Google's own examples end in the "b" that every request's path starts with.
	u.Path = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/b"), "/storage/v1") + "/"
	return u.String()
}

// SignIn gives a client for another of Google's services, for what takes the backend's settings for that.
func SignIn(ctx context.Context, v settings.Values, scope string) (*http.Client, error) {
	ctx, client := plainClient(ctx, v)
	return signIn(ctx, v, client, publicUniverse, scope)
}

// plainClient also gives the context under which tokens are renewed for as long as the client is in use.
func plainClient(ctx context.Context, v settings.Values) (context.Context, *http.Client) {
	client := &http.Client{Transport: stored.Transport(v)}
	return context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: client.Transport, Timeout: time.Minute}), client
}

// signIn gives a client that adds a token, which it renews if the credentials allow.
func signIn(ctx context.Context, v settings.Values, plain *http.Client, universe, scope string) (*http.Client, error) {
	credentials, err := findCredentials(ctx, v, universe)
	if err != nil {
		return nil, err
	}
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(credentials.JSON, &file) // not all credentials come from a file
	transport := billed{plain.Transport, cmp.Or(v.Variable("GOOGLE_CLOUD_QUOTA_PROJECT"), file.QuotaProject)}
	client := &http.Client{Transport: &oauth2.Transport{Source: credentials.TokenSource, Base: transport}}

	account := v.String("impersonate_service_account", "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT")
	if account == "" {
		return client, nil
	}
	if universe != publicUniverse {
		v.Invalid("impersonate_service_account", `is not supported together with "universe_domain"`)
		return nil, v.Err()
	}
	tokens, err := impersonate.CredentialsTokenSource(ctx, impersonate.CredentialsConfig{
		TargetPrincipal: account,
		Delegates:       v.Strings("impersonate_service_account_delegates"),
		Scopes:          []string{scope},
	}, option.WithHTTPClient(client))
	if err != nil {
		return nil, v.Failed(fmt.Errorf("impersonating %s: %w", account, err))
	}
	return &http.Client{Transport: &oauth2.Transport{Source: tokens, Base: plain.Transport}}, nil
}

func findCredentials(ctx context.Context, v settings.Values, universe string) (*google.Credentials, error) {
	if token := v.String("access_token", "GOOGLE_OAUTH_ACCESS_TOKEN"); token != "" {
		return &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}, nil
	}
	params := google.CredentialsParams{Scopes: []string{storage.CloudPlatformScope}, UniverseDomain: universe}
	given := cmp.Or(v.String("credentials"), v.Variable("GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"))
	if given == "" {
		credentials, err := google.FindDefaultCredentialsWithParams(ctx, params)
		if err != nil {
			return nil, v.Failed(fmt.Errorf(`set "credentials" or "access_token", or run "gcloud auth application-default login": %w`, err))
		}
		return credentials, nil
	}
	data := fileOrText(v, given)
	var file struct{ Type google.CredentialsType }
	if json.Unmarshal(data, &file) != nil {
		v.Invalid("credentials", "or its variable must be JSON, or name a file that holds JSON")
		return nil, v.Err()
	}
	credentials, err := google.CredentialsFromJSONWithTypeAndParams(ctx, data, file.Type, params)
	if err == nil && file.Type == google.ServiceAccount && universe != publicUniverse {
		// Other universes have no token endpoint for keys, and take a token that the key has signed.
		credentials.TokenSource, err = google.JWTAccessTokenSourceWithScope(data, params.Scopes...)
	}
	if err != nil {
		v.Invalid("credentials", "cannot be used: %v", err)
	}
	return credentials, v.Err()
}

// fileOrText gives the file that a setting names, or else the setting itself.
func fileOrText(v settings.Values, setting string) []byte {
	if data, err := os.ReadFile(v.Path(setting)); err == nil {
		return data
	}
	return []byte(setting)
}

// billed names the project whose quota the requests use, if there is one.
type billed struct {
	next    http.RoundTripper
	project string
}

func (b billed) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.project != "" {
		r = r.Clone(r.Context())
		r.Header.Set("X-Goog-User-Project", b.project)
	}
	return b.next.RoundTrip(r)
}

func readEncryption(v settings.Values) gcsbucket.Encryption {
	e := gcsbucket.Encryption{KMSKey: v.String("kms_encryption_key", "GOOGLE_KMS_ENCRYPTION_KEY")}
	key := v.String("encryption_key", "GOOGLE_ENCRYPTION_KEY")
	if key == "" {
		return e
	}
	if e.KMSKey != "" {
		v.Invalid("encryption_key", `cannot be set together with "kms_encryption_key"`)
	}
	var err error
	e.CustomerKey, err = base64.StdEncoding.DecodeString(string(fileOrText(v, key)))
	if err != nil || len(e.CustomerKey) != 32 {
		v.Invalid("encryption_key", "must be 32 bytes in base64, or name a file that holds them")
	}
	return e
}
