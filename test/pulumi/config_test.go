package pulumi

import (
	"io"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func (s stack) changePassphrase(input string) harness.Result {
	change := s.Start("stack", "change-secrets-provider", "passphrase")
	must(io.WriteString(change.Stdin, input))
	return change.Wait()
}

func TestThePassphraseIsChanged(t *testing.T) {
	t.Parallel()
	b, _ := folderBackend(t)
	s := b.deployed(t, withSecret)
	s.Flotilla("config", "set", "--secret", "token", "concealed").OK()
	before := s.Read("Pulumi.dev.yaml")
	s.changePassphrase("").Exits(1).Says("no new passphrase")
	s.changePassphrase("battery staple\n").OK()
	s.Flotilla("stack", "output", "--show-secrets").Exits(1).Says("the passphrase is incorrect")

	// This is what a command leaves that is killed between the state and the file.
	s.Write("Pulumi.dev.yaml", before)
	s.changePassphrase("battery staple").OK()

	s.Env = append(s.Env, "PULUMI_CONFIG_PASSPHRASE=battery staple")
	s.Flotilla("config", "get", "token").OK().Says("concealed")
	s.Flotilla("stack", "output", "--show-secrets").OK().Says("hunter2")
}

func TestAFreshCloneGetsTheConfigurationOfTheLastUpdate(t *testing.T) {
	t.Parallel()
	b, _ := folderBackend(t)
	s := b.machine(t, newCloud(t), "thing a")
	s.Flotilla("stack", "init", "dev").OK()
	s.Flotilla("config", "refresh").Exits(1).Says("no previous deployment")
	s.Flotilla("config", "set-all", "--path", "--secret", "db.password=concealed", "--plaintext", "db.id=9007199254740993").OK()
	s.up("--skip-preview").OK()

	const stale = "config:\n  demo:stale: yes\n"
	s.Write("Pulumi.dev.yaml", stale)
	s.Flotilla("config", "refresh").OK()
	s.Flotilla("config", "--show-secrets").OK().Says(`{"id":9007199254740993,"password":"concealed"}`).Omits("stale")
	if got := s.Read("Pulumi.dev.yaml.bak"); got != stale {
		t.Errorf("the copy has %q", got)
	}

	s.changePassphrase("correct horse").OK()
	s.Flotilla("config", "refresh", "--force").Exits(1).Says("demo:db", "present key")
	s.Flotilla("config", "get", "--path", "db.password").OK().Says("concealed")
}
