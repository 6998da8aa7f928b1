//go:build realtools && unix

package backends

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// quickPassphrase has the least work that OpenTofu allows.
const quickPassphrase = `
key_provider "pbkdf2" "k" {
  passphrase    = "correct horse battery staple"
  iterations    = 200000
  hash_function = "sha256"
}
`

// underAES gives the inside of an encryption block, with more for its state block.
func underAES(providers, keys, more string) string {
	return fmt.Sprintf("%s\nmethod \"aes_gcm\" \"m\" { keys = key_provider.%s }\nstate {\nmethod = method.aes_gcm.m\n%s\n}\n", providers, keys, more)
}

func (u tool) encrypting(block string) tool {
	project := *u.Project
	project.Env = append(slices.Clone(u.Env), "TF_ENCRYPTION="+block)
	u.Project = &project
	return u
}

// encrypted has Flotilla encrypt a state of n objects, which each tool then reads of the other.
func (m team) encrypted(n int) {
	enforced := underAES(quickPassphrase, "pbkdf2.k", "enforced = true")
	migrating := underAES(quickPassphrase+`method "unencrypted" "was" {}`, "pbkdf2.k", "fallback { method = method.unencrypted.was }")
	m.flotilla.encrypting(migrating).apply(n).OK().Says("0 added")
	m.tofu.encrypting(enforced).apply(n + 1).OK().Says("1 added")
	m.flotilla.encrypting(enforced).plan(n + 1).OK()
}

// makeKMSKey gives the id of a new key in moto.
func makeKMSKey(t *testing.T, moto *servers.Server) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, moto.URL, strings.NewReader("{}"))
	check(t, err)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/kms/aws4_request, SignedHeaders=host, Signature=0")
	request.Header.Set("X-Amz-Target", "TrentService.CreateKey")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	var made struct{ KeyMetadata struct{ KeyID string } }
	check(t, json.NewDecoder(response.Body).Decode(&made))
	return made.KeyMetadata.KeyID
}

const externalPrograms = `
-- key.sh --
echo '{"magic":"OpenTofu-External-Key-Provider","version":1}'
key=MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=
case $(cat) in
  *'"name"'*) echo '{"keys":{"encryption_key":"'$key'","decryption_key":"'$key'"},"meta":{"external_data":{"name":"a"}}}' ;;
  *) echo '{"keys":{"encryption_key":"'$key'"},"meta":{"external_data":{"name":"a"}}}' ;;
esac
-- flip.sh --
echo '{"magic":"OpenTofu-External-Encryption-Method","version":1}'
echo '{"payload":"'$(sed 's/.*"payload":"\([^"]*\)".*/\1/' | base64 -d | tr 'a-z' 'n-za-m' | base64 | tr -d '\n')'"}'
`

// turnsOnKeyProviders has each tool read a local state that the other has encrypted.
func turnsOnKeyProviders(t *testing.T, moto *servers.Server) {
	services := servers.KeyServices(t)
	external := `key_provider "external" "k" { command = ["sh", "key.sh"] }`
	for name, c := range map[string]struct {
		block string
		env   []string
	}{
		"pbkdf2": {block: underAES(`key_provider "pbkdf2" "k" { passphrase = "with all the defaults" }`, "pbkdf2.k", "")},
		"external, chained and under an alias": {block: underAES(external+`
			key_provider "pbkdf2" "k" {
			  chain                    = key_provider.external.k
			  iterations               = 200000
			  key_length               = 16
			  encrypted_metadata_alias = "team"
			}`, "pbkdf2.k", "")},
		"an external method": {block: external + `
			method "external" "m" {
			  encrypt_command = ["sh", "flip.sh"]
			  decrypt_command = ["sh", "flip.sh"]
			  keys            = key_provider.external.k
			}
			state { method = method.external.m }`},
		"aws_kms": {underAES(fmt.Sprintf(`key_provider "aws_kms" "k" {
			  kms_key_id                  = %q
			  key_spec                    = "AES_256"
			  region                      = "us-east-1"
			  access_key                  = "test"
			  secret_key                  = "test"
			  skip_credentials_validation = true
			  skip_requesting_account_id  = true
			}`, makeKMSKey(t, moto)), "aws_kms.k", ""), slices.Concat(moto.Env, services, []string{"AWS_ENDPOINT_URL=" + moto.URL})},
		"openbao": {underAES(`key_provider "openbao" "k" { key_name = "state" }`, "openbao.k", ""),
			slices.Concat(services, []string{"BAO_ADDR=" + servers.BaoAddress, "BAO_TOKEN=" + servers.BaoToken})},
		"gcp_kms": {underAES(`key_provider "gcp_kms" "k" {
			  kms_encryption_key = "projects/p/locations/l/keyRings/r/cryptoKeys/k"
			  key_length         = 32
			  access_token       = "test"
			}`, "gcp_kms.k", ""), services},
		"azure_vault": {underAES(`key_provider "azure_vault" "k" {
			  vault_uri      = "`+servers.AzureVault+`"
			  vault_key_name = "state"
			  key_length     = 32
			  metadata_host  = "metadata.example.test"
			  client_id      = "client"
			  client_secret  = "secret"
			  use_cli        = false
			}`, "azure_vault.k", ""), slices.Concat(services, []string{"ARM_TENANT_ID=tenant"})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, "terraform {\nencryption {\n"+c.block+"\n}\n}\n"+stack+externalPrograms, c.env...)
			tofu := tool{p, t, harness.Tofu(t)}
			flotilla := tool{p, t, harness.Binary(t, harness.Flotilla)}
			flotilla.apply(1).OK().Says("1 added")
			tofu.apply(2).OK().Says("1 added")
			flotilla.apply(3).OK().Says("1 added")
			for _, file := range []string{"terraform.tfstate", "terraform.tfstate.backup"} {
				if !encryption.IsEncrypted([]byte(p.Read(file))) {
					t.Errorf("%s is not encrypted", file)
				}
			}
		})
	}
}
