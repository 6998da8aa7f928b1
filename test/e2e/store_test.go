package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestNothingOfOursIsInTheFolder(t *testing.T) {
	t.Parallel()
	const listing = `
resource "terraform_data" "x" {}
output "files" { value = join(" ", [for f in fileset(path.module, "**") : f if !strcontains(f, "terraform.tfstate")]) }
`
	p := harness.NewProject(t, listing)
	for range 2 {
		p.Flotilla("apply", "-auto-approve").OK().Says(`files = "main.tf"`)
	}
	// A store that is in the folder leaves it before anything is evaluated.
	must(t, os.Rename(p.Store(), p.Path(".flotilla")))
	p.Flotilla("plan", "-detailed-exitcode").OK()
	p.Flotilla("state", "pull", "-version", "1").OK().Says("terraform_data")

	must(t, os.CopyFS(p.Path(".flotilla"), os.DirFS(p.Store())))
	must(t, os.Remove(p.Path(".flotilla/move")))
	p.Flotilla("plan").Exits(1).Says("two stores", p.Store())
}

func TestADamagedStoreIsNamed(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `resource "terraform_data" "x" {}`)
	p.Flotilla("apply", "-auto-approve").OK()
	store, whole := p.Store(), t.TempDir()
	must(t, os.CopyFS(whole, os.DirFS(store)))
	logs, _ := filepath.Glob(filepath.Join(store, "etcd/member/wal/*.wal"))
	database, key := filepath.Join(store, "etcd/member/snap/db"), filepath.Join(store, "key")
	overwrite := func(name string, at int64) error {
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		noise := make([]byte, 1<<16)
		for i := range noise {
			noise[i] = byte(i*131 + 7)
		}
		_, err = file.WriteAt(noise, at)
		return err
	}
	for name, damage := range map[string]func() error{
		"a log cut off":          func() error { return os.Truncate(logs[0], 1000) },
		"an empty log":           func() error { return os.Truncate(logs[0], 0) },
		"no log":                 func() error { return os.Remove(logs[0]) },
		"no folder of logs":      func() error { return os.RemoveAll(filepath.Dir(logs[0])) },
		"a log overwritten":      func() error { return overwrite(logs[0], 500) },
		"a database cut off":     func() error { return os.Truncate(database, 10000) },
		"a database's stump":     func() error { return os.Truncate(database, 100) },
		"a database overwritten": func() error { return overwrite(database, 8192) },
		"no key":                 func() error { return os.Remove(key) },
		"an empty key":           func() error { return os.Truncate(key, 0) },
	} {
		t.Log(name)
		must(t, damage())
		p.Flotilla("plan").Exits(1).Says("store is damaged", store, "remove it", "terraform.tfstate").Omits("goroutine")
		must(t, os.RemoveAll(store))
		must(t, os.CopyFS(store, os.DirFS(whole)))
	}
	must(t, os.RemoveAll(store))
	p.Flotilla("plan", "-detailed-exitcode").OK()
}

// withPendingCreate returns a project whose apply was killed during a create.
func withPendingCreate(t *testing.T, files string) (*harness.Project, *simcloud.Cloud) {
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, files, cloud.Env())
	p.Dir = p.Path("first")
	p.Flotilla("init").OK()
	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create})
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	apply.Kill()
	hold.Release()
	return p, cloud
}

func TestAStoreFollowsARenamedFolder(t *testing.T) {
	t.Parallel()
	p, _ := withPendingCreate(t, "-- first/main.tf --\nresource \"sim_thing\" \"a\" { name = \"a\" }\n")
	must(t, os.Rename(p.Dir, p.Path("../second")))
	p.Dir = p.Path("../second")
	p.Flotilla("state", "pending").OK().Says("sim_thing.a")
}

func TestFoldersThatShareAStateFileShareItsPendingCreates(t *testing.T) {
	t.Parallel()
	const config = `
terraform {
  backend "local" { path = "../prod.tfstate" }
}
resource "sim_thing" "a" { name = "a" }
`
	p, cloud := withPendingCreate(t, "-- first/main.tf --"+config+"-- second/main.tf --"+config)
	p.Dir = p.Path("../second")
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("pending")
	p.Flotilla("runs").OK().Says("apply")
	if twice := cloud.Ledger().MadeTwice(); len(twice) > 0 {
		t.Errorf("made twice: %v", twice)
	}
}

// A CI runner uses one path for job after job, and keeps its home.
func TestANewCheckoutDoesNotInheritTheLastOnesObjects(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, `resource "sim_thing" "a" { name = "a" }`, cloud.Env())
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve").OK()
	first := p.Read("terraform.tfstate")
	must(t, os.Remove(p.Path("terraform.tfstate")))
	p.Flotilla("plan", "-detailed-exitcode").OK().Says("written again")

	clean := func(name string) {
		for _, made := range []string{".terraform", "terraform.tfstate", "terraform.tfstate.backup"} {
			must(t, os.RemoveAll(p.Path(made)))
		}
		p.Write("main.tf", `resource "sim_thing" "`+name+`" { name = "`+name+`" }`)
		p.Flotilla("init").OK()
	}
	clean("b")
	p.Flotilla("apply", "-auto-approve").OK().Says("1 added, 0 changed, 0 destroyed", "state history")
	clean("a")
	p.Write("terraform.tfstate", first)
	p.Flotilla("plan", "-detailed-exitcode").OK()
	if objects := cloud.Objects(); len(objects) != 2 {
		t.Errorf("the cloud has %v, want both jobs' objects", objects)
	}
}

func TestPendingCreatesTravelWithTheStateFile(t *testing.T) {
	t.Parallel()
	const config = "resource \"sim_thing\" \"a\" { name = \"a\" }\n"
	p, cloud := withPendingCreate(t, "-- first/main.tf --\n"+config)
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("pending")

	colleague := harness.NewProject(t, config, cloud.Env())
	colleague.Write("terraform.tfstate", p.Read("terraform.tfstate"))
	colleague.Flotilla("init").OK()
	colleague.Flotilla("state", "pending").OK().Says("sim_thing.a")
	colleague.Flotilla("apply", "-auto-approve").Exits(1).Says("pending")
	if twice := cloud.Ledger().MadeTwice(); len(twice) > 0 {
		t.Fatalf("made twice: %v", twice)
	}
	colleague.Flotilla("state", "resolve", "sim_thing.a", "-retry").OK()
	if strings.Contains(colleague.Read("terraform.tfstate"), "pending") {
		t.Error("the file still has the create")
	}

	colleague.Flotilla("import", "sim_thing.a", "a-1").OK()
	p.Write("terraform.tfstate", colleague.Read("terraform.tfstate"))
	p.Flotilla("plan", "-detailed-exitcode").OK().Omits("pending")
}
