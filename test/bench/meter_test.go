//go:build realtools && unix

package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var (
	repeats = flag.Int("repeats", 3, "how many times to run each piece of work")
	scale   = flag.Float64("scale", 1, "multiplies the number of resources")
	peers   = flag.String("peers", "tofu,terraform,pulumi,terragrunt,floor", "what to run beside Flotilla")
	older   = flag.String("older", "", "the path of an older flotilla, to run beside this one on each shape")
	tidy    = flag.Bool("peers-destroy", false, "time the peers' destroy too, which takes them longest")
	limit   = flag.Duration("limit", 20*time.Minute, "how long one command may take")
)

func scaled(n int) int { return max(int(float64(n)**scale), min(n, 2)) }

func wanted(peer string) bool { return slices.Contains(strings.Split(*peers, ","), peer) }

// TestMain lets this program stand in for two small ones.
func TestMain(m *testing.M) {
	roles := map[string]func([]string) error{"meter": meter, "floor": floor}
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

// cost is what a command took.
type cost struct {
	Wall, CPU       time.Duration
	Memory, Written int64
}

// meter runs a command with its output on standard error, and prints its cost. It
// is a process of its own because a child's peak memory starts at its parent's.
func meter(args []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	state := cmd.ProcessState
	usage := state.SysUsage().(*syscall.Rusage)
	c := cost{time.Since(start), state.UserTime() + state.SystemTime(), usage.Maxrss, usage.Oublock * 512}
	if runtime.GOOS != "darwin" {
		c.Memory *= 1024
	}
	return json.NewEncoder(os.Stdout).Encode(c)
}

// measure runs a command in a project. It may be called from any goroutine.
func measure(p *harness.Project, command ...string) (c cost, err error) {
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, append([]string{"meter"}, command...)...)
	var output tail
	cmd.Dir, cmd.Env, cmd.Stderr = p.Dir, p.Env, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.Output()
	if err != nil {
		return c, fmt.Errorf("%s %s: %w\n%s", filepath.Base(command[0]), command[1:], cmp.Or(ctx.Err(), err), output)
	}
	return c, json.Unmarshal(out, &c)
}

func mustMeasure(b testing.TB, p *harness.Project, command ...string) cost {
	b.Helper()
	c, err := measure(p, command...)
	if err != nil {
		b.Fatal(err)
	}
	return c
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	if len(*t) > 8000 {
		*t = append((*t)[:0], (*t)[len(*t)-4000:]...)
	}
	return len(p), nil
}

// engine returns the path of flotilla, the older one, tofu or terraform.
func engine(b testing.TB, name string) string {
	switch name {
	case "older":
		return *older
	case "tofu":
		return harness.Tofu(b)
	case "terraform":
		return harness.Tool(b, "terraform/bin/terraform")
	}
	return harness.Binary(b, harness.Flotilla)
}

// initialised returns a new project that an engine is ready to apply.
func initialised(b testing.TB, name, files string, env ...string) *harness.Project {
	p := harness.NewProject(b, files, env...)
	p.Exec(engine(b, name), "init").OK()
	return p
}
