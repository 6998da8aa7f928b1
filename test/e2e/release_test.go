//go:build realtools

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// inCheckout runs a developer's command at the top of the repository.
func inCheckout(t *testing.T, env []string, program string, args ...string) harness.Result {
	t.Helper()
	build := harness.Start(t, harness.Root(t), env, program, args...)
	return build.WaitUpTo(25 * time.Minute).OK() // the build cache may be cold
}

func TestMakeRun(t *testing.T) {
	t.Parallel()
	p := quickstart(t)
	inCheckout(t, append(p.Env, "GOPROXY=off"), "make", "run", "EXAMPLE="+p.Dir).Says("5 added")
}

// TestRelease builds twice with the same flags, one after the other, so that the
// second build finds the dependencies compiled.
func TestRelease(t *testing.T) {
	t.Parallel()
	t.Run("make dist", func(t *testing.T) {
		dist := t.TempDir()
		inCheckout(t, os.Environ(), "make", "dist", "DIST="+dist)
		dir := filepath.Join(dist, runtime.GOOS+"_"+runtime.GOARCH)
		runQuickstart(t, filepath.Join(dir, "flotilla"))
		for _, daemon := range []string{"coordinator", "worker"} {
			harness.NewProject(t, "").Exec(filepath.Join(dir, daemon), "-help").OK().Says("FLOTILLA_NATS_URL")
		}
	})
	t.Run("go install", func(t *testing.T) {
		const module = "github.com/flotilla-iac/flotilla"
		bin := t.TempDir()
		downloads := filepath.Join(strings.TrimSpace(inCheckout(t, os.Environ(), "go", "env", "GOMODCACHE").Stdout), "cache", "download")
		env := append(os.Environ(),
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+snapshot(t)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
			"GIT_ALLOW_PROTOCOL=file", "GOPRIVATE="+module, "GOSUMDB=off", "GOPROXY=file://"+downloads,
			"GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw", "GOBIN="+bin, "CGO_ENABLED=0")
		inCheckout(t, env, "go", "install", "-trimpath", module+"/cmd/flotilla@v0.1.0")
		harness.NewProject(t, "").Exec(filepath.Join(bin, "flotilla"), "version").OK().Says("0.1.0")
		runQuickstart(t, filepath.Join(bin, "flotilla"))
	})
}

// snapshot commits the working tree to a new repository, and tags it v0.1.0.
func snapshot(t *testing.T) string {
	repo := t.TempDir()
	env := append(os.Environ(), "GIT_DIR="+repo, "GIT_WORK_TREE="+harness.Root(t), "GIT_CONFIG_GLOBAL="+os.DevNull)
	inCheckout(t, env, "git", "init", "--quiet")
	inCheckout(t, env, "git", "add", "--all")
	inCheckout(t, env, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--quiet", "--message=Snapshot")
	inCheckout(t, env, "git", "tag", "v0.1.0")
	return repo
}
