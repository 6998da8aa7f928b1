package backends

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

type object = servers.Object

func TestOtherBackendsAreRefused(t *testing.T) {
	t.Parallel()
	_, err := backends.Schema("consul")
	wantText(t, err, `no backend "consul"`)
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	s3, gcs, azure, rest, cloud, remote := servers.S3(t), servers.GCS(t), servers.Azure(t), servers.HTTP(t), servers.Cloud(t), servers.Remote(t)
	pg := &servers.Server{Type: "pg", Settings: object{}}
	for _, c := range []struct {
		server  *servers.Server
		setting string
		value   any
		want    string
	}{
		{s3, "bucket", nil, `"bucket" is required`},
		{s3, "key", "/a", `"key" must not start`},
		{s3, "region", nil, "AWS_REGION"},
		{s3, "region", "auto", "skip_region_validation"},
		{s3, "lock_table", "a", `"lock_table" is not one of its settings`},
		{s3, "encrypt", "perhaps", `"encrypt" has the wrong type`},
		{s3, "max_retries", -1, `"max_retries" must be a whole number`},
		{s3, "endpoint", "http://127.0.0.1:1", `"endpoints.s3"`},
		{s3, "endpoints", object{"s3": []int{1}}, `"endpoints.s3" has the wrong type`},
		{s3, "endpoints", "a", `"endpoints" must be an object`},
		{s3, "assume_role", object{}, `"assume_role.role_arn" is required`},
		{s3, "assume_role", object{"role_arn": "a", "duration": "1m"}, `"assume_role.duration"`},
		{s3, "sse_customer_key", "s3cret", `"sse_customer_key"`},
		{s3, "custom_ca_bundle", "none.pem", "none.pem"},
		{s3, "state_tags", object{"a": nil}, "must not hold null"},
		{s3, "forbidden_account_ids", []string{servers.Account}, `"forbidden_account_ids" has ` + servers.Account},
		{s3, "allowed_account_ids", []string{"1"}, `"allowed_account_ids" does not have`},
		{s3.With("access_key", nil).With("secret_key", nil), "profile", "nobody", "nobody"},
		{gcs, "encryption_key", "s3cret", `"encryption_key" must be 32 bytes`},
		{gcs.With("access_token", nil), "credentials", "{s3cret", `"credentials"`},
		{azure, "container_name", "a--b", `"container_name"`},
		{azure, "endpoint", "https://a", `"endpoint" is not supported`},
		{azure, "environment", "china", `"environment" cannot be set together`},
		{azure, "access_key", "s3cret!", `"access_key" must be in base64`},
		{azure, "access_key", nil, "there are no credentials"},
		{rest, "address", nil, "TF_HTTP_ADDRESS"},
		{rest, "lock_address", "ftp://ci:s3cret@a", `"lock_address" must be a URL`},
		{rest, "headers", object{"authorization": "s3cret"}, `together with "username"`},
		{rest, "client_private_key_pem", "s3cret", `"client_certificate_pem"`},
		{pg, "conn_str", "postgres://ci:s3cret@127.0.0.1:port", `"conn_str"`},
		{cloud, "workspaces", nil, `"workspaces" must have`},
		{cloud, "workspaces", object{"name": "a", "tags": []string{"b"}}, `"workspaces.name" cannot`},
		{cloud, "organization", "other", `"organization" is "other"`},
		{cloud, "token", nil, "TF_TOKEN_cloud_example_test"},
		{remote, "workspaces", object{"name": "a", "prefix": "b"}, `either "name" or "prefix"`},
	} {
		_, err := c.server.With(c.setting, c.value).Try(t)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s with %s = %v: got %v, want %q and no secret", c.server.Type, c.setting, c.value, err, c.want)
		}
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	s3, gcs, azure, rest := servers.S3(t), servers.GCS(t), servers.Azure(t), servers.HTTP(t)
	for _, c := range []struct {
		server          *servers.Server
		workspace, want string
	}{
		{s3.With("endpoints", nil), "default", "s3://states/team/app.tfstate"},
		{s3.With("endpoints", nil), "blue", "s3://states/env:/blue/team/app.tfstate"},
		{s3.With("workspace_key_prefix", ""), "blue", "s3://states/blue/team/app.tfstate?endpoint=" + strings.TrimPrefix(s3.URL, "http://")},
		{gcs.With("storage_custom_endpoint", nil), "default", "gs://states/team/app/default.tfstate"},
		{azure.With("access_key", nil).With("sas_token", "sig=s3cret"), "blue", "https://flotilla.blob.example.test/states/team/app.tfstateenv:blue"},
		{rest.With("address", "http://ci:s3cret@127.0.0.1/state?name=a"), "default", "http://127.0.0.1/state#ccfd818dd582"},
		{servers.Cloud(t), "default", "cloud://cloud.example.test/acme/app"},
		{servers.Remote(t).With("workspaces", object{"prefix": "app-"}), "blue", "cloud://cloud.example.test/acme/app-blue"},
	} {
		if got := c.server.State(t, c.workspace).Address(); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

// authorizations gives the Authorization of each of a number of reads.
func authorizations(t *testing.T, s *servers.Server, reads int, vars ...string) (all []string) {
	t.Helper()
	state, err := s.Open(t, vars...).Open(t.Context(), backend.DefaultWorkspace)
	check(t, err)
	requests := record(s)
	for range reads {
		read(t, state)
		seen := requests()
		all = append(all, seen[len(seen)-1].Header.Get("Authorization"))
	}
	return all
}

func TestGoogleCredentials(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	check(t, err)
	file, err := json.Marshal(object{
		"type": "service_account", "client_email": "ci@example.test", "token_uri": "https://oauth2.googleapis.com/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	check(t, err)
	s := servers.GCS(t).With("access_token", nil)
	if got := authorizations(t, s, 2, "GOOGLE_CREDENTIALS="+string(file)); !slices.Equal(got, []string{"Bearer key1", "Bearer key2"}) {
		t.Errorf("a key whose tokens expire at once gave %q", got)
	}
	s = s.With("impersonate_service_account", "state@example.test")
	if got := authorizations(t, s, 1, "GOOGLE_OAUTH_ACCESS_TOKEN=mine"); got[0] != "Bearer impersonated" {
		t.Errorf("impersonation gave %q", got)
	}
}

func TestGoogleEncryption(t *testing.T) {
	t.Parallel()
	s := servers.GCS(t)
	requests := record(s)
	state := s.With("encryption_key", customerKey).State(t, backend.DefaultWorkspace)
	lock(t, state)
	write(t, state, 1, "")
	wantDocument(t, state, 1)
	check(t, state.Beside().Create(t.Context(), "entry", nil))
	for _, r := range requests() {
		if sealed := r.Header.Get("X-Goog-Encryption-Key") == customerKey; sealed == strings.HasSuffix(r.Key, ".tflock") {
			t.Errorf("%s %s is encrypted: %t", r.Method, r.Key, sealed)
		}
	}
	requests = record(s)
	write(t, s.With("kms_encryption_key", "ring/key").State(t, "blue"), 1, "")
	if got := requests()[0].URL.Query().Get("kmsKeyName"); got != "ring/key" {
		t.Errorf("the KMS key is %q", got)
	}
}

func TestAzureCredentials(t *testing.T) {
	t.Parallel()
	s := servers.Azure(t).With("access_key", nil).With("tenant_id", "tenant").With("client_id", "client")
	oidc := []string{"ARM_USE_OIDC=true", "ACTIONS_ID_TOKEN_REQUEST_URL=https://runner.example.test/oidc", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=t"}
	for _, c := range []struct {
		server *servers.Server
		vars   []string
		want   string
	}{
		{s, []string{"ARM_CLIENT_SECRET=s", "ARM_USE_AZUREAD=true"}, "Bearer entra"},
		{s.With("use_azuread_auth", true), oidc, "Bearer entra"},
		{s.With("resource_group_name", "group"), []string{"ARM_CLIENT_SECRET=s", "ARM_SUBSCRIPTION_ID=1"}, "SharedKey flotilla:"},
	} {
		if got := authorizations(t, c.server, 1, c.vars...)[0]; !strings.HasPrefix(got, c.want) {
			t.Errorf("%q gave %q, want %q", c.vars, got, c.want)
		}
	}
	_, err := s.Try(t, "ARM_CLIENT_SECRET=s")
	wantText(t, err, `"resource_group_name" is required`)
	_, err = s.With("msi_endpoint", "http://127.0.0.1:1").Try(t, "ARM_USE_MSI=true")
	wantText(t, err, `"msi_endpoint" is not supported`)
}

func TestAzureSnapshots(t *testing.T) {
	t.Parallel()
	s := servers.Azure(t).With("snapshot", true)
	state := s.State(t, backend.DefaultWorkspace)
	lock(t, state)
	write(t, state, 2, write(t, state, 1, ""))
	var kept []string
	for key, data := range s.Objects() {
		if strings.HasPrefix(key, "snapshot:") {
			kept = append(kept, string(data))
		}
	}
	if !slices.Equal(kept, []string{string(document(1))}) {
		t.Errorf("the snapshots are %q", kept)
	}
}

func TestHTTPRedirectIsNoWrite(t *testing.T) {
	t.Parallel()
	s := servers.HTTP(t)
	s.Put(servers.Key, document(1))
	moved := httptest.NewServer(http.RedirectHandler(s.URL+"/"+servers.Key, http.StatusFound))
	defer moved.Close()
	_, err := s.With("address", moved.URL).State(t, backend.DefaultWorkspace).Write(t.Context(), document(2), "")
	wantText(t, err, "redirects")
}

func TestCloudWorkspaces(t *testing.T) {
	t.Parallel()
	s := servers.Cloud(t)
	if got := backends.Workspace(s.Open(t), backend.DefaultWorkspace); got != "app" {
		t.Errorf("the default workspace means %q", got)
	}
	bare := s.With("workspaces", nil).With("token", nil).With("organization", nil)
	b := bare.Open(t, "TF_WORKSPACE=blue", "TF_TOKEN_cloud_example_test=test", "TF_CLOUD_ORGANIZATION="+servers.Organization)
	if got, err := b.Workspaces(t.Context()); !slices.Equal(got, []string{"blue"}) {
		t.Errorf("with TF_WORKSPACE there are %q, %v", got, err)
	}
	_, err := s.Try(t, "TF_WORKSPACE=blue")
	wantText(t, err, "TF_WORKSPACE")
	_, err = s.With("workspaces", object{"tags": []string{"a"}}).Open(t).Open(t.Context(), backend.DefaultWorkspace)
	wantText(t, err, "no default workspace")

	onServer := s.With("workspaces", object{"name": servers.OnServer})
	_, err = onServer.Open(t).Open(t.Context(), servers.OnServer)
	wantText(t, err, `acme/on-server has the execution mode "remote"`)
	reader, err := backends.Open(t.Context(), "cloud", onServer.Value(), backends.Env{Dir: t.TempDir(), Vars: s.Env, StateOnly: true})
	check(t, err)
	_, err = reader.Open(t.Context(), servers.OnServer)
	check(t, err)
}

func TestCloudTakesAnOlderStateThatIsPushed(t *testing.T) {
	t.Parallel()
	state := servers.Cloud(t).State(t, "app")
	lock(t, state)
	write(t, state, 1, write(t, state, 5, ""))
	wantDocument(t, state, 1)
}
