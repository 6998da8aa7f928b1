//go:build realtools

package pulumi

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func withPeer(s stack) stack {
	s.WithPulumi()
	s.Env = append(s.Env, "PULUMI_DEBUG_COMMANDS=true") // for --event-log
	return s
}

// TestSameProviderCalls runs each scenario under both engines. After every step
// they must agree on success, on each resource's calls with all their arguments,
// on its events, on the summary and on the cloud; and at the end, on the state.
func TestSameProviderCalls(t *testing.T) {
	scenarios := strings.Split(string(must(os.ReadFile("testdata/lifecycle.txt"))), "\n== ")[1:]
	if len(scenarios) < 30 {
		t.Fatalf("there are only %d scenarios", len(scenarios))
	}
	for i, text := range scenarios {
		scenario := txtar.Parse([]byte(text))
		t.Run(strings.TrimSpace(string(scenario.Comment)), func(t *testing.T) {
			if i%share() != 0 {
				onlyInTheWhole(t)
			}
			t.Parallel()
			ours, theirs := newStack(t, newCloud(t)), withPeer(newStack(t, newCloud(t)))
			for _, step := range scenario.Files {
				compareStep(t, ours, theirs, step)
			}
			want, got := exported(theirs.Pulumi("stack", "export", "--show-secrets")), exported(ours.Flotilla("state", "pull", "-show-secrets"))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the states differ (-pulumi +flotilla):\n%s", diff)
			}
		})
	}
}

func compareStep(t *testing.T, ours, theirs stack, step txtar.File) {
	name, fails := strings.CutPrefix(step.Name, "! ")
	args := strings.Fields(name)
	if !slices.Contains([]string{"preview", "up", "refresh", "destroy", "import"}, args[0]) {
		prepare(t, ours, args, step.Data)
		prepare(t, theirs, args, step.Data)
		return
	}
	args = append(args, "--event-log", "events")
	if args[0] != "preview" {
		args = append(args, "--yes")
	}
	for _, s := range []stack{ours, theirs} {
		s.write("ledger", "")
		s.Write("events", "")
		if args[0] == "up" || len(step.Data) > 0 {
			s.with(string(step.Data))
		}
	}
	want, got := theirs.Pulumi(args...), ours.Flotilla(args...)
	if (want.Code != 0) != fails || (got.Code != 0) != fails {
		t.Fatalf("%s:\n%s\n%s", step.Name, want, got)
	}
	if diff := cmp.Diff(theirs.calls(), ours.calls()); diff != "" {
		t.Fatalf("%s: the calls differ (-pulumi +flotilla):\n%s\n%s", step.Name, diff, got)
	}
	ours.has(theirs.objects()...)
	// How far a run gets after a failure depends on timing, unless it is told to go on.
	if fails && !slices.Contains(args, "--continue-on-error") {
		return
	}
	if diff := cmp.Diff(outline(theirs.events("events")), outline(ours.events("events"))); diff != "" {
		t.Errorf("%s: the events differ (-pulumi +flotilla):\n%s", step.Name, diff)
	}
}

// prepare does a step that is not a run: "file PATH", "zip PATH", "cloud ID" or "config [--path] KEY VALUE".
func prepare(t *testing.T, s stack, args []string, content []byte) {
	switch args[0] {
	case "file":
		s.Write(args[1], string(content))
	case "zip":
		var buf bytes.Buffer
		w := zip.NewWriter(&buf)
		must(must(w.Create("member")).Write(content))
		must(0, w.Close())
		s.Write(args[1], buf.String())
	case "config":
		s.Flotilla(append([]string{"config", "set"}, args[1:]...)...).OK()
	case "cloud":
		must(0, os.MkdirAll(filepath.Join(s.dir, "objects"), 0o700))
		must(0, os.MkdirAll(filepath.Join(s.dir, "ids", args[1]), 0o700))
		if s.write("objects/"+args[1], string(content)); len(content) == 0 {
			must(0, os.Remove(filepath.Join(s.dir, "objects", args[1])))
		}
	default:
		t.Fatalf("unknown step %q", args)
	}
}

// calls returns for each resource its calls in order. Those of the preview and the update are both there.
func (c cloud) calls() map[string][]entry {
	calls := map[string][]entry{}
	for _, e := range c.ledger() {
		if !e.Ended && slices.Contains([]string{"Check", "Diff", "Create", "Read", "Update", "Delete", "Invoke", "Hook"}, e.Call) {
			for _, differs := range []string{"randomSeed", "resourceStatusAddress", "resourceStatusToken"} {
				delete(e.Request, differs)
			}
			e.PID, e.PPID = 0, 0
			// A plan and the preview of its step are one call here, and so a preview's hooks come after both.
			subject := fmt.Sprint(e.Request["urn"], e.Request["tok"], e.Request["hookInPreview"])
			calls[subject] = append(calls[subject], e)
		}
	}
	return calls
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// exported returns a state's resources without what is random, empty or only for display.
func exported(r harness.Result) map[string]map[string]any {
	var file struct {
		Deployment struct{ Resources []map[string]any }
	}
	r.Stdout = uuid.ReplaceAllString(r.OK().Stdout, "uuid")
	r.JSON(&file)
	resources := map[string]map[string]any{}
	for _, resource := range file.Deployment.Resources {
		sources, _ := resource["propertyDependencies"].(map[string]any)
		maps.DeleteFunc(sources, func(_ string, urns any) bool { return len(sortedList(urns)) == 0 })
		sortedList(resource["dependencies"])
		maps.DeleteFunc(resource, func(k string, v any) bool {
			m, isMap := v.(map[string]any)
			return isMap && len(m) == 0 || slices.Contains([]string{"created", "modified", "sourcePosition", "stackTrace", "aliases"}, k)
		})
		resources[fmt.Sprint(resource["urn"], " ", resource["id"])] = resource
	}
	return resources
}

func sortedList(v any) []any {
	list, _ := v.([]any)
	slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return list
}

// bridged returns a YAML project on the real random provider, through the Terraform bridge.
func bridged(t *testing.T) stack {
	harness.OnlyLong(t)
	t.Parallel()
	s := withPeer(newProject(t, newCloud(t), `-- Pulumi.yaml --
name: demo
runtime: yaml
config:
  prefix: {type: string, secret: true}
resources:
  pet:
    type: random:Pet
    properties: {length: 3, prefix: "${prefix}"}
  password:
    type: random:Password
    properties: {length: 20, keepers: {pet: "${pet.separator}"}}
outputs:
  password: ${password.result}
`))
	random := must(filepath.Glob(harness.Tool(t, "mirror") + "/registry.opentofu.org/hashicorp/random/*/*/terraform-provider-random*"))
	// This is the file of `pulumi package add`, a command that would look for the bridge on the network.
	s.Write("sdks/random/random.yaml", fmt.Sprintf(`packageDeclarationVersion: 1
name: terraform-provider
version: 1.0.0
parameterization: {name: random, version: 0.0.0, value: %s}
`, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"local": {"path": %q}}`, s.Path("bin/terraform-provider-random")))))
	s.Write("bin/terraform-provider-random", fmt.Sprintf("#!/bin/sh\nexec %q \"$@\"\n", random[0]))
	return s
}

func TestAStackMovesFromPulumi(t *testing.T) {
	s := bridged(t)
	s.Pulumi("config", "set", "--secret", "prefix", "concealed").OK()
	s.Pulumi("up", "--yes", "--skip-preview").OK()
	s.unchanged()

	s.Pulumi("stack", "export", "--file", "state.json").OK()
	s.Flotilla("state", "push", "state.json").OK()
	s.up("--expect-no-changes").OK().Says("3 unchanged").Omits("concealed")
	if got, want := s.output("password")+"\n", s.Pulumi("stack", "output", "--show-secrets", "password").OK().Stdout; got != want {
		t.Errorf("the password is %q, and was %q", got, want)
	}
}

func TestAStackMovesToPulumi(t *testing.T) {
	s := bridged(t)
	s.Flotilla("config", "set", "--secret", "prefix", "concealed").OK()
	s.up().OK().Says("3 created")
	s.Flotilla("state", "pull", "-file", "state.json").OK()
	password := s.output("password")
	if strings.Contains(s.Read("state.json"), password[:8]) {
		t.Error("the file has the password in clear")
	}
	s.Pulumi("stack", "import", "--file", "state.json").OK()
	s.Pulumi("preview", "--expect-no-changes").OK().Says("3 unchanged")
	s.Pulumi("stack", "output", "--show-secrets", "password").OK().Says(password)
}

// outline lists each resource's events in order, and under "" the summary. The parts
// of a step count only for things, since no other resource has an object to call about.
func outline(events []event) map[string][]string {
	lines := map[string][]string{}
	for _, e := range events {
		if m := e.Metadata; m.Logical || strings.Contains(m.URN, "toy:index:Thing") {
			lines[m.URN] = append(lines[m.URN], fmt.Sprintf("%s %s diffs=%v logical=%v", e.Kind, m.Op, m.Diffs, m.Logical))
		} else if e.Kind == "summaryEvent" {
			lines[""] = append(lines[""], fmt.Sprint(e.Result, " ", e.ResourceChanges))
		}
	}
	return lines
}
