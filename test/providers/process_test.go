package providers

import (
	"io"
	"testing"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestTheApplyConfiguresAFreshProcess(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, at place) {
		p, cloud := at.project(t, `
provider "simsdk" {}
provider "sim" { region = file("region") }
resource "simsdk_thing" "steady" { name = "steady" }
resource "sim_thing" "moving" { name = provider::sim::label("a", "b") }
terraform {
  required_providers {
    sim = { source = "hashicorp/sim" }
  }
}
`)
		p.Write("region", "old")
		apply := p.Start("apply")
		apply.WaitFor("Enter a value")
		planned := cloud.Ledger().ByProcess()
		for pid := range planned {
			awaitEnd(t, "the plan's provider", pid)
		}
		p.Write("region", "new")
		if _, err := io.WriteString(apply.Stdin, "yes\n"); err != nil {
			t.Fatal(err)
		}
		apply.Wait().OK().Says("2 added")

		ledger := cloud.Ledger()
		configured := ledger.Matching(simcloud.Match{Op: simcloud.Configure})
		if len(planned) != 2 || len(configured) != 4 || len(configured.ByProcess()) != 4 {
			t.Errorf("want two processes for the plan, and two others for the apply:\n%s", ledger)
		}
		if made := ledger.Matching(simcloud.Match{Op: simcloud.Create, Name: "a-b"}); len(made) != 1 || made[0].Region != "new" {
			t.Errorf("the provider block was not evaluated again: %+v", made)
		}
	})
}

func TestTheApplysProviderReadsItsFilesAsTheyAreThen(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, at place) {
		p, before := at.project(t, `resource "simsdk_thing" "a" { name = "a" }`)
		after := simcloud.Start(t)
		apply := p.Start("apply")
		apply.WaitFor("Enter a value")
		p.Write(simcloud.URLFile, after.URL)
		if _, err := io.WriteString(apply.Stdin, "yes\n"); err != nil {
			t.Fatal(err)
		}
		apply.Wait().OK()
		if len(before.Objects()) != 0 || len(after.Objects()) != 1 {
			t.Errorf("the plan's cloud has %v, and the apply's %v", before.Objects(), after.Objects())
		}
	})
}

func TestASchemaFollowsTheEnvironment(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, at place) {
		p, _ := at.project(t, `
provider "simsdk" {}
resource "simsdk_thing" "a" { name = "a" }
`)
		if at.fleet != nil {
			p.Write("flotilla.hcl", p.Read("flotilla.hcl")+`provider "simsdk" { env = ["SIMSDK_*"] }`)
		}
		p.Env = append(p.Env, simcloud.EnvAccountRequired+"=1")
		without := p.Env
		p.Flotilla("plan").Exits(1).Says(`"account" is required`)
		p.Env = append(p.Env, simcloud.EnvAccount+"=acme")
		p.Flotilla("plan").OK().Says("1 to add")
		p.Env = without
		p.Flotilla("plan").Exits(1).Says(`"account" is required`)
	})
}
