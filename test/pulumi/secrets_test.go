//go:build realtools

package pulumi

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// startVault serves the key "stacks" of a transit engine at "keys", for the token "mine".
func startVault(t *testing.T) (provider string, env []string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/keys/{verb}/stacks", func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Plaintext, Ciphertext string }
		if json.NewDecoder(r.Body).Decode(&in) != nil || r.Header.Get("X-Vault-Token") != "mine" {
			http.Error(w, `{"errors": ["permission denied"]}`, http.StatusForbidden)
			return
		}
		out := map[string]string{"ciphertext": "vault:v1:" + base64.StdEncoding.EncodeToString([]byte(in.Plaintext))}
		if r.PathValue("verb") == "decrypt" {
			out = map[string]string{"plaintext": string(must(base64.StdEncoding.DecodeString(strings.TrimPrefix(in.Ciphertext, "vault:v1:"))))}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": out})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return "hashivault://stacks?engine=keys", []string{"VAULT_ADDR=" + server.URL, "VAULT_TOKEN=mine"}
}

// startKMS makes a key in moto.
func startKMS(t *testing.T) (provider string, env []string) {
	address := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	harness.Start(t, t.TempDir(), harness.Environ(t), harness.Tool(t, "realworld/bin/moto_server"), "-H", host, "-p", port).WaitFor("Running on")
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, strings.NewReader("{}")))
	// moto finds the service in the credential's scope.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/eu-west-1/kms/aws4_request, SignedHeaders=host, Signature=0")
	request.Header.Set("X-Amz-Target", "TrentService.CreateKey")
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var made struct{ KeyMetadata struct{ Arn string } }
	if body := must(io.ReadAll(response.Body)); json.Unmarshal(body, &made) != nil || made.KeyMetadata.Arn == "" {
		t.Fatalf("moto made no key: %s", body)
	}
	return "awskms:///" + made.KeyMetadata.Arn + "?region=eu-west-1&context_team=web&endpoint=http://" + address, []string{
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

func TestKeyServicesAreSharedWithPulumi(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (string, []string){"hashivault": startVault, "awskms": startKMS} {
		t.Run(name, func(t *testing.T) {
			if name == "awskms" {
				onlyInTheWhole(t)
			}
			t.Parallel()
			provider, env := start(t)
			s := newClone(t, newCloud(t), "-- Pulumi.yaml --\n"+scripted(t), env...)
			s.WithPulumi()
			s.with("thing a value=config:first\nexport out @a.value")
			s.Pulumi("config", "set", "--secret", "first", "concealed").OK()
			s.up().OK()

			// From here on no passphrase is of any use.
			s.Flotilla("stack", "change-secrets-provider", provider).OK()
			s.Env = slices.DeleteFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, "PULUMI_CONFIG_PASSPHRASE=") })
			s.Pulumi("stack", "export").OK().Says(`"type": "cloud"`, "ciphertext").Omits("concealed", "salt")
			s.Pulumi("preview", "--expect-no-changes").OK()

			// Pulumi makes the next key.
			s.Pulumi("stack", "change-secrets-provider", provider).OK()
			s.unchanged()
			s.Flotilla("config", "set", "--secret", "first", "hidden").OK()
			s.up().OK()
			s.Pulumi("stack", "output", "out", "--show-secrets").OK().Says("hidden")
			s.Pulumi("config", "get", "first").OK().Says("hidden")
		})
	}
}

func TestAKeyThatCannotBeUsedChangesNothing(t *testing.T) {
	t.Parallel()
	provider, env := startVault(t)
	s := newClone(t, newCloud(t), "-- Pulumi.yaml --\n"+scripted(t), append(env, "PULUMI_BACKEND_URL=file://"+t.TempDir())...)
	s.Flotilla("stack", "init", "dev", "--secrets-provider", provider).OK()
	s.Flotilla("config", "set", "--secret", "first", "concealed").OK()
	before := s.Read("Pulumi.dev.yaml")
	s.Flotilla("stack", "change-secrets-provider", "hashivault://other").Exits(1).Says("404")
	s.Flotilla("stack", "change-secrets-provider", "vault://stacks").Exits(1).Says("unknown secrets provider type 'vault'")

	s.Env = append(s.Env, "VAULT_TOKEN=expired")
	s.Flotilla("stack", "change-secrets-provider", "passphrase").Exits(1).Says("permission denied")
	s.with("thing a value=config:first").up().Exits(1).Says(provider, "permission denied").Omits("expired")
	s.has()
	if after := s.Read("Pulumi.dev.yaml"); after != before {
		t.Errorf("the file has become:\n%s", after)
	}
}
