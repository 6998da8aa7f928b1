//go:build realtools && unix

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// BenchmarkPulumi runs a Go program whose resources all refer to one, beside the
// Pulumi CLI on a file backend, with its checkpoints on and off.
func BenchmarkPulumi(b *testing.B) {
	n := scaled(2000)
	t := &table{title: fmt.Sprintf("A Pulumi program of %d resources", n)}
	defer t.print()
	for range *repeats {
		pulumiCycle(b, t, "flotilla", n)
		if wanted("pulumi") {
			pulumiCycle(b, t, "pulumi", n)
			pulumiCycle(b, t, "pulumi, checkpoints off", n, "PULUMI_EXPERIMENTAL=true", "PULUMI_SKIP_CHECKPOINTS=true")
		}
	}
}

func pulumiCycle(b testing.TB, t *table, name string, n int, env ...string) {
	harness.Binary(b, harness.ToyProvider)
	cloud := b.TempDir()
	var files strings.Builder
	fmt.Fprintf(&files, "-- Pulumi.yaml --\nname: demo\nruntime: {name: go, options: {binary: %q}}\n", harness.Binary(b, harness.ScriptedPulumi))
	files.WriteString("-- program.txt --\nthing root value=shared\n")
	for i := range n - 1 {
		fmt.Fprintf(&files, "thing leaf%d value=@root.value\n", i)
	}
	p := harness.NewProject(b, files.String(), append(env,
		"TOY_CLOUD="+cloud, "PULUMI_STACK=dev", "PULUMI_HOME="+b.TempDir(), "PULUMI_CONFIG_PASSPHRASE=correct horse")...)
	program := engine(b, "flotilla")
	if name != "flotilla" {
		p.WithPulumi()
		program = harness.Tool(b, "pulumi/bin/pulumi")
	} else {
		p.Exec(program, "stack", "select", "--create", "dev").OK()
	}
	step := func(verb string, flags ...string) {
		command := []string{program, verb, "--non-interactive", fmt.Sprint("--parallel=", parallelism)}
		t.add(verb, name, mustMeasure(b, p, append(command, flags...)...))
	}
	step("up", "--yes", "--skip-preview")
	for _, dir := range []string{"ids", "objects"} { // all that was ever made, and all that exists
		if made, err := os.ReadDir(filepath.Join(cloud, dir)); len(made) != n {
			b.Fatalf("%s left %d %s, not %d: %v", name, len(made), dir, n, err)
		}
	}
	step("preview", "--expect-no-changes")
}
