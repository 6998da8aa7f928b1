package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// SimVersion is the version under which the simulated cloud's providers are mirrored.
const SimVersion = "1.0.0"

// Mirror returns a filesystem mirror with the providers hashicorp/sim and
// hashicorp/simsdk, under the names of both public registries.
func Mirror(t testing.TB) string {
	t.Helper()
	mirror := filepath.Join(binDir(t), "mirror")
	for _, p := range []Program{SimProvider, SimSDKProvider} {
		binary := Binary(t, p)
		for _, host := range []string{"registry.opentofu.org", "registry.terraform.io"} {
			path := filepath.Join(mirror, host, "hashicorp", strings.TrimPrefix(p.Name, "terraform-provider-"),
				SimVersion, runtime.GOOS+"_"+runtime.GOARCH, p.Name+"_v"+SimVersion+exeSuffix())
			produce(t, path, func() error { return link(binary, path) })
		}
	}
	return mirror
}

func link(from, to string) error {
	source, err := os.Stat(from)
	if err != nil {
		return err
	}
	if target, err := os.Stat(to); err == nil && os.SameFile(source, target) {
		return nil
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.Link(from, to)
}

// CLIConfig returns a file for TF_CLI_CONFIG_FILE that installs from Mirror and
// from nowhere on the network. Under the build tag realtools it also offers the
// real providers in ToolsDir.
func CLIConfig(t testing.TB) string {
	t.Helper()
	name, mirrors := "sim.tfrc", []string{Mirror(t)}
	if realTools {
		name, mirrors = "real.tfrc", append(mirrors, Tool(t, "mirror"))
	}
	text := "provider_installation {\n"
	for _, mirror := range mirrors {
		text += fmt.Sprintf("  filesystem_mirror { path = %q }\n", mirror)
	}
	path := filepath.Join(binDir(t), name)
	return produce(t, path, func() error { return atomicfile.Write(path, []byte(text+"}\n"), 0o644) })
}

// Environ is an environment for one simulated machine: the test's own without the
// developer's settings for the tools, with an empty home and cache, with the programs
// built so far on PATH, and with nothing calling home. Later entries win.
func Environ(t testing.TB, extra ...string) []string {
	t.Helper()
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"TF_", "TOFU_", "FLOTILLA_", "OTEL_", "PULUMI_", "AWS_", "NO_COLOR=", "SIMCLOUD_", "SIM_", "XDG_"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	env = append(env, goSettings()...)
	env = append(env,
		"PATH="+binDir(t)+string(os.PathListSeparator)+os.Getenv("PATH"),
		"HOME="+t.TempDir(),
		"XDG_CACHE_HOME="+t.TempDir(),
		"TF_CLI_CONFIG_FILE="+CLIConfig(t),
		// No simulated cloud goes on with a call for long, unless a test tells it to.
		"FLOTILLA_QUARANTINE=0s",
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	)
	return append(env, extra...)
}

// goSettings lets programs under test that are written in Go build under another home.
var goSettings = sync.OnceValue(func() (env []string) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOFLAGS", "GOENV", "CGO_ENABLED"}
	values, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil
	}
	for i, value := range strings.SplitN(strings.TrimSpace(string(values)), "\n", len(names)) {
		env = append(env, names[i]+"="+value)
	}
	if underRace() {
		env = append(env, "CGO_ENABLED=0") // see Binary
	}
	return env
})
