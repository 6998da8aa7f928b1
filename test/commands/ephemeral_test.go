package commands

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// withEphemerals takes an ephemeral value from each kind of source, and gives them to all that may have one.
const withEphemerals = `
terraform {
  required_providers {
    sim = { source = "hashicorp/sim" }
  }
}

variable "from_auto" { ephemeral = true }
variable "from_file" { ephemeral = true }
variable "from_env" { ephemeral = true }
variable "from_flag" { ephemeral = true }
variable "lasting" {}

locals { all = join(" ", [var.from_auto, var.from_file, var.from_env, var.from_flag]) }

provider "sim" { token = local.all }

resource "sim_vault" "first" {
  name     = "first"
  value    = var.lasting
  password = provider::sim::label(local.all, "x")
}

resource "sim_vault" "second" {
  name     = "second"
  parent   = sim_vault.first.id
  password = templatestring(local.all, {})
  provisioner "local-exec" {
    command     = "printf %s \"$ALL\" | tee /dev/stderr | sha256sum > seen"
    environment = { ALL = local.all }
  }
}
-- flotilla.hcl --
stack = "ephemeral"
`

func TestAnEphemeralVariableIsStoredNowhere(t *testing.T) {
	t.Parallel()
	cloud, secret := simcloud.Start(t), rand.Text()
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}})
	everStored := watchEtcd(t, fleet)
	p := harness.NewProject(t, withEphemerals, fleet.Env(), "TF_VAR_from_env="+secret+"-env", "TF_VAR_of_another_project="+secret)
	p.Write("a.auto.tfvars", fmt.Sprintf("# was %[1]s-old\nfrom_auto = \"%[1]s-auto\"\nlasting = \"kept-in-etcd\"\n", secret))
	p.Write("secrets.json", fmt.Sprintf(`{"from_file": "%s-file"}`, secret))
	p.Write("unused.tfvars", fmt.Sprintf("from_auto = %q\n", secret))
	given := func(args ...string) []string {
		return append(args, "-var-file=secrets.json", "-var=from_flag="+secret+"-flag")
	}
	p.Flotilla("init").OK()
	p.Flotilla(given("plan", "-out=saved")...).OK().Omits(secret)
	p.Flotilla("show", "-json", "saved").OK().Omits(secret)
	p.Flotilla("apply", "-input=false", "saved").Exits(1).Says("No value for required variable", "from_flag")

	// The next owner has only the stored run, and must ask the CLI for the values.
	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "first"})
	apply := p.Start(given("apply", "-detach", "saved")...)
	hold.Wait(t, 1)
	places := map[string][]byte{"the first coordinator's log": []byte(fleet.Coordinators[0].Output())}
	fleet.Coordinators[0].Restart()
	apply.WaitFor("taken the run over")
	hold.Release()
	apply.Wait().OK().Says("2 added").Omits(secret)
	want := sha256.Sum256(fmt.Appendf(nil, "%[1]s-auto %[1]s-file %[1]s-env %[1]s-flag", secret))
	if !strings.HasPrefix(p.Read("seen"), fmt.Sprintf("%x", want)) {
		t.Error("after the takeover the provisioner got other values")
	}

	// Workers get no file of variables, even if a provider's argument names it.
	p.Write("wrong.tf", `resource "sim_file" "copy" {
  for_each = toset(["secrets.json", "unused.tfvars"])
  name     = "copy"
  source   = each.key
}`)
	p.Flotilla(given("apply", "-auto-approve")...).Exits(1).Says("may hold ephemeral values")
	if made := cloud.Ledger().Matching(simcloud.Match{Type: "sim_file"}); len(made) > 0 {
		t.Errorf("a worker has read a file of variables:\n%s", made)
	}

	// Errors are stored with their run, whether a function or a provider quotes the value.
	p.Write("wrong.tf", `locals { twice = { for key in split(" ", "${var.from_env} ${var.from_env}") : key => 1 } }`)
	p.Flotilla(given("plan")...).Exits(1).Says("Duplicate object key").Omits(secret)
	p.Write("wrong.tf", "")
	p.Edit("main.tf", "token = local.all", `endpoint = "http://`+harness.FreeAddr(t)+`/${var.from_env}"`)
	p.Flotilla(given("plan")...).Exits(1).Says("(sensitive value)").Omits(secret)

	places["the saved plan"] = []byte(p.Read("saved"))
	places["the state"] = []byte(p.Flotilla("state", "pull").OK().Stdout)
	places["the worker's log"] = []byte(fleet.Workers[0].Output())
	places["the second coordinator's log"] = []byte(fleet.Coordinators[0].Output())
	maps.Copy(places, everStored())
	sawInput := false
	for place, content := range places {
		if bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s holds an ephemeral value", place)
		}
		sawInput = sawInput || strings.Contains(place, "/saved/") && bytes.Contains(content, []byte("kept-in-etcd"))
	}
	if !sawInput {
		t.Error("the search did not reach the run's stored input")
	}
}

// watchEtcd returns a function that gives each value put in etcd meanwhile, unsealed, by key and revision.
func watchEtcd(t *testing.T, fleet *harness.Fleet) func() map[string][]byte {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ring, err := seal.ParseRing(fleet.StateKey)
	check(err)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: fleet.EtcdEndpoints})
	check(err)
	t.Cleanup(func() { _ = etcd.Close() })
	watch := etcd.Watch(t.Context(), "", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-watch
	return func() map[string][]byte {
		const last = "/end-of-test"
		_, err := etcd.Put(t.Context(), last, "")
		check(err)
		values := map[string][]byte{}
		for changes := range watch {
			check(changes.Err())
			for _, event := range changes.Events {
				key, value := string(event.Kv.Key), event.Kv.Value
				if key == last {
					return values
				}
				if strings.HasPrefix(key, "/flotilla/data/") && len(value) > 0 {
					value, err = ring.Open(key, value)
					check(err)
				}
				values[fmt.Sprint(key, " at revision ", event.Kv.ModRevision)] = append([]byte(key), value...)
			}
		}
		t.Fatal("the watch on etcd ended early")
		return nil
	}
}
