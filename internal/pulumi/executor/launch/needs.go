package launch

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// This file finds out, without running a program, what must be installed for it.

func programInfo(runtime task.Runtime, root, dir, entry string) *pulumirpc.ProgramInfo {
	return &pulumirpc.ProgramInfo{RootDirectory: root, ProgramDirectory: dir, EntryPoint: entry, Options: value.ToStruct(runtime.Options)}
}

func (l *Launcher) projectInfo(p *task.Project) *pulumirpc.ProgramInfo {
	dir, entry := l.Workdir(p)
	return programInfo(p.Runtime, l.site.Dir, dir, entry)
}

// withHost calls do with a language host that has just been started.
func (l *Launcher) withHost(ctx context.Context, c Context, language string, info *pulumirpc.ProgramInfo, do func(pulumirpc.LanguageRuntimeClient) error) error {
	host, err := l.languageHost(ctx, c, language)
	if err != nil {
		return err
	}
	defer host.Close()
	client := pulumirpc.NewLanguageRuntimeClient(host.Conn)
	// Older hosts lack this call, and any real fault shows in the next.
	_, _ = client.Handshake(ctx, &pulumirpc.LanguageHandshakeRequest{EngineAddress: c.Engine, RootDirectory: &info.RootDirectory, ProgramDirectory: &info.ProgramDirectory})
	if err := do(client); err != nil {
		return fmt.Errorf("the language host for %s: %s", language, status.Convert(err).Message())
	}
	return nil
}

// InstallDependencies has the package manager of the project's language install the program's packages.
func (l *Launcher) InstallDependencies(ctx context.Context, c Context) error {
	return l.installDependencies(ctx, c, c.Project.Runtime, l.projectInfo(c.Project), false)
}

func (l *Launcher) installDependencies(ctx context.Context, c Context, runtime task.Runtime, info *pulumirpc.ProgramInfo, isPlugin bool) (err error) {
	dir := info.ProgramDirectory
	switch {
	case runtime.Name == "nodejs":
		// A plugin has its own package.json or none, while a program's may be further up.
		if !isPlugin || exists(filepath.Join(dir, "package.json")) {
			_, err = l.output(ctx, dir, nodeManager(dir, runtime.Options), "install")
		}
		return err
	case runtime.Name == "go" && value.Text(runtime.Options, "binary") != "":
		return nil
	case runtime.Name == "go":
		_, err = l.output(ctx, dir, "go", "mod", "download")
		return err
	}
	return l.withHost(ctx, c, runtime.Name, info, func(host pulumirpc.LanguageRuntimeClient) error {
		stream, err := host.InstallDependencies(ctx, &pulumirpc.InstallDependenciesRequest{Info: info, IsPlugin: isPlugin})
		output := &lineWriter{emit: c.Output}
		defer output.flush()
		for err == nil {
			var part *pulumirpc.InstallDependenciesResponse
			part, err = stream.Recv()
			_, _ = output.Write(slices.Concat(part.GetStdout(), part.GetStderr()))
		}
		if errors.Is(err, io.EOF) || status.Code(err) == codes.Unimplemented {
			return nil
		}
		return err
	})
}

// nodeManager returns the package manager that the runtime's options name, or else the nearest lock file.
func nodeManager(dir string, options value.Map) string {
	if name := value.Text(options, "packagemanager"); slices.Contains([]string{"npm", "yarn", "pnpm", "bun"}, name) {
		return name
	}
	for _, lock := range [][2]string{{"yarn.lock", "yarn"}, {"pnpm-lock.yaml", "pnpm"}, {"bun.lock", "bun"}, {"bun.lockb", "bun"}, {"package-lock.json", "npm"}} {
		if exists(filepath.Join(dir, lock[0])) {
			return lock[1]
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		return nodeManager(parent, nil)
	}
	return "npm"
}

// Needs returns the plugins that the program's installed packages name.
func (l *Launcher) Needs(ctx context.Context, c Context) (plugins []install.Plugin, err error) {
	runtime := c.Project.Runtime
	info := l.projectInfo(c.Project)
	switch {
	case runtime.Name == "nodejs":
		return nodeNeeds(info.ProgramDirectory), nil
	case runtime.Name == "go" && value.Text(runtime.Options, "binary") != "":
		return nil, nil
	case runtime.Name == "go":
		return l.goNeeds(ctx, info.ProgramDirectory)
	}
	err = l.withHost(ctx, c, runtime.Name, info, func(host pulumirpc.LanguageRuntimeClient) error {
		required, err := host.GetRequiredPackages(ctx, &pulumirpc.GetRequiredPackagesRequest{Info: info})
		for _, p := range required.GetPackages() {
			plugins = append(plugins, install.Plugin{Kind: p.Kind, Name: p.Name, Version: p.Version, Server: p.Server, Checksum: hex.EncodeToString(p.Checksums[install.Platform])})
		}
		return err
	})
	return plugins, err
}

// pluginNote is how a package names its plugin: in pulumi-plugin.json, or under "pulumi" in package.json.
type pluginNote struct {
	Resource              bool
	Name, Version, Server string
}

// readJSON leaves into as it is if a package has no such file.
func readJSON(path string, into any) {
	if data, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(data, into)
	}
}

// nodeNeeds looks at every package that code in a folder can load, and at theirs.
func nodeNeeds(dir string) (plugins []install.Plugin) {
	seen := map[string]bool{}
	var scan func(modules string)
	scan = func(modules string) {
		modules, err := filepath.EvalSymlinks(modules)
		if err != nil || seen[modules] {
			return
		}
		seen[modules] = true
		entries, _ := os.ReadDir(modules)
		for _, e := range entries {
			folder := filepath.Join(modules, e.Name())
			// A scope holds packages, and so does pnpm's store.
			if strings.HasPrefix(e.Name(), "@") || e.Name() == ".pnpm" {
				scan(folder)
				continue
			}
			var manifest struct {
				Name, Version string
				Pulumi        pluginNote
			}
			readJSON(filepath.Join(folder, "package.json"), &manifest)
			if note := manifest.Pulumi; note.Resource {
				name := cmp.Or(note.Name, strings.TrimPrefix(manifest.Name, "@pulumi/"))
				plugins = append(plugins, install.Plugin{Kind: "resource", Name: name, Version: cmp.Or(note.Version, manifest.Version), Server: note.Server})
			}
			scan(filepath.Join(folder, "node_modules"))
		}
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		scan(filepath.Join(at, "node_modules"))
	}
	return plugins
}

// goNeeds looks in the folder of every package that the program imports, and in those above it in its module.
func (l *Launcher) goNeeds(ctx context.Context, dir string) (plugins []install.Plugin, err error) {
	listing, err := l.output(ctx, dir, "go", "list", "-deps", "-f", "{{with .Module}}{{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}", ".")
	seen := map[string]bool{}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		if len(fields) != 3 {
			continue
		}
		for at := fields[2]; strings.HasPrefix(at, fields[1]) && !seen[at]; at = filepath.Dir(at) {
			seen[at] = true
			var note pluginNote
			readJSON(filepath.Join(at, "pulumi-plugin.json"), &note)
			if note.Resource {
				plugins = append(plugins, install.Plugin{Kind: "resource", Name: note.Name, Version: cmp.Or(note.Version, fields[0]), Server: note.Server})
			}
		}
	}
	return plugins, err
}
