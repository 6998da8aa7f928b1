package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Program is a Go main package that tests run.
type Program struct {
	Name    string
	Package string
}

// PulumiScript is the folder of ScriptedPulumi, which is a module of its own.
const PulumiScript = "./test/pulumi/testdata/gosdk"

// The programs that the harness knows. Binary builds any other too.
var (
	Flotilla       = Program{"flotilla", "./cmd/flotilla"}
	Coordinator    = Program{"coordinator", "./cmd/coordinator"}
	Worker         = Program{"worker", "./cmd/worker"}
	SimProvider    = Program{"terraform-provider-sim", "./test/simcloud/cmd/terraform-provider-sim"}
	SimSDKProvider = Program{"terraform-provider-simsdk", "./test/simcloud/cmd/terraform-provider-simsdk"}
	SimBatch       = Program{"sim-batch", "./test/simcloud/cmd/sim-batch"}
	ToyProvider    = Program{"pulumi-resource-toy", "./test/pulumi/toy"}
	PulumiGoHost   = Program{"pulumi-language-go", "./test/pulumi/gohost"}
	ScriptedPulumi = Program{"gosdk/pulumi-resource-comp", PulumiScript}
	NATS           = Program{"nats-server", "github.com/nats-io/nats-server/v2"}
	Etcd           = Program{"etcd", "go.etcd.io/etcd/server/v3"}
)

var raceProduct bool

// RaceProduct, called from TestMain, builds Flotilla's own programs with the race
// detector if the tests have it. They then run several times slower, so it suits
// packages with few and concurrent runs.
func RaceProduct() { raceProduct = underRace() }

func underRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var findRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(out)))
	return root, noteSources(root)
})

// noteSources looks at the programs' sources. go test keeps a cached pass until
// a file that the test itself looked at changes, and does not see go build's.
func noteSources(root string) error {
	for _, name := range []string{"go.mod", "cmd", "internal", "pkg", "test/simcloud", ToyProvider.Package, PulumiGoHost.Package, PulumiScript} {
		err := filepath.WalkDir(filepath.Join(root, name), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return nil
}

// Root is the top of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	check(t, err)
	return root
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func binDir(t testing.TB) string { return filepath.Join(Root(t), "bin", "test") }

var jobs sync.Map // path to func() error

// produce runs write once in this process, and in one process at a time.
func produce(t testing.TB, path string, write func() error) string {
	t.Helper()
	locks := filepath.Join(binDir(t), "locks")
	job, _ := jobs.LoadOrStore(path, sync.OnceValue(func() error {
		for _, dir := range []string{locks, filepath.Dir(path)} {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
		}
		unlock, err := lockedfile.MutexAt(filepath.Join(locks, filepath.Base(path))).Lock()
		if err != nil {
			return err
		}
		defer unlock()
		return write()
	}))
	check(t, job.(func() error)())
	return path
}

// Binary returns the path of a program, which is built if it is missing or stale.
func Binary(t testing.TB, p Program) string {
	t.Helper()
	root, dir := Root(t), binDir(t)
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w"}
	env := os.Environ()
	if raceProduct && strings.HasPrefix(p.Package, "./cmd/") {
		args, dir = append(args, "-race"), filepath.Join(dir, "race")
	} else if underRace() {
		env = append(env, "CGO_ENABLED=0") // as the Makefile compiles all else
	}
	path := filepath.Join(dir, p.Name+exeSuffix())
	return produce(t, path, func() error {
		dir, pkg := root, p.Package
		if strings.HasPrefix(pkg, "./") { // It may be in a module of its own.
			dir, pkg = filepath.Join(root, pkg), "."
		}
		cmd := exec.Command("go", append(args, "-o", path, pkg)...)
		cmd.Dir = dir
		cmd.Env = env
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", p.Name, err, out)
		}
		return nil
	})
}

func exeSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}

// ToolsDir is where the scripts in .ci/tools.d install outside tools.
func ToolsDir(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("FLOTILLA_TOOLS"); dir != "" {
		return dir
	}
	home, err := os.UserHomeDir()
	check(t, err)
	return filepath.Join(home, ".cache", "flotilla-tools")
}

// Tool returns a path under ToolsDir, and fails the test if nothing is there.
func Tool(t testing.TB, path string) string {
	t.Helper()
	path = filepath.Join(ToolsDir(t), path)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; `make tools` installs it", err)
	}
	return path
}

// Long reports whether the tools that only `make test-long` installs are to be used.
func Long() bool { return os.Getenv("FLOTILLA_TEST_LONG") != "" }

// OnlyLong skips a test that needs those tools, unless they are to be used.
func OnlyLong(t testing.TB) {
	t.Helper()
	if !Long() {
		t.Skip("`make test-long` runs it")
	}
}

// Tofu returns the path of OpenTofu.
func Tofu(t testing.TB) string {
	t.Helper()
	return Tool(t, "conda/bin/tofu")
}
