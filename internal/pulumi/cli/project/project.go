// Package project reads Pulumi.yaml and the configuration of its stacks, and
// finds the traces that the Pulumi CLI leaves of a stack.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// File is a Pulumi.yaml.
type File struct {
	// Dir is its folder, and Base its name there.
	Dir, Base string `yaml:"-"`

	Name           string
	Runtime        yaml.Node
	Main           string
	StackConfigDir string `yaml:"stackConfigDir"`
	Config         yaml.Node
	Plugins        struct{ Providers, Languages []task.Plugin }
	Packages       map[string]yaml.Node
	Backend        struct{ URL string }
	Options        struct{ Refresh string }
	Requires       string `yaml:"requiredPulumiVersion"`
}

// fileNames are the names that a project's file may have.
var fileNames = []string{"Pulumi.yaml", "Pulumi.yml", "Pulumi.json"}

// Root returns the nearest folder at or above dir that holds a project, or "".
func Root(dir string) string {
	for _, base := range fileNames {
		if _, err := os.Stat(filepath.Join(dir, base)); err == nil {
			return dir
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		return Root(parent)
	}
	return ""
}

// Load reads the project in a folder.
func Load(dir string) (*File, error) {
	for _, base := range fileNames {
		data, err := os.ReadFile(filepath.Join(dir, base))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		f := &File{}
		if err == nil {
			err = yaml.Unmarshal(data, f)
		}
		f.Dir, f.Base = dir, base
		if err == nil {
			err = f.check()
		}
		if err != nil {
			return nil, diag.Errorf(base+" is not valid", "%v", err).Err()
		}
		return f, nil
	}
	return nil, fmt.Errorf("there is no Pulumi.yaml in %s", dir)
}

func (f *File) check() error {
	if f.Config.Kind == yaml.ScalarNode {
		f.StackConfigDir, f.Config = f.Config.Value, yaml.Node{}
	}
	if err := record.CheckName("a project", f.Name); err != nil {
		return err
	}
	if runtime, err := launch.ParseRuntime(&f.Runtime); err != nil || runtime.Name == "" {
		return errors.Join(errors.New("it names no runtime"), err)
	}
	if f.Requires != "" {
		return task.RequireVersion(f.Requires)
	}
	return nil
}

// Describe returns the project for a run on one stack, without its configuration.
func (f *File) Describe(organization, stack string) task.Project {
	runtime, _ := launch.ParseRuntime(&f.Runtime)
	for k, v := range runtime.Options {
		runtime.Options[k] = plain(v)
	}
	p := task.Project{Name: f.Name, Stack: stack, Organization: organization, Runtime: runtime, Main: f.Main,
		Plugins: f.Plugins.Providers, Languages: f.Plugins.Languages}
	workdir := f.Main
	if info, err := os.Stat(f.path(f.Main)); err != nil || !info.IsDir() {
		workdir = filepath.Dir(f.Main)
	}
	if way, ok := f.wayTo(workdir); ok {
		workdir = way
		p.Borrowed = true
	}
	if workdir = filepath.Clean(workdir); workdir != "." {
		p.Workdir = filepath.ToSlash(workdir)
	}
	p.Plugins = slices.Concat(p.Plugins, f.localPackages())
	return p
}

func (f *File) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Dir, name)
}

// plain gives decoded YAML the types of a property value.
func plain(v any) any {
	return value.Rewrite(v, func(v any) any {
		switch v := v.(type) {
		case nil, bool, string, float64, []any, value.Map:
			return v
		case int:
			return float64(v)
		}
		return fmt.Sprint(v)
	})
}

// fault is an error at a place in a file.
func fault(file string, node *yaml.Node, summary, detail string, args ...any) error {
	return diag.List{{Summary: summary, Detail: fmt.Sprintf("%s:%d: ", filepath.Base(file), node.Line) + fmt.Sprintf(detail, args...)}}.Err()
}

// wayTo gives an absolute folder as a path from the project's, on which there is no link.
func (f *File) wayTo(dir string) (way string, ok bool) {
	if !filepath.IsAbs(dir) {
		return "", false
	}
	from, err := filepath.EvalSymlinks(f.Dir)
	if err != nil {
		return "", false
	}
	to, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", false
	}
	way, err = filepath.Rel(from, to)
	return way, err == nil
}
