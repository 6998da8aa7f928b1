package dial

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/flotilla-iac/flotilla/internal/store/kms"
)

type variables map[string]string

func (v variables) env() Env { return Env{Getenv: func(name string) string { return v[name] }} }

func keyAt(t *testing.T, address string, v variables) kms.Key {
	t.Helper()
	key, err := Key(t.Context(), address, v.env())
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// keyService notes the last request, and gives a fixed answer.
type keyService struct {
	answer string
	heard  string
}

func (s *keyService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body map[string]any
	_ = json.NewDecoder(r.Body).Decode(&body)
	s.heard = fmt.Sprint(r.URL.Path, " ", r.Header.Get("Authorization"), r.Header.Get("X-Vault-Token"), " ", body)
	_, _ = io.WriteString(w, s.answer)
}

func (s *keyService) unwraps(t *testing.T, key kms.Key, want string) {
	t.Helper()
	if got, err := key.Unwrap(t.Context(), []byte("sealed")); err != nil || !bytes.Equal(got, []byte("key")) {
		t.Fatalf("got %q, %v", got, err)
	}
	if s.heard != want {
		t.Errorf("the service heard %s\nwant %s", s.heard, want)
	}
}

func TestAGoogleKeyIsAskedWithTheUsersToken(t *testing.T) {
	service := &keyService{answer: `{"plaintext": "a2V5"}`}
	server := httptest.NewServer(service)
	defer server.Close()
	const name = "projects/p/locations/l/keyRings/r/cryptoKeys/k"
	key := keyAt(t, "gcpkms://"+name+"?additional_authenticated_data=d2Vi", variables{"GOOGLE_OAUTH_ACCESS_TOKEN": "mine"}).(kms.Google)
	key.Endpoint = server.URL
	service.unwraps(t, key, "/v1/"+name+":decrypt Bearer mine map[additionalAuthenticatedData:d2Vi ciphertext:c2VhbGVk]")
}

// azureVault stands for the network and for the user's login.
type azureVault struct{ keyService }

func (*azureVault) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "mine", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func (v *azureVault) Do(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.Header.Get("Authorization") == "" {
		w.Header().Set("WWW-Authenticate", `Bearer authorization="https://login.example.test/tenant", resource="https://vault.example.test"`)
		w.WriteHeader(http.StatusUnauthorized)
	} else {
		v.ServeHTTP(w, r)
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

func TestAnAzureKeyHasItsVersionAndAlgorithm(t *testing.T) {
	vault := &azureVault{keyService{answer: `{"value": "a2V5"}`}}
	key := keyAt(t, "azurekeyvault://a.vault.example.test/keys/k/7?algorithm=RSA-OAEP", nil).(kms.Azure)
	key.Credential = vault
	key.Options.Transport = vault
	vault.unwraps(t, key, "/keys/k/7/decrypt Bearer mine map[alg:RSA-OAEP value:c2VhbGVk]")
}

func TestVaultIsBelievedOnlyByTheUsersAuthority(t *testing.T) {
	service := &keyService{answer: `{"data": {"plaintext": "a2V5"}}`}
	server := httptest.NewUnstartedServer(service)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, authority, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"VAULT_CACERT": file, "VAULT_CAPATH": filepath.Dir(file), "VAULT_CACERT_BYTES": string(authority)} {
		key := keyAt(t, "hashivault://stacks", variables{"VAULT_SERVER_URL": server.URL, "VAULT_SERVER_TOKEN": "mine", "VAULT_TOKEN": "other", name: value})
		service.unwraps(t, key, "/v1/transit/decrypt/stacks mine map[ciphertext:sealed]")
	}
	key := keyAt(t, "hashivault://stacks", variables{"VAULT_ADDR": server.URL})
	if _, err := key.Unwrap(t.Context(), []byte("sealed")); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a server of no known authority gave %v", err)
	}
}

func TestAKeysURLIsRefusedByItsFault(t *testing.T) {
	for address, want := range map[string]string{
		"awskms://":                                  "names no key",
		"awskms://alias/k?regoin=x":                  `"regoin" is not supported`,
		"gcpkms://projects/p?version=1":              `"version" is not supported`,
		"gcpkms://p?additional_authenticated_data=!": "base64",
		"azurekeyvault://elsewhere.test/keys/k":      "must have the form",
		"hashivault://k":                             "VAULT_ADDR",
		"hashivault://k%zz":                          "invalid URL escape",
	} {
		if _, err := Key(t.Context(), address, variables{}.env()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", address, err, want)
		}
	}
}
