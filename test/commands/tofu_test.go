//go:build realtools

package commands

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// twins is one project under each tool, each with a cloud of its own.
type twins struct {
	*testing.T
	ours, theirs *harness.Project
	clouds       [2]*simcloud.Cloud
}

func newTwins(t *testing.T) *twins {
	t.Parallel()
	files, err := os.ReadFile("testdata/tofu/project.txt")
	if err != nil {
		t.Fatal(err)
	}
	w := &twins{T: t, clouds: [2]*simcloud.Cloud{simcloud.Start(t), simcloud.Start(t)}}
	w.ours, w.theirs = harness.NewProject(t, string(files), w.clouds[0].Env()), harness.NewProject(t, string(files), w.clouds[1].Env())
	w.agree("init", nil)
	return w
}

// agree runs a command under both tools, and compares the exit codes and what
// read makes of the standard outputs.
func (w *twins) agree(line string, read func(harness.Result) any) {
	w.Helper()
	args := strings.Fields(line)
	ours, theirs := w.ours.Flotilla(args...), w.theirs.Tofu(args...)
	if ours.Code != theirs.Code {
		w.Fatalf("the exit codes differ:\n%s\n%s", ours, theirs)
	}
	if read != nil {
		if diff := cmp.Diff(read(theirs), read(ours)); diff != "" {
			w.Errorf("%s: -tofu +flotilla:\n%s", line, diff)
		}
	}
}

func text(r harness.Result) any { return r.Stdout }

func lines(r harness.Result) any { return slices.Sorted(slices.Values(r.Lines())) }

// sorted orders a list whose order OpenTofu leaves to chance.
func sorted(list []any) []string {
	texts := make([]string, len(list))
	for i, element := range list {
		encoded, _ := json.Marshal(element)
		texts[i] = string(encoded)
	}
	return slices.Sorted(slices.Values(texts))
}

func document(r harness.Result) any {
	var fields map[string]any
	r.JSON(&fields)
	delete(fields, "timestamp")
	// We match a later release than the one at hand.
	delete(fields, "terraform_version")
	if prior, ok := fields["prior_state"].(map[string]any); ok {
		delete(prior, "terraform_version")
	}
	// OpenTofu lists more here than the changes depend on.
	delete(fields, "relevant_attributes")
	// It leaves the schema's sensitive attributes out of a replacement's planned values.
	if planned, ok := fields["planned_values"].(map[string]any); ok {
		resources, _ := planned["root_module"].(map[string]any)["resources"].([]any)
		for _, resource := range resources {
			marks := resource.(map[string]any)["sensitive_values"].(map[string]any)
			delete(marks, "secret")
			delete(marks, "token")
		}
	}
	if changes, ok := fields["resource_changes"].([]any); ok {
		byAddress := map[any]any{}
		for _, change := range changes {
			byAddress[change.(map[string]any)["address"]] = change
		}
		fields["resource_changes"] = byAddress
	}
	return fields
}

// stream keeps the messages that tools act on, without their wording and times.
func stream(r harness.Result) any {
	var messages []any
	for _, line := range r.Lines() {
		var m map[string]any
		if json.Unmarshal([]byte(line), &m) != nil {
			return line
		}
		delete(m, "@timestamp")
		if hook, ok := m["hook"].(map[string]any); ok {
			delete(m, "@message")
			delete(hook, "elapsed_seconds")
			delete(hook, "id_key")
		}
		if !slices.Contains([]any{"version", "log", "diagnostic", "apply_progress"}, m["type"]) {
			messages = append(messages, m)
		}
	}
	return sorted(messages)
}

func TestJSONIsOpenTofus(t *testing.T) {
	w := newTwins(t)
	w.agree("validate -json", document)
	w.agree("show -json", document)
	for _, step := range []struct{ variables, flags string }{{"step = 1", ""}, {"step = 2", ""}, {"step = 2", "-refresh-only"}} {
		w.ours.Write("terraform.tfvars", step.variables)
		w.theirs.Write("terraform.tfvars", step.variables)
		w.agree("plan -json -detailed-exitcode -out=saved "+step.flags, stream)
		w.agree("show -json saved", document)
		w.agree("apply -json saved", stream)
		w.agree("show -json", document)
		w.agree("output -json", text)
		for _, cloud := range w.clouds {
			cloud.Drift("a-1", "value", "drift after "+step.variables)
		}
	}
	w.agree("plan -destroy -out=saved", nil)
	w.agree("apply -json saved", stream)
	w.agree("show -json", document)
}

func TestStateCommandsAreOpenTofus(t *testing.T) {
	w := newTwins(t)
	w.agree("state list", text)
	w.agree("state pull", text)
	w.agree("apply -auto-approve", nil)
	w.agree("providers", func(r harness.Result) any {
		return lines(harness.Result{Stdout: strings.NewReplacer("└", "├").Replace(r.Stdout)})
	})
	for _, line := range []string{
		"output -no-color", "output -no-color mixed", "output -raw text", "output -raw mixed", "output -json mixed", "output -no-color nothing",
		"state list", "state list module.m", "state list sim_thing.n[1] data.sim_echo.late", "state list module.m.sim_thing.z", "state list -id=a-1",
		"state show -no-color sim_thing.a", "state show sim_thing.n",
		"state mv -dry-run sim_thing.n sim_thing.o", "state mv sim_thing.n sim_thing.a", "state mv sim_thing.n[1] sim_thing.o",
		`state mv module.m["k.1"].module.inner module.q`, "state list", "state rm -dry-run module.q", "state rm module.m", "state rm sim_thing.none",
		"taint -no-color sim_thing.o", "untaint -no-color sim_thing.o", "untaint sim_thing.o", "taint data.sim_echo.late",
		"state list", "workspace list -no-color", "workspace show", "workspace select none",
	} {
		w.agree(line, text)
	}
}

func TestTheToolsRespectEachOthersLock(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, chain, cloud.Env())
	p.Flotilla("init").OK()

	hold := cloud.Hold(simcloud.Match{Name: "b"})
	ours := p.Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	p.Tofu("plan", "-no-color").Exits(1).Says("flotilla apply")
	waiting := harness.Start(t, p.Dir, p.Env, harness.Tofu(t), "plan", "-detailed-exitcode", "-lock-timeout=3m")
	waiting.WaitFor("Acquiring state lock")
	hold.Release()
	ours.Wait().OK()
	waiting.Wait().OK()

	hold = cloud.Hold(simcloud.Match{Name: "b"})
	theirs := harness.Start(t, p.Dir, p.Env, harness.Tofu(t), "destroy", "-auto-approve")
	hold.Wait(t, 1)
	p.Flotilla("plan").Exits(1).Says("OperationTypeApply")
	hold.Release()
	theirs.Wait().OK()
	p.Flotilla("plan").OK().Says("3 to add")
}
