package commands

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// aesUnder declares method.aes_gcm.NAME, with the least work that pbkdf2 allows.
func aesUnder(name, passphrase string) string {
	return fmt.Sprintf(`
key_provider "pbkdf2" %[1]q {
  passphrase    = %[2]s
  iterations    = 200000
  hash_function = "sha256"
}
method "aes_gcm" %[1]q { keys = key_provider.pbkdf2.%[1]s }
`, name, passphrase)
}

func encryptionBlock(inside string) string {
	return "terraform {\nencryption {\n" + inside + "\n}\n}\n"
}

const (
	aPassphrase  = `"correct horse battery staple"`
	stateAndPlan = "state { method = method.aes_gcm.a }\nplan { method = method.aes_gcm.a }\n"
	keepsASecret = `
variable "secret" {}
resource "terraform_data" "a" { input = var.secret }
output "secret" { value = var.secret }
`
)

// wantNothingPlain searches the project and its user's home. The store's data are sealed, so its key counts as a secret.
func wantNothingPlain(t *testing.T, p *harness.Project, secret string) {
	t.Helper()
	for _, folder := range []string{p.Dir, p.Home} {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			if bytes.Contains(content, []byte(secret)) || entry.Name() == statedir.KeyName {
				t.Errorf("%s gives the secret away", path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnEncryptedStateLeavesNoPlainCopy(t *testing.T) {
	t.Parallel()
	secret := rand.Text()
	p := harness.NewProject(t, keepsASecret, "TF_VAR_secret="+secret, "TF_VAR_passphrase=the right passphrase")
	p.Write("keys.tf", `variable "passphrase" {}`+"\n"+encryptionBlock(aesUnder("a", "var.passphrase")+stateAndPlan))
	p.Flotilla("init").OK()
	p.Flotilla("plan", "-out=saved").OK()
	p.Flotilla("show", "saved").OK().Says("1 to add")
	p.Flotilla("apply", "saved").OK()
	p.Flotilla("state", "mv", "terraform_data.a", "terraform_data.b").OK()
	p.Flotilla("state", "pull").OK().Says(secret)
	p.Flotilla("state", "push", "-force", "terraform.tfstate").OK()
	p.Flotilla("show", "terraform.tfstate").OK().Says("terraform_data.b")
	p.Flotilla("workspace", "new", "-state=terraform.tfstate", "copy").OK()
	p.Flotilla("workspace", "select", "default").OK()
	wantNothingPlain(t, p, secret)

	// The store has the state too, and must not make up for a key that is lacking.
	stored := p.Read("terraform.tfstate")
	wrong := with(p, "TF_VAR_passphrase=not the right passphrase")
	for _, command := range []string{"apply -auto-approve", "output", "apply saved", "state history", "state pull -version=1"} {
		wrong.Flotilla(strings.Fields(command)...).Exits(1).Says("Decryption failed").Omits(secret)
	}
	wrong.Flotilla("validate").OK()
	p.Write("keys.tf", "")
	p.Write("empty.json", `{"version": 4, "lineage": "other", "serial": 9}`)
	for _, command := range []string{"apply -auto-approve", "state pull", "state push -force empty.json", "show saved"} {
		p.Flotilla(strings.Fields(command)...).Exits(1).Says("without an encryption configuration").Omits(secret)
	}
	if p.Read("terraform.tfstate") != stored {
		t.Error("a command without the key has written the state")
	}
}

func TestAStateIsEncryptedRotatedAndDecrypted(t *testing.T) {
	t.Parallel()
	secret := rand.Text()
	p := harness.NewProject(t, keepsASecret, "TF_VAR_secret="+secret)
	methods := aesUnder("a", aPassphrase) + aesUnder("b", `"another long passphrase"`) + `method "unencrypted" "no" {}` + "\n"
	under := func(method, fallback string) *harness.Project {
		if fallback != "" {
			fallback = "fallback { method = method." + fallback + " }"
		}
		return with(p, "TF_ENCRYPTION="+methods+"state {\nmethod = method."+method+"\n"+fallback+"\n}")
	}
	p.Flotilla("apply", "-auto-approve").OK()
	under("aes_gcm.a", "").Flotilla("plan").Exits(1).Says("is not encrypted", "fallback")
	under("aes_gcm.a", "unencrypted.no").Flotilla("apply", "-auto-approve").OK().Says("0 added")
	wantNothingPlain(t, p, secret)
	under("aes_gcm.b", "aes_gcm.a").Flotilla("apply", "-auto-approve").OK()
	under("aes_gcm.a", "").Flotilla("output").Exits(1).Says("Decryption failed")
	under("aes_gcm.b", "").Flotilla("show", "terraform.tfstate.backup").OK()
	under("unencrypted.no", "aes_gcm.b").Flotilla("apply", "-auto-approve").OK()
	if !strings.Contains(p.Read("terraform.tfstate"), secret) {
		t.Error("the state has not been decrypted")
	}
	// The store's key has followed each step.
	p.Flotilla("state", "pull", "-version=1").OK().Says(secret)
}

func TestAKilledRunOnAnEncryptedFileLosesNothing(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, twoInARow, cloud.Env())
	keyed := with(p, "TF_ENCRYPTION="+aesUnder("a", aPassphrase)+stateAndPlan)
	keyed.Flotilla("init").OK()
	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "second"})
	defer hold.Release()
	apply := keyed.Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	apply.Kill()
	wantNothingPlain(t, p, `"name": "first"`)

	// The file is still empty, and only the store knows of the objects.
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("The results of an earlier run cannot be read")
	p.Flotilla("validate").OK()
	keyed.Flotilla("state", "list").OK().Says("sim_thing.first")
	keyed.Flotilla("state", "pending").OK().Says("sim_thing.second")
}

func TestAnEncryptedBackendAndItsJournal(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"embedded", "fleet"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cloud, bucket := simcloud.Start(t), servers.S3(t)
			secret, passphrase := rand.Text(), rand.Text()
			p := harness.NewProject(t, keepsASecret+twoInARow, append(bucket.Env, cloud.Env(), "TF_VAR_secret="+secret, "TF_VAR_part="+passphrase)...)
			fleetHolds := func() map[string][]byte { return nil }
			if mode == "fleet" {
				fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}})
				p.Env = append(p.Env, fleet.Env())
				fleetHolds = watchEtcd(t, fleet)
			}
			p.Write("backend.tf", bucket.Block())
			p.Write("a.auto.tfvars", fmt.Sprintf("other = %q", passphrase))
			p.Write("keys.tf", fmt.Sprintf("variable \"part\" {}\nvariable \"other\" {}\nlocals { whole = \"%s${var.part}${var.other}\" }\n", passphrase)+
				encryptionBlock(aesUnder("a", "local.whole")+stateAndPlan))
			p.Flotilla("init").OK()
			p.Flotilla("plan", "-out=saved").OK()

			hold := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "second"})
			apply := p.Start("apply", "saved")
			hold.Wait(t, 1)
			places := bucket.Objects()
			// The document has not been written yet, so this is read from the journal.
			p.Flotilla("state", "list").OK().Says("sim_thing.first")
			with(p, "TF_VAR_part=wrong").Flotilla("state", "list").Exits(1).Says("cannot be decrypted")
			hold.Release()
			apply.Wait().OK()
			maps.Copy(places, bucket.Objects())
			for key, content := range places {
				if bytes.Contains(content, []byte(secret)) || bytes.Contains(content, []byte("sim_thing")) {
					t.Errorf("the object %s is in clear", key)
				}
			}
			for place, content := range fleetHolds() {
				if bytes.Contains(content, []byte(passphrase)) {
					t.Errorf("%s holds the passphrase", place)
				}
			}

			p.Write("backend.tf", "")
			p.Flotilla("init", "-force-copy").OK()
			if !encryption.IsEncrypted([]byte(p.Read("terraform.tfstate"))) {
				t.Error("the state has left its backend in clear")
			}
			wantNothingPlain(t, p, secret)
		})
	}
}

func TestAJournalInClearIsNotBelievedBesideAnEncryptedState(t *testing.T) {
	t.Parallel()
	cloud, bucket := simcloud.Start(t), servers.S3(t)
	p := harness.NewProject(t, bucket.Block()+twoInARow, append(bucket.Env, cloud.Env())...)
	p.Flotilla("init").OK()
	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "second"})
	defer hold.Release()
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	apply.Kill()
	method := "TF_ENCRYPTION=" + aesUnder("a", aPassphrase) + "state {\nmethod = method.aes_gcm.a\n"
	with(p, method+"}").Flotilla("state", "list").Exits(1).Says("journal", "is not encrypted")
	with(p, method+"fallback { method = method.unencrypted.no }\n}\n"+`method "unencrypted" "no" {}`).Flotilla("state", "list").OK().Says("sim_thing.first")
}

func TestEncryptedRemoteStatesOnAFleet(t *testing.T) {
	t.Parallel()
	bucket := servers.S3(t)
	inBucket := harness.NewProject(t, bucket.Block()+keepsASecret+encryptionBlock(aesUnder("a", aPassphrase)+stateAndPlan), bucket.Env...)
	inBucket.Flotilla("init").OK()
	inBucket.Flotilla("apply", "-auto-approve", "-var=secret=from-bucket").OK()
	inFile := harness.NewProject(t, keepsASecret+encryptionBlock(aesUnder("a", `"another long passphrase"`)+stateAndPlan))
	inFile.Flotilla("apply", "-auto-approve", "-var=secret=from-file").OK()

	p := harness.NewProject(t, fmt.Sprintf(`
data "terraform_remote_state" "bucket" {
  backend = "s3"
  config  = %s
}
data "terraform_remote_state" "file" {
  backend = "local"
  config  = { path = %q }
}
output "both" { value = "${data.terraform_remote_state.bucket.outputs.secret} ${data.terraform_remote_state.file.outputs.secret}" }
-- flotilla.hcl --
stack = "reader"
`, bucket.Config(), inFile.Path("terraform.tfstate")), append(bucket.Env, harness.StartFleet(t, harness.FleetOptions{}).Env())...)
	p.Flotilla("plan").Exits(1).Says("encrypted", "remote_state_data_sources")
	p.Write("keys.tf", encryptionBlock(aesUnder("a", aPassphrase)+`
key_provider "pbkdf2" "b" {
  passphrase               = "another long passphrase"
  encrypted_metadata_alias = "key_provider.pbkdf2.a"
}
method "aes_gcm" "b" { keys = key_provider.pbkdf2.b }
remote_state_data_sources {
  default { method = method.aes_gcm.a }
  remote_state_data_source "file" { method = method.aes_gcm.b }
}`))
	p.Flotilla("plan").OK().Says("from-bucket from-file")
	p.Flotilla("plan", "-all").OK().Says("from-bucket from-file")
}

func TestEncryptedStacksUnderAll(t *testing.T) {
	t.Parallel()
	bucket, secret := servers.S3(t), rand.Text()
	p := harness.NewProject(t, "", append(bucket.Env, "TF_VAR_secret="+secret)...)
	for _, name := range []string{"a", "b"} {
		keys := encryptionBlock(aesUnder("a", `"the passphrase of `+name+`"`) + stateAndPlan)
		p.Write(name+"/main.tf", bucket.With("key", name).Block()+keys+keepsASecret)
	}
	p.Flotilla("init", "-all").OK()
	p.Flotilla("apply", "-all", "-auto-approve").Exits(1).Says("An encrypted state cannot be part of -all without a fleet")

	p.Env = append(p.Env, harness.StartFleet(t, harness.FleetOptions{}).Env())
	p.Flotilla("plan", "-all", "-out=saved").OK()
	p.Flotilla("show", "saved").OK().Says(secret)
	p.Flotilla("apply", "saved").OK()
	for _, name := range []string{"a", "b"} {
		if !encryption.IsEncrypted(bucket.Objects()[name]) {
			t.Errorf("the state of %s is not encrypted", name)
		}
	}
	p.Flotilla("-chdir=b", "output").OK().Says(secret)
	if strings.Contains(p.Read("saved"), secret) {
		t.Error("the saved plan is in clear")
	}
}

func TestBadEncryptionIsRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	state := "state { method = method.aes_gcm.a }"
	keysFrom := func(kind, arguments string) string {
		return fmt.Sprintf("key_provider %q \"a\" {\n%s\n}\nmethod \"aes_gcm\" \"a\" { keys = key_provider.%[1]s.a }\n%[3]s", kind, arguments, state)
	}
	for want, inside := range map[string]string{
		"at least 16 characters":     aesUnder("a", `"short"`) + state,
		"not known before planning":  aesUnder("a", "terraform_data.a.id") + state,
		"No encryption method":       "state { enforced = true }",
		"undeclared method":          state,
		"is forbidden":               "method \"unencrypted\" \"a\" {}\nstate {\nenforced = true\nmethod = method.unencrypted.a\n}",
		`no key_provider "enigma"`:   keysFrom("enigma", ""),
		"refers back to itself":      keysFrom("pbkdf2", "chain = key_provider.pbkdf2.a"),
		"AES-GCM needs 16, 24 or 32": keysFrom("pbkdf2", "iterations = 200000\nkey_length = 20\npassphrase = "+aPassphrase),
		"must begin with the line":   keysFrom("external", `command = ["true"]`),
		`named "pasphrase" is not`:   keysFrom("pbkdf2", "pasphrase = "+aPassphrase),
		"how to encrypt the plan":    "plan { enforced = true }",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, encryptionBlock(inside)+`resource "terraform_data" "a" {}`)
			p.Flotilla("apply", "-auto-approve").Exits(1).Says(want, "main.tf line")
			if p.Exists("terraform.tfstate") {
				t.Error("a state was written")
			}
		})
	}
}

func TestASavedPlanDoesNotGetRoundTheEncryption(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, keepsASecret, "TF_VAR_secret=s")
	keys := "TF_ENCRYPTION=" + aesUnder("a", aPassphrase)
	with(p, keys+"state { method = method.aes_gcm.a }").Flotilla("plan", "-out=saved").OK()
	p.Flotilla("apply", "saved").Exits(1).Says("would be stored in clear")
	with(p, keys+stateAndPlan).Flotilla("apply", "saved").Exits(1).Says("saved is not encrypted")
}
