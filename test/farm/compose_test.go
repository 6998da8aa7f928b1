//go:build realtools && linux

package farm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// farm is deploy/compose.yaml, started as its users start it.
type farm struct {
	*clouds
	// env is what "make up" told the user to export.
	env []string
}

func compose(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, os.Getenv("COMPOSE"), append([]string{"--file", "deploy/compose.yaml"}, args...)...)
}

func (f *farm) up(t *testing.T) {
	t.Helper()
	// The images have just been built. The documented restore builds them again.
	_, line, found := strings.Cut(run(t, "make", "--no-print-directory", "--old-file=images", "up"), "\nexport ")
	if !found {
		t.Fatal("make up printed no line for the CLI")
	}
	f.env = strings.Fields(strings.ReplaceAll(line, "'", ""))
}

func (f *farm) project(t *testing.T, files string) *harness.Project {
	p := harness.NewProject(t, files, f.env...)
	p.Flotilla("init").OK()
	return p
}

func countWorkers(p *harness.Project) int {
	var workers []any
	p.Flotilla("workers", "-json").OK().JSON(&workers)
	return len(workers)
}

// Both tests mostly wait, and so run side by side. Only this one's commands read the variables that it sets.
func TestCompose(t *testing.T) {
	t.Parallel()
	startDocker(t)
	keys := credentials.Dir(t.TempDir())
	check(t, os.Setenv("FLOTILLA_SECRETS", string(keys)))
	check(t, keys.Generate(credentials.Options{}))
	// The workers' one writable volume holds the toy cloud.
	f := &farm{clouds: startClouds(t, keys.Path(credentials.Worker, ""), "/etc/flotilla", "/home/flotilla")}
	check(t, os.WriteFile(keys.Path(credentials.Worker, credentials.EnvFile), []byte(strings.Join(f.workerEnv, "\n")), 0o644))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose(t, "logs", "--tail", "40"))
		}
		compose(t, "down", "--volumes", "--timeout", "0")
	})
	f.up(t)

	example := harness.NewProject(t, "", f.env...)
	check(t, os.CopyFS(example.Dir, os.DirFS(filepath.Join(harness.Root(t), "examples", "quickstart"))))
	example.Flotilla("init").OK()
	example.Flotilla("apply", "-auto-approve", "-stack=quickstart").OK()

	scaled := f.project(t, things("wide", 40, 5))
	whole := func(t *testing.T) {
		settled(t, scaled, f.sim, "wide", 40)
		example.Flotilla("plan", "-detailed-exitcode", "-stack=quickstart").OK()
	}
	_ = t.Run("scaling", func(t *testing.T) { f.scale(t, scaled) }) &&
		t.Run("teams", func(t *testing.T) { f.approve(t, keys) }) &&
		t.Run("trace", f.trace) &&
		t.Run("down and up", func(t *testing.T) {
			run(t, "make", "down")
			f.up(t)
			whole(t)
		}) &&
		t.Run("restore", func(t *testing.T) {
			f.restore(t)
			whole(t)
		})
}

// scale goes from 2 workers to 5 during one run, and back while all five are
// in the middle of that run's and another's creates.
func (f *farm) scale(t *testing.T, wide *harness.Project) {
	scaleTo := func(n int) *harness.Process {
		return harness.Start(t, harness.Root(t), os.Environ(), os.Getenv("COMPOSE"), "--file", "deploy/compose.yaml",
			"up", "--detach", "--wait", "--no-deps", "--scale", fmt.Sprint("worker=", n), "worker")
	}
	hold := f.sim.Hold(simcloud.Match{Op: simcloud.Create})
	defer hold.Release()
	narrow := f.project(t, things("narrow", 30, 2))
	first := narrow.Start("apply", "-auto-approve")
	hold.Wait(t, 20)
	scaleTo(5).Wait().OK()
	if n := countWorkers(narrow); n != 5 {
		t.Fatalf("%d workers are alive", n)
	}

	second := wide.Start("apply", "-auto-approve", "-parallelism=30")
	hold.Wait(t, 50)
	workers := strings.Fields(compose(t, "ps", "--quiet", "worker"))
	for _, id := range workers {
		if !strings.Contains(run(t, "docker", "exec", id, "ps"), "terraform-provider-sim") {
			t.Errorf("the worker %.12s runs no provider", id)
		}
	}
	shrinking := scaleTo(2)
	harness.Eventually(t, "a worker to drain", func() bool { return strings.Contains(compose(t, "logs", "worker"), "drain") })
	hold.Release()
	shrinking.Wait().OK()
	first.Wait().OK()
	second.Wait().OK()
	settled(t, narrow, f.sim, "narrow", 30)
	settled(t, wide, f.sim, "wide", 40)
	if n := countWorkers(narrow); n != 2 {
		t.Errorf("%d workers are alive", n)
	}
}

// documented returns the shell commands under a heading of docs/operations.md.
func documented(t *testing.T, heading string) string {
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "operations.md"))
	check(t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	_, block, found := strings.Cut(section, "```sh\n")
	if !found {
		t.Fatalf("docs/operations.md has no commands under %q", heading)
	}
	script, _, _ := strings.Cut(block, "```")
	return strings.ReplaceAll(script, "docker compose", os.Getenv("COMPOSE"))
}

// restore applies 6 objects, takes a snapshot, applies 6 more, and goes back to the snapshot.
func (f *farm) restore(t *testing.T) {
	grown := f.project(t, strings.Replace(things("grown", 6, 1), "sim_thing", "sim_named", 1))
	grown.Flotilla("apply", "-auto-approve").OK()
	check(t, os.Setenv("SNAPSHOT", filepath.Join(t.TempDir(), "etcd.db")))
	run(t, "sh", "-ec", documented(t, "Backup"))
	grown.Edit("main.tf", "count = 6", "count = 12")
	grown.Flotilla("apply", "-auto-approve").OK()

	compose(t, "down", "--volumes")
	run(t, "sh", "-ec", documented(t, "Restore"))
	grown.Flotilla("apply", "-auto-approve").Exits(1).Says("restored from a snapshot", "flotilla state check")
	grown.Flotilla("state", "check", "-adopt").OK().Says("6 found")
	grown.Flotilla("apply", "-auto-approve").OK().Says("6 imported, 0 added")
	settled(t, grown, f.sim, "grown", 12)
}
