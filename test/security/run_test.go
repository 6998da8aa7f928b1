package security

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// withSecrets puts a secret in a variable, a provider block, a workspace file,
// the state, an output and a limit's key, and in a value too large for one message.
const withSecrets = `
variable "secret" { sensitive = true }
provider "sim" { token = var.secret }
resource "sim_thing" "a" {
  count  = 3
  name   = "a${count.index}"
  secret = var.secret
}
resource "sim_thing" "large" {
  name   = "large"
  secret = sensitive(file("large.txt"))
}
output "secret" {
  value     = sim_thing.a[0].secret
  sensitive = true
}
-- flotilla.hcl --
stack = "guarded"
limit "account" {
  types = ["sim_thing"]
  key   = provider.token
}
`

func TestAPlantedSecretIsKeptNowhereInTheClear(t *testing.T) {
	f, cloud, secret := startServers(t), simcloud.Start(t), rand.Text()
	c, w := f.start(wire.Coordinator), f.start(wire.Worker, cloud.Env())
	p := f.project(withSecrets)
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	p.Write("large.txt", secret+base64.StdEncoding.EncodeToString(noise))
	// Only what is too large for etcd is kept in NATS.
	p.Write("bulk.txt", strings.Repeat(secret, 34<<20/len(secret)))
	p.Write("terraform.tfvars", fmt.Sprintf("secret = %q", secret))

	p.Flotilla("apply", "-auto-approve").OK().Omits(secret)
	p.Flotilla("plan", "-detailed-exitcode").OK().Omits(secret)
	p.Flotilla("output", "-raw", "secret").OK().Says(secret)
	for _, listing := range []string{"runs", "locks", "workers"} {
		p.Flotilla(listing, "-json").OK().Omits(secret)
	}
	if n := len(cloud.Objects()); n != 4 || !strings.Contains(f.nats.Output(), "PUB flotilla.from.worker") {
		t.Fatalf("%d objects were made, or NATS did not log its subjects", n)
	}
	if strings.Contains(f.nats.Output(), "Violation") {
		t.Error("NATS refused something that a role needs")
	}

	places := map[string][]byte{
		"the coordinator's log": []byte(c.Output()), "the worker's log": []byte(w.Output()),
		"NATS's log of subjects": []byte(f.nats.Output()), "etcd's log": []byte(f.etcd.Output()),
	}
	f.nats.Terminate()
	f.nats.Wait()
	f.etcd.Kill()
	for _, dir := range []string{f.data, c.dir} {
		check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
			if err == nil && e.Type().IsRegular() {
				places[path], err = os.ReadFile(path)
			}
			return err
		}))
	}
	if !bytes.Contains(places[filepath.Join(f.data, "etcd/member/snap/db")], []byte("/flotilla/")) {
		t.Fatal("etcd's database was not searched")
	}
	if blocks, _ := filepath.Glob(filepath.Join(f.data, "nats/jetstream/*/streams/*/msgs/*.blk")); len(blocks) == 0 {
		t.Fatal("NATS stored no workspace")
	}
	for place, content := range places {
		for _, form := range append(encodings(secret), f.password(credentials.Worker), f.password(credentials.Coordinator)) {
			if bytes.Contains(content, []byte(form)) {
				t.Errorf("%s holds %s", place, form)
			}
		}
	}
}

// encodings gives a text as it is, in hexadecimal, and in base64 at each alignment.
func encodings(text string) []string {
	forms := []string{text, fmt.Sprintf("%x", text)}
	for skip := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(text[skip:skip+18])))
	}
	return forms
}

func TestChildProcessesInheritNoFleetCredentials(t *testing.T) {
	f, cloud := startServers(t), simcloud.Start(t)
	inline := func(holder string) []string {
		return []string{"FLOTILLA_NATS_PASSWORD_FILE=", "FLOTILLA_NATS_PASSWORD=" + f.password(holder)}
	}
	// The provider is a script that notes its environment and becomes the real one.
	mirror, noted := t.TempDir(), filepath.Join(t.TempDir(), "environment")
	wrapper := filepath.Join(mirror, "registry.opentofu.org/hashicorp/sim/1.0.0", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-sim")
	check(t, os.MkdirAll(filepath.Dir(wrapper), 0o755))
	check(t, os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nenv >> %q\nexec %q\n", noted, harness.Binary(t, harness.SimProvider)), 0o755))
	check(t, os.WriteFile(mirror+"/tofurc", fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}", mirror), 0o600))
	config := "TF_CLI_CONFIG_FILE=" + mirror + "/tofurc"

	f.start(wire.Coordinator)
	f.start(wire.Worker, append(inline(credentials.Worker), config, cloud.Env(), "WHERE=worker", "FLOTILLA_STATE_KEY="+seal.NewKey())...)
	p := f.project(fmt.Sprintf(`
resource "sim_thing" "a" {
  name = "a"
  provisioner "local-exec" { command = "env >> %s" }
}`, noted), config, "WHERE=user")
	p.Env = append(p.Env, inline(credentials.Client("ann"))...)
	p.Flotilla("apply", "-auto-approve").OK()

	environments, err := os.ReadFile(noted)
	check(t, err)
	for text, want := range map[string]bool{
		"WHERE=worker": true, "WHERE=user": true, "FLOTILLA_STATE_KEY": false, string(f.keys): false,
		f.password(credentials.Worker): false, f.password(credentials.Client("ann")): false,
	} {
		if bytes.Contains(environments, []byte(text)) != want {
			t.Errorf("%s in a child's environment: want %v", text, want)
		}
	}
}

func TestAConfigurationCannotReadACoordinatorsFiles(t *testing.T) {
	f := startServers(t)
	c := f.start(wire.Coordinator)
	f.start(wire.Worker)
	// All share one disk here, so only paths that differ by process can tell whose files are read.
	const private = "only the coordinator's"
	check(t, os.WriteFile(filepath.Join(c.dir, "note"), []byte(private), 0o600))
	p := f.project(`output "a" { value = "" }`)
	check(t, os.Symlink("/proc/self/cwd/note", p.Path("link")))
	for _, expression := range []string{
		`file("note")`, `file("./x/../note")`, `file("/proc/self/cwd/note")`, `file("link")`,
		`templatefile("note", {})`, `filesha1("note")`, `tolist(fileset(".", "not*"))[0]`, `fileexists("note") ? 1 : file("absent")`,
	} {
		p.Write("main.tf", `output "a" { value = `+expression+` }`)
		p.Flotilla("plan").Exits(1).Omits(private)
	}
	p.Write("note", "the user's")
	p.Write("main.tf", `output "a" { value = file("note") }`)
	p.Flotilla("plan").OK().Says("the user's")
}

func TestAWrongPasswordOrAuthorityIsAClearError(t *testing.T) {
	f := startServers(t)
	f.start(wire.Coordinator)
	other := credentials.Dir(t.TempDir())
	check(t, other.Generate(credentials.Options{}))
	for setting, want := range map[string]string{
		"FLOTILLA_NATS_USER=bob": "uthorization",
		"FLOTILLA_NATS_CA=" + other.Path(credentials.Worker, credentials.CAFile): "certificate",
	} {
		p := f.project(`output "a" { value = 1 }`)
		p.Env = append(p.Env, setting)
		p.Flotilla("plan").Exits(1).Says(want).Omits(f.password(credentials.Client("ann")))
	}
}

func TestTheStateKeyRotatesAndAWrongOneIsAnError(t *testing.T) {
	f, cloud := startServers(t), simcloud.Start(t)
	oldKey, newKey := seal.NewKey(), seal.NewKey()
	with := func(keys ...string) []string {
		return []string{"FLOTILLA_STATE_KEY_FILE=", "FLOTILLA_STATE_KEY=" + strings.Join(keys, ",")}
	}
	refuses := func(key string) {
		t.Helper()
		f.launch(wire.Coordinator, with(key)...).Wait().Exits(1).Says("key").Omits(oldKey, newKey)
	}
	c := f.start(wire.Coordinator, with(oldKey)...)
	f.start(wire.Worker, cloud.Env())
	p := f.project(`resource "sim_thing" "a" { name = "a" }`)
	p.Flotilla("apply", "-auto-approve").OK()
	c.stop()
	refuses(newKey)

	c = f.start(wire.Coordinator, with(newKey, oldKey)...)
	p.Write("b.tf", `resource "sim_thing" "b" { name = "b" }`)
	p.Flotilla("apply", "-auto-approve").OK()
	harness.Start(t, c.dir, f.environ(wire.Coordinator, with(newKey, oldKey)...), harness.Binary(t, harness.Coordinator), "-reseal").Wait().OK()
	c.stop()
	refuses(oldKey)

	f.start(wire.Coordinator, with(newKey)...)
	p.Flotilla("plan", "-detailed-exitcode").OK()
	p.Flotilla("state", "history").OK()
	if n := len(cloud.Objects()); n != 2 {
		t.Errorf("%d objects were made", n)
	}
}
