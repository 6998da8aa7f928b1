package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// Project is a user's folder and environment.
type Project struct {
	Dir, Home string
	// Env may be appended to; later entries win.
	Env []string

	t testing.TB
}

// NewProject makes a temporary folder with the files of a txtar archive, in which
// text before the first file is main.tf. env is added to Environ.
func NewProject(t testing.TB, files string, env ...string) *Project {
	t.Helper()
	p := &Project{Dir: UserDir(t), Home: UserDir(t), t: t}
	p.Env = slices.Concat(Environ(t, "HOME="+p.Home), env)
	archive := txtar.Parse([]byte(files))
	if main := string(archive.Comment); strings.TrimSpace(main) != "" {
		p.Write("main.tf", main)
	}
	for _, f := range archive.Files {
		p.Write(f.Name, string(f.Data))
	}
	return p
}

// Path is the full name of a file in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, filepath.FromSlash(name)) }

// Write makes or replaces a file. One that starts with "#!" is executable.
func (p *Project) Write(name, content string) {
	p.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	check(p.t, os.MkdirAll(filepath.Dir(p.Path(name)), 0o755))
	check(p.t, os.WriteFile(p.Path(name), []byte(content), mode))
}

// Read returns a file's content.
func (p *Project) Read(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(p.Path(name))
	check(p.t, err)
	return string(content)
}

// Edit replaces every occurrence of a text in a file, which must have one.
func (p *Project) Edit(name, from, to string) {
	p.t.Helper()
	content := p.Read(name)
	if !strings.Contains(content, from) {
		p.t.Fatalf("%s does not contain %q", name, from)
	}
	p.Write(name, strings.ReplaceAll(content, from, to))
}

// Exists reports whether a file or folder exists.
func (p *Project) Exists(name string) bool {
	_, err := os.Lstat(p.Path(name))
	return err == nil
}

// Exec runs any program in the folder, to its end.
func (p *Project) Exec(path string, args ...string) Result {
	p.t.Helper()
	return Start(p.t, p.Dir, p.Env, path, args...).Wait()
}

// Flotilla runs flotilla to its end.
func (p *Project) Flotilla(args ...string) Result {
	p.t.Helper()
	return p.Start(args...).Wait()
}

// Start runs flotilla in the background.
func (p *Project) Start(args ...string) *Process {
	p.t.Helper()
	return Start(p.t, p.Dir, p.Env, Binary(p.t, Flotilla), args...)
}

// Tofu runs OpenTofu to its end.
func (p *Project) Tofu(args ...string) Result {
	p.t.Helper()
	return p.Exec(Tofu(p.t), args...)
}
