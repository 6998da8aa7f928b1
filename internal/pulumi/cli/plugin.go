package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
)

func pluginCommands() []command.Command {
	return []command.Command{
		{Name: "plugin install", Args: "[KIND NAME [VERSION]]", MaxArgs: 3, Summary: "Install a plugin, or all that the program needs", Setup: setupPluginInstall,
			Help: "NAME may be a git repository, as in github.com/acme/network@v1.2.0."},
		{Name: "plugin ls", Aliases: []string{"plugin list"}, Summary: "List the installed plugins", Setup: setupPluginList},
		{Name: "plugin rm", Aliases: []string{"plugin remove", "plugin delete"}, Args: "[KIND [NAME [VERSIONS]]]", MaxArgs: 3,
			Summary: "Remove installed plugins", Setup: setupPluginRemove},
		{Name: "install", Summary: "Install the program's packages and plugins", Setup: setupInstall},
	}
}

func setupPluginInstall(flags *command.Flags) command.Action {
	server := flags.String("server", "", "Download it from `URL`.")
	checksum := flags.String("checksum", "", "Refuse an archive whose SHA-256 is not `HEX`.")
	file := flags.String("file", "", "Take it from `PATH`: an archive, a folder or an executable.")
	flags.Alias("f", "file")
	flags.Bool("exact", false, "") // No other version is ever taken for the one that is named.
	return onMachine(flags, func(ctx context.Context, m *machine, args []string) error {
		if len(args) == 0 && *server+*checksum+*file == "" {
			return m.installNeeded(ctx)
		}
		p, err := namedPlugin(args, *server)
		if err != nil {
			return err
		}
		p.Checksum = *checksum
		if *file == "" {
			p, err = m.installer.Install(ctx, p)
		} else {
			p, err = m.installer.InstallFile(ctx, p, m.env.Path(*file))
		}
		if err == nil {
			m.env.UI.Noticef("The %s plugin %s is installed.", p.Kind, p)
		}
		return err
	})
}

func namedPlugin(args []string, server string) (install.Plugin, error) {
	if len(args) < 2 {
		return install.Plugin{}, errors.New("name the plugin's kind and name, as in: plugin install resource aws 7.0.0")
	}
	p, err := install.Parse(args[0], args[1])
	switch {
	case err != nil:
		return p, err
	case len(args) > 2 && p.Version != "":
		return p, errors.New("the version is given twice")
	case server != "" && p.Server != "":
		return p, errors.New("--server cannot be used for a plugin that is named by its repository")
	}
	p.Version = cmp.Or(p.Version, strings.Join(args[2:], ""))
	p.Server = cmp.Or(p.Server, server)
	return p, nil
}

func setupInstall(flags *command.Flags) command.Action {
	noDependencies := flags.Bool("no-dependencies", false, "Leave out the packages of the program's language.")
	noPlugins := flags.Bool("no-plugins", false, "Leave out the plugins.")
	flags.Refuse("use-language-version-tools", "Put the language's tools on PATH.")
	return onMachine(flags, func(ctx context.Context, m *machine, _ []string) error {
		file, err := m.openProject()
		if err != nil {
			return err
		}
		if !*noDependencies {
			if err := file.CheckSDKs(); err != nil {
				return err
			}
			m.env.UI.Noticef("Installing the program's packages")
			if err := m.launcher.InstallDependencies(ctx, m.context); err != nil {
				return err
			}
		}
		if *noPlugins {
			return nil
		}
		return m.installNeeded(ctx)
	})
}

// pluginEntry is an item in the JSON of `pulumi plugin ls`.
type pluginEntry struct {
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	Version   string    `json:"version"`
	Size      int64     `json:"size"`
	Installed time.Time `json:"installTime"`
	Used      time.Time `json:"lastUsedTime,omitzero"`
}

func setupPluginList(flags *command.Flags) command.Action {
	asJSON := flags.Bool("json", false, "Write JSON.")
	format := flags.String("output", "default", "")
	onlyNeeded := flags.Bool("project", false, "List only those that the program needs.")
	flags.Alias("p", "project")
	return onMachine(flags, func(ctx context.Context, m *machine, _ []string) error {
		if *format != "default" && *format != "json" {
			return errors.New("--output takes default or json")
		}
		list, err := m.installer.Cache.List()
		if err == nil && *onlyNeeded {
			list, err = m.keepNeeded(ctx, list)
		}
		if err != nil {
			return err
		}
		entries := []pluginEntry{}
		var rows [][]string
		for _, p := range list {
			size, installed, used := p.Describe()
			entries = append(entries, pluginEntry{p.Name, p.Kind, p.Version.String(), size, installed.UTC().Truncate(time.Millisecond), used.UTC().Truncate(time.Millisecond)})
			rows = append(rows, []string{p.Name, p.Kind, p.Version.String(), fmt.Sprintf("%.1f MB", float64(size)/1e6), installed.Format(time.DateOnly)})
		}
		if *asJSON || *format == "json" {
			return m.env.UI.JSON(entries)
		}
		m.env.UI.Table([]string{"NAME", "KIND", "VERSION", "SIZE", "INSTALLED"}, rows)
		return nil
	})
}

func setupPluginRemove(flags *command.Flags) command.Action {
	all := flags.Bool("all", false, "Remove every plugin.")
	flags.Alias("a", "all")
	yes := flags.Bool("yes", false, "Do not ask.")
	flags.Alias("y", "yes")
	return onMachine(flags, func(ctx context.Context, m *machine, args []string) error {
		if len(args) == 0 && !*all {
			return errors.New("name the plugins to remove, or pass --all")
		}
		going, err := m.matching(args)
		if err != nil || len(going) == 0 {
			return err
		}
		if !*yes {
			if err := m.confirmRemoval(ctx, going); err != nil {
				return err
			}
		}
		for _, p := range going {
			if err := p.Remove(ctx); err != nil {
				return err
			}
			m.env.UI.Printf("removed: %s %s-%s\n", p.Kind, p.Name, p.Version)
		}
		return nil
	})
}

// matching returns the installed plugins of a kind, a name and a range of versions, as far as these are given.
func (m *machine) matching(args []string) ([]install.Installed, error) {
	inRange := func(semver.Version) bool { return true }
	var err error
	if len(args) > 0 {
		err = install.CheckKind(args[0])
	}
	if err == nil && len(args) > 2 {
		inRange, err = semver.ParseRange(strings.TrimPrefix(args[2], "v"))
	}
	if err != nil {
		return nil, err
	}
	list, err := m.installer.Cache.List()
	list = slices.DeleteFunc(list, func(p install.Installed) bool {
		return len(args) > 0 && p.Kind != args[0] || len(args) > 1 && p.Name != args[1] || !inRange(p.Version)
	})
	if err == nil && len(list) == 0 {
		m.env.UI.Noticef("No such plugin is installed.")
	}
	return list, err
}

func (m *machine) confirmRemoval(ctx context.Context, going []install.Installed) error {
	if !m.env.UI.Interactive() {
		return withExit(exitUsage, errors.New("--yes must be passed in to proceed when running in non-interactive mode"))
	}
	for _, p := range going {
		m.env.UI.Printf("  %s %s %s\n", p.Kind, p.Name, p.Version)
	}
	yes, err := m.env.UI.Confirm(ctx, "Remove these plugins?", "Only 'yes' will be accepted.")
	if err == nil && !yes {
		return errors.New("no plugin was removed")
	}
	return err
}
