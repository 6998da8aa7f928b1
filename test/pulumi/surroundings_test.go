package pulumi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestProvidersOnAFleetActInTheUsersAccount(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	// The package acct is the toy provider under a name whose variables only the user's shell matters for.
	plugins := t.TempDir()
	script := fmt.Appendf(nil, "#!/bin/sh\nexec %q \"$@\"\n", harness.Binary(t, harness.ToyProvider))
	must(0, os.WriteFile(filepath.Join(plugins, "pulumi-resource-acct"), script, 0o700))
	path := "PATH=" + plugins + ":" + filepath.Dir(harness.Binary(t, harness.ToyProvider)) + ":" + os.Getenv("PATH")
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{c.env(), path, "ACCT_KEY=workers"}})
	// The provider appears only after a change has been made.
	s := newStack(t, c, fleet.Env(), "ACCT_KEY=users-own").with("thing first\nawait first\ncustom vpc acct:index:Thing")

	for _, flags := range [][]string{nil, {"--skip-preview"}} {
		s.up(flags...).Exits(1).Says(`Provider "acct" could act in another account`, "ACCT_KEY")
		s.has()
	}
	s.Write("flotilla.hcl", toyOnWorkers+`provider "acct" { env = ["ACCT_*"] }`)
	s.up("--skip-preview").OK()
	if vpc, first := s.read("vpc-1"), s.read("first-1"); !strings.Contains(vpc, "users-own") || !strings.Contains(first, "workers") {
		t.Errorf("only acct should have got the user's key: %s, %s", vpc, first)
	}

	s.Write("flotilla.hcl", toyOnWorkers)
	s.Flotilla("destroy", "--yes", "--skip-preview").Exits(1).Says("another account")
	s.Flotilla("refresh", "--yes", "--skip-preview").Exits(1).Says("another account")
	s.with("").up("--skip-preview").Exits(1).Says("another account")
	s.has("first-1", "vpc-1")

	// A program that fails only in a preview is what -skip-preview is for.
	s.Write("flotilla.hcl", toyOnWorkers+`provider "acct" { pool = "default" }`)
	s.with("thing first\nexit real:0").up("--skip-preview").OK()
}

func TestProvidersOnAFleetReadTheUsersFiles(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{c.env(), "HOME=" + t.TempDir()}})
	home := t.TempDir()
	must(0, os.WriteFile(filepath.Join(home, "key.pub"), []byte("the user's"), 0o600))
	s := newClone(t, c, "-- site/index.html --\nhi\n-- dist/app.zip --\nzipped\n-- dist/other --\nmore\n", fleet.Env(), "HOME="+home)
	s.Dir = s.Path("infra")
	s.Write("Pulumi.yaml", scripted(t)+"main: app\n")
	s.Write("flotilla.hcl", toyOnWorkers)
	s.Write("app/bundle/kept", "")
	s.Write("app/bundle/ignored.log", "")
	s.Write(".flotillaignore", "*.log")
	s.Flotilla("stack", "init", "dev").OK()

	for refused, message := range map[string]string{
		"copy=~/key.pub":       "cannot mean the same on the fleet",
		"value=archive:bundle": "An asset is not the same on the fleet",
	} {
		s.Write("app/program.txt", "thing first\nawait first\nthing refused "+refused)
		s.up().Exits(1).Says(message, thingURN("refused"))
		s.up("--skip-preview").Exits(1).Says(message)
		s.has()
	}

	s.Write("app/program.txt", "thing asset copy=asset:../../dist/other\nthing plain copy=../../dist/app.zip\nthing site value=archive:../../site")
	s.up().OK()
	if asset, plain := s.read("asset-1"), s.read("plain-1"); !strings.Contains(asset, "more") || !strings.Contains(plain, "zipped") {
		t.Errorf("the provider read %s and %s", asset, plain)
	}
}

// The Automation API puts an inline program's project in a temporary folder, and names its own as main.
func TestAnAbsoluteMainWorksOnAFleet(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{c.env()}})
	caller := harness.NewProject(t, "-- program.txt --\nthing asset copy=asset:notes.txt\nthing plain copy=dist/app.zip\n-- notes.txt --\nnoted\n-- dist/app.zip --\nzipped\n")
	s := newProject(t, c, "-- Pulumi.yaml --\n"+scripted(t)+"main: "+caller.Dir+"\n", fleet.Env())
	s.up().OK()
	if asset, plain := s.read("asset-1"), s.read("plain-1"); !strings.Contains(asset, "noted") || !strings.Contains(plain, "zipped") {
		t.Errorf("the provider read %s and %s", asset, plain)
	}
}
