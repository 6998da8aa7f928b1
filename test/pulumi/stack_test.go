// Package pulumi tests Pulumi programs end to end, on real SDKs and plugin
// processes. The cloud is that of ./toy; most programs are scripts for testdata/gosdk.
package pulumi

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// goSDK returns the scripted program, which is also the component provider.
func goSDK(t testing.TB) string { return harness.Binary(t, harness.ScriptedPulumi) }

// cloud is the folder of a toy cloud.
type cloud struct {
	t   testing.TB
	dir string
}

func newCloud(t testing.TB) cloud {
	harness.Binary(t, harness.ToyProvider)
	return cloud{t, t.TempDir()}
}

func (c cloud) env() string { return "TOY_CLOUD=" + c.dir }

// objects returns the sorted ids of what exists.
func (c cloud) objects() []string {
	entries, _ := os.ReadDir(filepath.Join(c.dir, "objects"))
	var ids []string
	for _, e := range entries {
		ids = append(ids, e.Name())
	}
	return ids
}

func (c cloud) has(ids ...string) {
	c.t.Helper()
	if got := c.objects(); !slices.Equal(got, slices.Sorted(slices.Values(ids))) {
		c.t.Fatalf("the cloud has %v, want %v", got, ids)
	}
}

func (c cloud) await(id string) {
	c.t.Helper()
	harness.Eventually(c.t, id+" exists", func() bool { return slices.Contains(c.objects(), id) })
}

// awaitCalls waits until so many calls of a method have ended.
func (c cloud) awaitCalls(method string, want int) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprint(want, " calls of ", method, " have ended"), func() bool {
		return len(slices.DeleteFunc(c.ledger(), func(e entry) bool { return e.Call != method || !e.Ended })) >= want
	})
}

// callsAbout counts the calls of any method that have begun for a resource.
func (c cloud) callsAbout(name string) int {
	return len(slices.DeleteFunc(c.ledger(), func(e entry) bool { return e.Request["name"] != name || e.Ended }))
}

func (c cloud) write(name, content string) {
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c cloud) read(id string) string {
	return string(must(os.ReadFile(filepath.Join(c.dir, "objects", id))))
}

// entry is a line of the ledger.
type entry struct {
	Call      string
	Request   map[string]any
	Region    string
	Ended     bool
	PID, PPID int
}

func (c cloud) ledger() []entry {
	data, _ := os.ReadFile(filepath.Join(c.dir, "ledger"))
	var entries []entry
	for line := range strings.Lines(string(data)) {
		var e entry
		if json.Unmarshal([]byte(line), &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// effects lists the beginnings and ends of the calls that change something, as "Create a" and "Create a ended".
func (c cloud) effects() []string {
	var lines []string
	for _, e := range c.ledger() {
		if slices.Contains([]string{"Create", "Update", "Delete"}, e.Call) && e.Request["preview"] == nil {
			lines = append(lines, fmt.Sprint(e.Call, " ", e.Request["name"], map[bool]string{true: " ended"}[e.Ended]))
		}
	}
	return lines
}

func (c cloud) inOrder(events ...string) {
	c.t.Helper()
	effects, last := c.effects(), -1
	for _, event := range events {
		i := slices.Index(effects, event)
		if i <= last {
			c.t.Fatalf("want the order %q, got %q", events, effects)
		}
		last = i
	}
}

// stack is a project named demo, with the stack dev.
type stack struct {
	*harness.Project
	cloud
}

func (s stack) with(program string) stack {
	s.Write("program.txt", program)
	return s
}

func (s stack) up(flags ...string) harness.Result {
	s.t.Helper()
	return s.Flotilla(append([]string{"up", "--yes"}, flags...)...)
}

func (s stack) unchanged() {
	s.t.Helper()
	s.Flotilla("preview", "--expect-no-changes").OK()
}

func (s stack) output(name string) string {
	s.t.Helper()
	return s.Flotilla("output", "-raw", name).OK().Stdout
}

// toyOnWorkers is a policy that lets the toy provider use the workers' TOY_CLOUD.
const toyOnWorkers = "provider \"toy\" { pool = \"default\" }\n"

// newProject returns a project whose stack dev has been made.
func newProject(t testing.TB, c cloud, files string, env ...string) stack {
	s := newClone(t, c, files, env...)
	s.Flotilla("stack", "init", "dev").OK()
	return s
}

// newClone returns a project's files, with no stack made.
func newClone(t testing.TB, c cloud, files string, env ...string) stack {
	env = append([]string{c.env(), "PULUMI_STACK=dev", "PULUMI_HOME=" + t.TempDir(), "PULUMI_CONFIG_PASSPHRASE=correct horse"}, env...)
	s := stack{harness.NewProject(t, files, env...), c}
	if !s.Exists("flotilla.hcl") {
		s.Write("flotilla.hcl", toyOnWorkers)
	}
	return s
}

// scripted is the Pulumi.yaml of a project that runs program.txt.
func scripted(t testing.TB) string {
	return fmt.Sprintf("name: demo\nruntime: {name: go, options: {binary: %q}}\n", goSDK(t))
}

// newStack makes a scripted project whose components are those in Go.
func newStack(t testing.TB, c cloud, env ...string) stack {
	plugins := fmt.Sprintf("plugins: {providers: [{name: comp, path: %q}]}\n", filepath.Dir(goSDK(t)))
	return newProject(t, c, "-- Pulumi.yaml --\n"+scripted(t)+plugins, env...)
}

func start(t *testing.T, program string) stack {
	t.Parallel()
	return newStack(t, newCloud(t)).with(program)
}

func thingURN(name string) string { return "urn:pulumi:dev::demo::toy:index:Thing::" + name }
