package commands

import (
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const twoRuns = `
-- main.tftest.hcl --
run "first" {}
run "second" {}
`

func tested(t *testing.T, files string) (*harness.Project, *simcloud.Cloud) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, files, cloud.Env())
	p.Flotilla("init").OK()
	return p, cloud
}

func wantObjects(t *testing.T, cloud *simcloud.Cloud, n int) {
	t.Helper()
	if objects := cloud.Objects(); len(objects) != n {
		t.Fatalf("the cloud has %v, want %d objects\n%s", objects, n, cloud.Ledger())
	}
}

func TestMockedProviderIsNeverConfigured(t *testing.T) {
	p, cloud := tested(t, chain+twoRuns+`mock_provider "sim" {}`)
	p.Flotilla("test").OK().Says("2 passed")
	if calls := cloud.Ledger(); len(calls) > 0 {
		t.Errorf("the cloud was reached:\n%s", calls)
	}
}

func TestFailedCleanupSavesTheState(t *testing.T) {
	p, cloud := tested(t, chain+twoRuns)
	p.Write("errored_test.tfstate", "an earlier one")
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Delete, Name: "b"}, Mode: simcloud.Refuse})
	p.Flotilla("test").Exits(1).Says("2 passed", "injected fault", "- sim_thing.a", "- sim_thing.b", "errored_test.2.tfstate").Omits("- sim_thing.c")
	if p.Read("errored_test.tfstate") != "an earlier one" {
		t.Error("the earlier file was overwritten")
	}
	cloud.Heal()
	p.Flotilla("destroy", "-auto-approve", "-state=errored_test.2.tfstate").OK().Says("2 destroyed")
	wantObjects(t, cloud, 0)
}

func TestInterruptedTestCleansUp(t *testing.T) {
	p, cloud := tested(t, chain+twoRuns)
	hold := cloud.HoldAnswer(simcloud.Match{Name: "b"})
	test := p.Start("test")
	hold.Wait(t, 1)
	test.Interrupt()
	test.WaitFor("Interrupt received")
	hold.Release()
	test.Wait().Exits(1).Says(`run "first"... pass`, `run "second"... skip`)
	wantObjects(t, cloud, 0)
}

func TestAbortedTestSavesTheState(t *testing.T) {
	p, cloud := tested(t, chain+twoRuns)
	hold := cloud.HoldAnswer(simcloud.Match{Name: "b"})
	test := p.Start("test")
	hold.Wait(t, 1)
	test.Interrupt()
	test.WaitFor("Interrupt received")
	test.Interrupt()
	test.Wait().Exits(1).Says("errored_test.tfstate", "- sim_thing.a", "- sim_thing.b (pending")
	hold.Release()
	p.Flotilla("state", "list", "-state=errored_test.tfstate").OK().Says("sim_thing.a")
}

func TestKilledTestIsSavedByTheNext(t *testing.T) {
	p, cloud := tested(t, chain+twoRuns+"-- other.tftest.hcl --\nrun \"plan\" { command = plan }")
	hold := cloud.HoldAnswer(simcloud.Match{Name: "b"})
	test := p.Start("test")
	hold.Wait(t, 1)
	p.Flotilla("test", "-filter=other.tftest.hcl").OK().Says("1 passed").Omits("did not clean up")
	test.Kill()
	hold.Release()
	p.Flotilla("test", "-filter=other.tftest.hcl").OK().Says("did not clean up", "main.tftest.hcl/first", "- sim_thing.a", "- sim_thing.b (pending")
	p.Flotilla("test", "-filter=none").OK().Omits("did not clean up")
	p.Flotilla("state", "list", "-state=errored_test.tfstate").OK().Says("sim_thing.a")
}

// OpenTofu would lose a, and destroy the two objects that were there before.
func TestOnlyWhatATestMadeIsDestroyed(t *testing.T) {
	p, cloud := tested(t, `
resource "sim_thing" "a" { name = "a" }
resource "sim_thing" "b" { name = "theirs" }
resource "sim_thing" "c" { name = "imported" }
import {
  to = sim_thing.c
  id = "imported-1"
}
-- main.tftest.hcl --
run "a_is_real" {
  override_resource {
    target = sim_thing.b
    values = { id = "theirs-1" }
  }
}
run "a_is_mocked" {
  override_resource { target = sim_thing.a }
}
run "a_is_back" {
  assert {
    condition     = sim_thing.a.id == "a-1" && sim_thing.b.id == "theirs-2"
    error_message = "no"
  }
}
run "a_is_mocked_again" {
  override_resource { target = sim_thing.a }
}
`)
	for _, name := range []string{"theirs", "imported"} {
		cloud.Put(simcloud.Object{Type: "sim_thing", Name: name})
	}
	p.Flotilla("test").OK().Says("4 passed", "An imported object is not destroyed")
	wantObjects(t, cloud, 2)
	if !cloud.Remove("theirs-1") || !cloud.Remove("imported-1") {
		t.Errorf("it has destroyed what it did not make:\n%s", cloud.Ledger())
	}
}

func TestForgottenObjectsAreNamed(t *testing.T) {
	p, cloud := tested(t, `
variable "name" { default = "a" }
resource "sim_thing" "kept" {
  name = var.name
  lifecycle { destroy = false }
}
resource "sim_thing" "plain" { name = "plain" }
-- main.tftest.hcl --
run "first" {}
run "replaced" {
  variables { name = "b" }
}
-- mocked.tftest.hcl --
mock_provider "sim" {}
run "mocked" {}
`)
	p.Flotilla("test", "-filter=mocked.tftest.hcl").OK().Omits("not destroyed")
	p.Flotilla("test").OK().Says("3 passed", `"a-1"`, `"b-1"`).Omits("plain")
	wantObjects(t, cloud, 2)
}

func TestImportedObjectIsSparedAfterAMove(t *testing.T) {
	p, cloud := tested(t, `
resource "sim_named" "old" { name = "theirs" }
import {
  to       = sim_named.old
  identity = { name = "theirs" }
}
-- next/main.tf --
resource "sim_named" "new" { name = "theirs" }
moved {
  from = sim_named.old
  to   = sim_named.new
}
-- main.tftest.hcl --
run "first" { state_key = "both" }
run "moved" {
  state_key = "both"
  module { source = "./next" }
}
`)
	cloud.Put(simcloud.Object{Type: "sim_named", Name: "theirs"})
	p.Flotilla("test").OK().Says("2 passed", "did not make sim_named.new")
	wantObjects(t, cloud, 1)
}

func TestEphemeralValueOfATestIsNotShown(t *testing.T) {
	p, _ := tested(t, `
ephemeral "sim_lease" "login" { name = "login" }
-- main.tftest.hcl --
run "real" {
  assert {
    condition     = ephemeral.sim_lease.login.secret == ""
    error_message = "It is ${ephemeral.sim_lease.login.secret}."
  }
}
-- mocked.tftest.hcl --
mock_provider "sim" {}
run "mocked" {
  assert {
    condition     = !startswith(ephemeral.sim_lease.login.secret, "leased-")
    error_message = "The provider was asked."
  }
}
`)
	p.Flotilla("test", "-verbose").Exits(1).Says("Test assertion failed", `"mocked"... pass`).Omits("leased-nigol")
	p.Flotilla("test", "-verbose", "-json").Exits(1).Omits("leased-nigol")
}

func TestSavedStateOfATestIsEncrypted(t *testing.T) {
	p, cloud := tested(t, chain+twoRuns)
	p.Env = append(p.Env, `TF_ENCRYPTION=key_provider "pbkdf2" "k" {
  passphrase = "sixteen letters or more"
  iterations = 200000
}
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
state { method = method.aes_gcm.m }`)
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Delete, Name: "b"}, Mode: simcloud.Refuse})
	p.Flotilla("test").Exits(1).Says("2 passed", "errored_test.tfstate")
	if strings.Contains(p.Read("errored_test.tfstate"), "sim_thing") {
		t.Error("the state is in clear")
	}
	cloud.Heal()
	p.Flotilla("destroy", "-auto-approve", "-state=errored_test.tfstate").OK().Says("2 destroyed")
}
