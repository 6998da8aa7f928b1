// Package launch finds and starts the processes behind a Pulumi project: its
// program, provider plugins and language hosts.
package launch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// Launcher starts the processes of one run on one worker. It is safe for concurrent use.
type Launcher struct {
	site engine.Site

	mu      sync.Mutex
	builds  map[string]func() (string, error)
	scratch []string
}

// New returns a Launcher, which must be closed.
func New(site engine.Site) *Launcher {
	return &Launcher{site: site, builds: map[string]func() (string, error){}}
}

// Close removes what was built for the run alone.
func (l *Launcher) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, dir := range l.scratch {
		os.RemoveAll(dir)
	}
}

// Workdir returns the folder in which a project's processes run, and the
// program's entry point there.
func (l *Launcher) Workdir(p *task.Project) (dir, entry string) {
	if p.Borrowed && !l.site.Local {
		return l.abs(p.Workdir), "."
	}
	main := l.abs(p.Main)
	if info, err := os.Stat(main); p.Main == "" || err == nil && info.IsDir() {
		return main, "."
	}
	return filepath.Dir(main), filepath.Base(main)
}

func (l *Launcher) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.site.Dir, path)
}

func (l *Launcher) getenv(name string) string {
	for _, entry := range slices.Backward(l.site.Env) {
		k, v, _ := strings.Cut(entry, "=")
		if k == name || runtime.GOOS == "windows" && strings.EqualFold(k, name) {
			return v
		}
	}
	return ""
}

// executable returns the program of a name in a folder, or "".
func executable(dir, name string) string {
	path, _ := exec.LookPath(filepath.Join(dir, name))
	return path
}

// onPath searches the site's PATH, which need not be this process's.
func (l *Launcher) onPath(name string) string {
	for _, dir := range filepath.SplitList(l.getenv("PATH")) {
		if path := executable(l.abs(dir), name); dir != "" && path != "" {
			return path
		}
	}
	return ""
}

func (l *Launcher) command(dir string, env, argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Concat(l.site.Env, []string{"PWD=" + dir}, env)
	return cmd
}

// output runs a tool from PATH to its end.
func (l *Launcher) output(ctx context.Context, dir, tool string, args ...string) (string, error) {
	path := l.onPath(tool)
	if path == "" {
		return "", fmt.Errorf("%s is not on PATH", tool)
	}
	var stdout bytes.Buffer
	var stderr proc.Tail
	cmd := l.command(dir, nil, append([]string{path}, args...))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	p, err := proc.Start(cmd)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	if err := p.Wait(); err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", tool, args[0], err, stderr.String())
	}
	return strings.TrimSpace(stdout.String()), nil
}

// buildGo compiles a main package, once in a run.
func (l *Launcher) buildGo(ctx context.Context, p *task.Project, dir string) (string, error) {
	l.mu.Lock()
	build := l.builds[dir]
	if build == nil {
		build = sync.OnceValues(func() (string, error) {
			target, err := l.buildTarget(p, dir)
			if err == nil {
				_, err = l.output(ctx, dir, "go", "build", "-ldflags=-s -w", "-o", target, ".")
			}
			return target, err
		})
		l.builds[dir] = build
	}
	l.mu.Unlock()
	return build()
}

// buildTarget keeps the binaries of the user's own folder, so that the go command
// need not link again what has not changed.
func (l *Launcher) buildTarget(p *task.Project, source string) (string, error) {
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(source+"\x00"+p.Stack)))
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	if l.site.Local && l.site.CacheDir != "" {
		dir := filepath.Join(l.site.CacheDir, "pulumi-go")
		return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
	}
	return l.temporary(name)
}

// temporary returns a path for a file that lasts until Close.
func (l *Launcher) temporary(name string) (string, error) {
	dir, err := os.MkdirTemp("", "flotilla-pulumi-")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scratch = append(l.scratch, dir)
	return filepath.Join(dir, name), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// configEnv hands the stack's configuration to a program or plugin.
func configEnv(p *task.Project) []string {
	config, keys := []byte("{}"), []byte("[]")
	if len(p.Config) > 0 {
		config, _ = json.Marshal(p.Config)
	}
	if len(p.SecretKeys) > 0 {
		keys, _ = json.Marshal(p.SecretKeys)
	}
	return []string{"PULUMI_PROJECT=" + p.Name, "PULUMI_CONFIG=" + string(config), "PULUMI_CONFIG_SECRET_KEYS=" + string(keys)}
}
