package credentials

import (
	"os"
	"strings"
	"testing"
)

func TestGeneratingAgainAddsAndReplacesNoSecret(t *testing.T) {
	d := Dir(t.TempDir())
	generate := func(o Options) {
		if err := d.Generate(o); err != nil {
			t.Fatal(err)
		}
	}
	read := func(holder, file string) string {
		content, err := os.ReadFile(d.Path(holder, file))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	secrets := func() string {
		return read(Coordinator, StateKeyFile) + read(Client("ann"), PasswordFile) + read(Worker, KeyFile) + read(Worker, CAFile)
	}
	generate(Options{Clients: []string{"ann", "leaver"}, Hosts: []string{"a.example.com"}})
	before := secrets()
	if err := os.RemoveAll(d.Path(Client("leaver"), "")); err != nil {
		t.Fatal(err)
	}
	generate(Options{Clients: []string{"bob"}, Hosts: []string{"192.0.2.7"}})

	if secrets() != before {
		t.Error("a secret was replaced")
	}
	users := read(NATS, UsersFile)
	for text, want := range map[string]bool{`"ann"`: true, `"bob"`: true, "leaver": false, read(Worker, PasswordFile): false} {
		if strings.Contains(users, text) != want {
			t.Errorf("%s in the users of NATS: want %v", text, want)
		}
	}
	pair, err := d.load(Etcd)
	for _, host := range []string{"etcd", "127.0.0.1", "a.example.com", "192.0.2.7"} {
		if err != nil || pair.Leaf.VerifyHostname(host) != nil {
			t.Errorf("etcd's certificate is not for %s (%v)", host, err)
		}
	}
	if info, err := os.Stat(string(d)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("others can enter the folder (%v)", err)
	}
}

func TestANameCannotWidenPermissions(t *testing.T) {
	for _, name := range []string{"*", "a.b", ">", "../root", "worker", ""} {
		if Dir(t.TempDir()).Generate(Options{Clients: []string{name}}) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
