//go:build realtools && unix

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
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

// BenchmarkCheckpoints updates with the stack on an S3 server that adds no delay, which
// favours Pulumi: it makes two requests for each checkpoint. Flotilla then makes five times as many resources.
func BenchmarkCheckpoints(b *testing.B) {
	n := scaled(2000)
	t := &table{title: "A Pulumi program with its stack on S3"}
	defer t.print()
	up := func(name string, n int) {
		server := servers.S3(b)
		p := newPulumiProgram(b, name, n, server.ForPulumi()...)
		t.add("up", fmt.Sprint(name, ", ", n), p.up(b))
		checkpoint := server.Objects()[servers.PulumiPrefix+".pulumi/stacks/demo/dev.json"]
		if stored := bytes.Count(checkpoint, []byte(`"toy:index:Thing"`)); stored != n {
			b.Fatalf("%s left %d resources in the checkpoint, not %d", name, stored, n)
		}
	}
	for range *repeats {
		up("flotilla", n)
		up("flotilla", 5*n)
		if wanted("pulumi") {
			up("pulumi", n)
		}
	}
}

func pulumiCycle(b testing.TB, t *table, name string, n int, env ...string) {
	if name != "flotilla" {
		env = append(env, "PULUMI_BACKEND_URL=file://"+b.TempDir())
	}
	p := newPulumiProgram(b, name, n, env...)
	t.add("up", name, p.up(b))
	t.add("preview", name, p.measure(b, "preview", "--expect-no-changes"))
}

// pulumiProgram is a project with an empty stack, and the engine that is to run it.
type pulumiProgram struct {
	*harness.Project
	engine, cloud string
	size          int
}

func newPulumiProgram(b testing.TB, name string, n int, env ...string) pulumiProgram {
	harness.Binary(b, harness.ToyProvider)
	p := pulumiProgram{engine: engine(b, "flotilla"), cloud: b.TempDir(), size: n}
	if name != "flotilla" {
		p.engine = harness.Tool(b, "pulumi/bin/pulumi")
		env = append(harness.PulumiEnv(b), env...)
	}
	var files strings.Builder
	fmt.Fprintf(&files, "-- Pulumi.yaml --\nname: demo\nruntime: {name: go, options: {binary: %q}}\n", harness.Binary(b, harness.ScriptedPulumi))
	files.WriteString("-- program.txt --\nthing root value=shared\n")
	for i := range n - 1 {
		fmt.Fprintf(&files, "thing leaf%d value=@root.value\n", i)
	}
	p.Project = harness.NewProject(b, files.String(), append(env,
		"TOY_CLOUD="+p.cloud, "PULUMI_STACK=dev", "PULUMI_HOME="+b.TempDir(), "PULUMI_CONFIG_PASSPHRASE=correct horse")...)
	p.Exec(p.engine, "stack", "init", "dev", "--non-interactive").OK()
	return p
}

func (p pulumiProgram) measure(b testing.TB, verb string, flags ...string) cost {
	command := []string{p.engine, verb, "--non-interactive", fmt.Sprint("--parallel=", parallelism)}
	return mustMeasure(b, p.Project, append(command, flags...)...)
}

func (p pulumiProgram) up(b testing.TB) cost {
	c := p.measure(b, "up", "--yes", "--skip-preview")
	for _, dir := range []string{"ids", "objects"} { // all that was ever made, and all that exists
		if made, err := os.ReadDir(filepath.Join(p.cloud, dir)); len(made) != p.size {
			b.Fatalf("%s left %d %s, not %d: %v", p.engine, len(made), dir, p.size, err)
		}
	}
	return c
}
