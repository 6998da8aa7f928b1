package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/monitor"
	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// machine is the user's own, for commands that install things and need no stack.
type machine struct {
	env       *command.Env
	launcher  *launch.Launcher
	context   launch.Context
	installer install.Installer
	parallel  int
}

func onMachine(flags *command.Flags, do func(ctx context.Context, m *machine, args []string) error) command.Action {
	again := flags.Bool("reinstall", false, "")
	parallel := flags.Int("parallel", 4, "")
	return func(ctx context.Context, env *command.Env, args []string) error {
		show := func(line string) { env.UI.Noticef("%s", line) }
		// A language host wants an engine to log to, whatever it is asked.
		server, err := monitor.Serve(func(server *grpc.Server) {
			pulumirpc.RegisterEngineServer(server, monitor.NewEngine("", func(req *pulumirpc.LogRequest) { show(req.Message) }))
		})
		if err != nil {
			return err
		}
		defer server.Close()
		m := &machine{env: env, parallel: *parallel, context: launch.Context{Project: &task.Project{}, Engine: server.Address, Output: show}}
		m.launcher = launch.New(engine.Site{Dir: env.Dir, Local: true, Env: connect.WithoutCredentials(env.Environ)})
		defer m.launcher.Close()
		m.installer = m.launcher.Installer(m.context)
		m.installer.Again = *again
		return do(ctx, m, args)
	}
}

func (m *machine) openProject() (*project.File, error) {
	file, err := project.Load(m.env.Dir)
	if err == nil {
		*m.context.Project = file.Describe("", "")
	}
	return file, err
}

// needed returns, each once, the plugins that the project names and does not itself hold.
func (m *machine) needed(ctx context.Context) ([]install.Plugin, error) {
	file, err := m.openProject()
	if err != nil {
		return nil, err
	}
	declared, err := file.RemotePackages()
	if err != nil {
		return nil, err
	}
	found, err := m.launcher.Needs(ctx, m.context)
	var plugins []install.Plugin
	for _, p := range slices.Concat(declared, found) {
		own := slices.ContainsFunc(m.context.Project.Plugins, func(own task.Plugin) bool { return own.Name == p.Name })
		if !own && p.Name != "pulumi" && !slices.Contains(plugins, p) {
			plugins = append(plugins, p)
		}
	}
	return plugins, err
}

func (m *machine) installNeeded(ctx context.Context) error {
	plugins, err := m.needed(ctx)
	if err != nil {
		return err
	}
	installs, ctx := errgroup.WithContext(ctx)
	if m.parallel > 0 {
		installs.SetLimit(m.parallel)
	}
	for _, p := range plugins {
		installs.Go(func() error {
			// With no version named, any that is there will do.
			if dir, err := m.installer.Cache.Find(p); err != nil || dir != "" && !m.installer.Again {
				return err
			}
			m.env.UI.Noticef("Installing the %s plugin %s", p.Kind, p)
			_, err := m.installer.Install(ctx, p)
			return err
		})
	}
	return installs.Wait()
}

func (m *machine) keepNeeded(ctx context.Context, list []install.Installed) ([]install.Installed, error) {
	plugins, err := m.needed(ctx)
	return slices.DeleteFunc(list, func(have install.Installed) bool {
		return !slices.ContainsFunc(plugins, func(p install.Plugin) bool {
			dir, _ := m.installer.Cache.Find(p) // One that cannot be named is not installed.
			return dir == have.Dir || strings.HasPrefix(dir, have.Dir+string(filepath.Separator))
		})
	}), err
}
