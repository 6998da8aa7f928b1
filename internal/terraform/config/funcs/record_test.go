//go:build realtools

package funcs_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/test/harness"
)

var update = flag.Bool("update", false, "rewrite the record from OpenTofu's answers")

func tofu(t *testing.T, dir, stdin string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), harness.Tofu(t), args...)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, harness.Environ(t), strings.NewReader(stdin)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if len(out) == 0 {
		t.Fatalf("tofu %v: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

// writeLocals puts entry i on line i+2, unless it is known to fail.
func writeLocals(t *testing.T, dir string, entries []entry, answers []string) {
	text := "locals {\n"
	for i, e := range entries {
		if answers[i] != failure {
			text += fmt.Sprintf("e%d = %s", i, e.expr)
		}
		text += "\n"
	}
	must(t, os.WriteFile(filepath.Join(dir, "entries.tf"), []byte(text+"}\n"), 0o644))
}

// ask takes two runs for any number of expressions: one finds those that fail, one prints the rest.
func ask(t *testing.T, entries []entry) []string {
	dir, answers := folder(t), make([]string, len(entries))
	writeLocals(t, dir, entries, answers)
	var validation struct {
		Diagnostics []struct {
			Range struct{ Start struct{ Line int } }
		}
	}
	must(t, json.Unmarshal([]byte(tofu(t, dir, "", "validate", "-json")), &validation))
	for _, d := range validation.Diagnostics {
		answers[d.Range.Start.Line-2] = failure
	}
	writeLocals(t, dir, entries, answers)
	var wanted []int
	query := "["
	for i := range entries {
		if answers[i] != failure {
			wanted, query = append(wanted, i), query+fmt.Sprintf(`local.e%d, "@@", `, i)
		}
	}
	var printed []string
	for line := range strings.Lines(tofu(t, dir, query+"]\n", "console", "-no-color")) {
		printed = append(printed, strings.TrimSpace(line))
	}
	values := strings.Split(strings.Join(printed[1:], " "), `, "@@", `)
	if len(values) != len(wanted)+1 {
		t.Fatalf("cannot read the console's output:\n%s", strings.Join(printed, "\n"))
	}
	for n, i := range wanted {
		answers[i] = values[n]
	}
	return answers
}

func TestRecordIsOpenTofus(t *testing.T) {
	entries := readRecord(t)
	var record strings.Builder
	for i, answer := range ask(t, entries) {
		e := entries[i]
		fmt.Fprintf(&record, "%s%s\n%s%s\n", e.lead, e.expr, answerPrefix, answer)
		if answer != e.answer && !*update {
			t.Errorf("%s\n recorded: %s\n OpenTofu: %s", e.expr, e.answer, answer)
		}
	}
	if *update {
		must(t, os.WriteFile(recordFile, []byte(record.String()), 0o644))
	}
}

func TestNamesAreOpenTofus(t *testing.T) {
	var metadata struct {
		Signatures map[string]any `json:"function_signatures"`
	}
	must(t, json.Unmarshal([]byte(tofu(t, t.TempDir(), "", "metadata", "functions", "-json")), &metadata))
	ours, theirs := slices.Sorted(maps.Keys(funcs.Table(funcs.Options{}))), slices.Sorted(maps.Keys(metadata.Signatures))
	// These came after the OpenTofu that is at hand.
	ours = slices.DeleteFunc(ours, func(name string) bool {
		name = strings.TrimPrefix(name, "core::")
		return name == "convert" || strings.HasPrefix(name, "assume")
	})
	if !slices.Equal(ours, theirs) {
		t.Errorf("ours: %v\nOpenTofu's: %v", ours, theirs)
	}
}
