//go:build realtools

package render_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var update = flag.Bool("update", false, "record again what OpenTofu prints")

// TestRecordingsAreOpenTofus runs each scenario under OpenTofu, to show that what
// the other tests compare with is what it prints.
func TestRecordingsAreOpenTofus(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(bin, "terraform-provider-shapes"), "./testdata/provider")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	config := filepath.Join(bin, "tofurc")
	write(t, config, fmt.Appendf(nil, "provider_installation {\n dev_overrides {\n \"hashicorp/shapes\" = %q\n }\n}\n", bin))
	t.Setenv("TF_CLI_CONFIG_FILE", config)
	t.Setenv("CHECKPOINT_DISABLE", "1")

	scenarios, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range scenarios {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			scenario := readArchive(t, path)
			got := record(t, scenario)
			recording := filepath.Join("testdata", "recorded", filepath.Base(path))
			if *update {
				write(t, recording, txtar.Format(got))
			}
			want := readArchive(t, recording)
			for _, f := range got.Files {
				if diff := cmp.Diff(want[f.Name], string(f.Data)); diff != "" && strings.HasSuffix(f.Name, ".txt") {
					t.Errorf("%s differs; -update records it again:\n%s", f.Name, diff)
				}
			}
		})
	}
}

func record(t *testing.T, scenario map[string]string) *txtar.Archive {
	dir := t.TempDir()
	var env []string
	try := func(args ...string) ([]byte, error) {
		cmd := exec.Command(harness.Tofu(t), args...)
		var stderr bytes.Buffer
		cmd.Dir, cmd.Env, cmd.Stderr = dir, slices.Concat(os.Environ(), env), &stderr
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("tofu %s: %w\n%s", args, err, &stderr)
		}
		return out, err
	}
	tofu := func(args ...string) []byte {
		out, err := try(args...)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	out := &txtar.Archive{}
	keep := func(name string, data []byte) { out.Files = append(out.Files, txtar.File{Name: name, Data: data}) }

	write(t, filepath.Join(dir, "main.tf"), []byte(scenario["before.tf"]))
	if module := scenario["m/main.tf"]; module != "" {
		write(t, filepath.Join(dir, "m", "main.tf"), []byte(module))
		tofu("get")
	}
	tofu("apply", "-auto-approve")
	for address := range strings.FieldsSeq(scenario["taint"]) {
		tofu("taint", address)
	}
	state, _ := os.ReadFile(filepath.Join(dir, "terraform.tfstate")) // An empty stack has none.
	keep("state.json", compact(state))
	keep("state.txt", tofu("show", "-no-color"))
	if strings.Contains(scenario["before.tf"], "output ") {
		keep("outputs.txt", tofu("output", "-no-color"))
	}

	write(t, filepath.Join(dir, "main.tf"), []byte(scenario["after.tf"]))
	env = []string{"SHAPES_DRIFT=1"}
	// A plan that fails is saved all the same.
	if _, err := try(append([]string{"plan", "-out=plan"}, strings.Fields(scenario["flags"])...)...); err != nil {
		t.Log(err)
	}
	keep("plan.json", compact(tofu("show", "-json", "plan"), "configuration", "planned_values", "prior_state", "timestamp"))
	keep("plan.txt", tofu("show", "-no-color", "plan"))
	if *update && scenario["taint"] != "" {
		write(t, "testdata/recorded/schemas.json", tofu("providers", "schema", "-json"))
	}
	return out
}

// compact drops the named members of a JSON object, and all spaces.
func compact(doc []byte, drop ...string) []byte {
	var members map[string]json.RawMessage
	if json.Unmarshal(doc, &members) != nil {
		return doc
	}
	for _, name := range drop {
		delete(members, name)
	}
	doc, _ = json.Marshal(members)
	return doc
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
}
