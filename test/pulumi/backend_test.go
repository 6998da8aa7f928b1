package pulumi

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// shared is a backend, as the variables that lead a machine to it.
type shared []string

func folderBackend(t *testing.T) (b shared, dir string) {
	dir = t.TempDir()
	return shared{"PULUMI_BACKEND_URL=file://" + dir}, dir
}

// machine gives a fresh clone on a machine that has nothing but the way to the backend.
func (b shared) machine(t *testing.T, c cloud, program string, env ...string) stack {
	s := clone(t, c, program, append(slices.Clone(b), env...)...)
	// Pulumi passes over the selected stack even if this variable is empty.
	s.Env = slices.DeleteFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, "PULUMI_STACK=") })
	return s
}

// deployed gives a machine that has made the stack dev, and updated it.
func (b shared) deployed(t *testing.T, program string, env ...string) stack {
	s := b.machine(t, newCloud(t), program, env...)
	s.Flotilla("stack", "init", "dev").OK()
	s.up().OK()
	return s
}

// colleague gives another machine with the same files, which has selected the stack dev.
func (s stack) colleague(t *testing.T, b shared, env ...string) stack {
	other := b.machine(t, s.cloud, s.Read("program.txt"), env...)
	other.Write("Pulumi.dev.yaml", s.Read("Pulumi.dev.yaml"))
	other.Flotilla("stack", "select", "dev").OK()
	return other
}

// underPulumisName runs Flotilla as "pulumi".
func (s stack) underPulumisName(args ...string) harness.Result {
	s.t.Helper()
	link := filepath.Join(s.t.TempDir(), "pulumi")
	must(0, os.Symlink(harness.Binary(s.t, harness.Flotilla), link))
	return s.Exec(link, append(args, "--non-interactive")...)
}

// filesIn gives the contents of all files below a folder, by their names from there.
func filesIn(dir string) map[string]string {
	files := map[string]string{}
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(filepath.Join(dir, name)) // a run may have removed it
			files[name] = string(data)
		}
		return err
	}))
	return files
}

const withSecret = "thing db value=secret:hunter2\nthing app value=@db.id\nexport password @db.value\nexport plain @app.id"

func TestASecondMachineCarriesOnFromTheBackend(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": servers.S3, "gs": servers.GCS, "azblob": servers.Azure} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			b := shared(server.ForPulumi())
			first := b.deployed(t, withSecret)
			second := first.colleague(t, b).with(withSecret + "\nthing more")
			second.up("-m", "one more").OK().Says("1 created")
			second.has("app-1", "db-1", "more-1")
			first.Flotilla("stack", "history").OK().Says("one more")
			if got := first.output("password"); got != "hunter2" {
				t.Errorf("the secret output is %q", got)
			}
			for key, data := range server.Objects() {
				if strings.Contains(string(data), "hunter2") || strings.Contains(key, "/locks/") || strings.Contains(key, ".flotilla/") {
					t.Errorf("%s has the secret, or should be gone", key)
				}
			}
		})
	}
}

func TestARunHoldsTheLockAndKeepsNoSecretInClear(t *testing.T) {
	t.Parallel()
	b, dir := folderBackend(t)
	s := b.machine(t, newCloud(t), "thing db value=secret:hunter2\nthing slow gate=open value=@db.id\nthing last value=@slow.id")
	s.Flotilla("stack", "init", "dev").OK()
	s.Env = append(s.Env, "FLOTILLA_TEST_LOCK_SILENCE=3s")
	up := s.Start("up", "--yes", "--skip-preview")
	s.await("slow-1")

	s.underPulumisName("up", "--yes").Exits(1).Says("the stack is currently locked by")
	s.Flotilla("state", "list").OK().Says(thingURN("db"))
	s.Flotilla("state", "pending").OK().Says(thingURN("slow"))
	for name, content := range filesIn(dir) {
		if strings.Contains(content, "hunter2") || strings.Contains(name, ".flotilla/") && strings.Contains(content, "db-1") {
			t.Errorf("%s has a record in clear", name)
		}
	}

	s.underPulumisName("cancel", "--yes").OK()
	// The run looks at its lock once for each entry that it adds to the journal while it waits.
	entries := func() int { return len(must(os.ReadDir(filepath.Join(dir, ".pulumi/stacks/demo/dev.flotilla")))) }
	before := entries()
	harness.Eventually(t, "the run to notice", func() bool { return entries() > before+1 })
	s.write("open", "")
	up.Wait().Exits(1).Says("lock has been broken")
	s.has("db-1", "slow-1")
	s.up().OK().Says("1 created")
}

func TestTenStacksOfAProjectRunAtOnce(t *testing.T) {
	t.Parallel()
	count := 3
	if harness.Long() {
		count = 10
	}
	b, _ := folderBackend(t)
	s := b.machine(t, newCloud(t), fmt.Sprint("thing one meet=", count))
	// The folder's own store, which takes one command at a time, must not hold them up.
	alone := *s.Project
	alone.Env = append(slices.Clone(s.Env), "PULUMI_BACKEND_URL=")
	alone.Flotilla("stack", "init", "stored").OK()
	var runs []*harness.Process
	for i := range count {
		s.Flotilla("stack", "init", fmt.Sprint("s", i)).OK()
	}
	for i := range count {
		runs = append(runs, s.Start("up", "--yes", "--skip-preview", "-s", fmt.Sprint("s", i)))
	}
	for _, run := range runs {
		run.Wait().OK()
	}
	if made := s.objects(); len(made) != count {
		t.Errorf("the cloud has %v", made)
	}
}

func TestAStackInABackendRunsOnAFleetAndIsReferredTo(t *testing.T) {
	t.Parallel()
	b, _ := folderBackend(t)
	base := b.deployed(t, withSecret)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{base.env()}})
	const refers = "stackref base organization/demo/dev\nthing user value=@base.plain\nexport plain @base.plain\nexport password @base.password"
	s := b.machine(t, base.cloud, refers, fleet.Env())
	s.Flotilla("stack", "init", "app").OK()
	s.up().OK().Omits("hunter2")
	if got := s.output("plain") + " " + s.output("password"); got != "app-1 hunter2" {
		t.Errorf("the outputs came as %q", got)
	}
	s.Flotilla("refresh", "--yes", "-detach").OK().Says("stays with it")
	s.Env = append(s.Env, "FLOTILLA_NATS_URL=")
	s.unchanged()
	s.with("stackref other organization/demo/none").Flotilla("preview").Exits(1).Says("unknown stack")

	stranger := b.machine(t, base.cloud, "stackref base organization/demo/dev\nexport plain @base.plain", "PULUMI_CONFIG_PASSPHRASE=another")
	stranger.Flotilla("stack", "init", "stranger").OK()
	stranger.up().OK().Says(`plain: "app-1"`, "secret outputs of organization/demo/dev are left out")
}

func TestAStoredStackStaysUntilItIsMoved(t *testing.T) {
	t.Parallel()
	b, dir := folderBackend(t)
	s := shared{}.deployed(t, withSecret)
	s.Flotilla("stack", "tag", "set", "team", "blue").OK()
	s.Flotilla("-chdir="+s.Home, "login", "file://"+dir).OK() // It needs no project.
	s.with(withSecret + "\nthing more").up().OK().Says("1 created")
	if files := filesIn(dir); len(files) != 1 {
		t.Fatalf("the backend should have only its meta.yaml: %v", files)
	}
	s.Flotilla("stack", "move").OK().Says("only state")

	other := b.machine(t, s.cloud, s.Read("program.txt"))
	other.Env = append(other.Env, "PULUMI_STACK=dev")
	other.unchanged()
	other.Flotilla("stack", "tag", "get", "team").OK().Says("blue")
	s.Flotilla("logout").OK()
	s.Flotilla("preview").Exits(1).Says("no stack named 'dev'")
}

func TestTwoCopiesAreRefusedUntilOneIsChosen(t *testing.T) {
	t.Parallel()
	for choice, want := range map[string]string{"backend": "theirs", "flotilla": "ours"} {
		t.Run(choice, func(t *testing.T) {
			t.Parallel()
			b, _ := folderBackend(t)
			theirs := b.deployed(t, "thing theirs")
			s := shared{}.deployed(t, "thing ours")
			s.Env = append(s.Env, b...)
			for _, command := range [][]string{{"up", "--yes"}, {"destroy", "--yes"}, {"stack", "output"}, {"stack", "rm", "-force", "dev"}} {
				s.Flotilla(command...).Exits(1).Says("two states", "state choose")
			}
			s.Flotilla("stack", "move").Exits(1).Says("has this stack already")
			s.Flotilla("state", "choose", choice).OK().Says("-flotilla.json", "-backend.json")
			theirs.Flotilla("state", "list").OK().Says(thingURN(want))
			s.with("thing " + want).unchanged()
		})
	}
}

func TestAnEmptyCopyCountsOnlyIfItWasDestroyed(t *testing.T) {
	t.Parallel()
	b, _ := folderBackend(t)
	s := shared{}.deployed(t, "thing ours")
	s.Env = append(s.Env, b...)
	theirs := b.machine(t, s.cloud, "thing theirs")
	theirs.Flotilla("stack", "init", "dev").OK()
	s.unchanged()
	theirs.up().OK()
	theirs.Flotilla("destroy", "--yes").OK()
	s.up().Exits(1).Says("two states")
}

func TestStackCommandsAnswerAsPulumis(t *testing.T) {
	t.Parallel()
	b, dir := folderBackend(t)
	s := b.deployed(t, withSecret, "PULUMI_DIY_BACKEND_GZIP=true")
	pulumi := s.underPulumisName
	pulumi("stack", "init", "dev").Exits(1).Says("stack 'organization/demo/dev' already exists")
	pulumi("stack", "select", "none").Exits(6).Says("no stack named 'none' found")
	pulumi("stack", "init", "acme/dev").Exits(1).Says("organization name must be 'organization'")
	pulumi("stack", "tag", "set", "team", "blue").OK()
	pulumi("stack", "rename", "prod").OK()
	pulumi("stack", "ls", "--json", "--tag", "team=blue").OK().Says(`"name": "prod"`, `"current": true`, `"resourceCount": 4`).Omits("dev")
	pulumi("stack", "history", "--json").OK().Says(`"kind": "update"`, `"result": "succeeded"`, `"create": 3`)
	pulumi("preview", "--expect-no-changes").OK()
	pulumi("stack", "output", "--shell", "--show-secrets").OK().Says("password='hunter2'")

	// What shows no secret needs no passphrase.
	s.Env = append(s.Env, "PULUMI_CONFIG_PASSPHRASE=wrong")
	pulumi("stack", "output", "--json").OK().Says(`"password": "[secret]"`)
	pulumi("stack", "export", "--file", "state.json").OK()
	pulumi("up", "--yes").Exits(1).Says("passphrase")

	// A checkpoint that was cut short is no empty stack, and an import mends it.
	s.Env = append(s.Env, "PULUMI_CONFIG_PASSPHRASE=correct horse", "PULUMI_DIY_BACKEND_GZIP=", "PULUMI_DIY_BACKEND_ZSTD=1")
	stacks := filepath.Join(dir, ".pulumi", "stacks", "demo")
	must(0, os.Truncate(filepath.Join(stacks, "prod.json.gz"), 0))
	pulumi("up", "--yes").Exits(1).Says("cannot be read")
	pulumi("stack", "import", "--file", "state.json").OK()
	if files := filesIn(stacks); files["prod.json.zst"] == "" || slices.Contains(slices.Collect(maps.Keys(files)), "prod.json.gz") {
		t.Errorf("the checkpoint was not packed anew: %v", slices.Sorted(maps.Keys(files)))
	}

	pulumi("stack", "rm", "--yes").Exits(1).Says("still has resources")
	pulumi("destroy", "--yes").OK()
	pulumi("stack", "rm", "--yes", "--remove-backups").OK()
	pulumi("stack", "ls", "--json").OK().Says("[]")
	s.has()
	if s.Exists("Pulumi.prod.yaml") || s.Exists("Pulumi.dev.yaml") {
		t.Error("the stack's configuration is still there")
	}
}

func TestAPendingOperationOfPulumisIsNotRepeated(t *testing.T) {
	t.Parallel()
	b, dir := folderBackend(t)
	s := b.machine(t, newCloud(t), "thing lost\nthing other")
	s.Flotilla("stack", "init", "dev").OK()
	const name = ".pulumi/stacks/demo/dev.json"
	operation := fmt.Sprintf(`{"type": "creating", "resource": {"urn": %q, "custom": true, "type": "toy:index:Thing"}}`, thingURN("lost"))
	checkpoint := `{"version": 3, "checkpoint": {"latest": {"pending_operations": [` + operation + `]}}}`
	must(0, os.WriteFile(filepath.Join(dir, name), []byte(checkpoint), 0o600))
	s.up().Exits(1).Says("pending", thingURN("lost"))
	s.has("other-1")
	if kept := filesIn(dir)[name]; !strings.Contains(kept, `"creating"`) {
		t.Errorf("the checkpoint has lost the operation: %s", kept)
	}
	s.Flotilla("state", "resolve", thingURN("lost"), "-retry").OK()
	s.up().OK()
	s.has("lost-1", "other-1")
}

func TestTheOldLayoutIsKept(t *testing.T) {
	t.Parallel()
	b, dir := folderBackend(t)
	stacks := filepath.Join(dir, ".pulumi", "stacks")
	must(0, os.MkdirAll(stacks, 0o700))
	must(0, os.WriteFile(filepath.Join(stacks, "dev.json"), []byte(`{"version": 3, "checkpoint": {"stack": "dev"}}`), 0o600))
	s := b.machine(t, newCloud(t), "thing vpc")
	s.up("-s", "dev").OK()
	files := filesIn(dir)
	if !strings.Contains(files[".pulumi/stacks/dev.json"], "vpc-1") || files[".pulumi/meta.yaml"] != "" {
		t.Errorf("the backend has %v", slices.Sorted(maps.Keys(files)))
	}
	s.Edit("Pulumi.yaml", "name: demo", "name: other")
	s.up("-s", "dev").Exits(1).Says("another project's")
	s.has("vpc-1")
}
