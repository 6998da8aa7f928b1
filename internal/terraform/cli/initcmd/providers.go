package initcmd

import (
	"context"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

var lockCommand = command.Command{
	Name: "providers lock", Args: "[PROVIDER...]", MaxArgs: -1,
	Summary: "Record providers' checksums in the lock file, for any platform",
	Help:    "It asks each provider's own registry, whatever the CLI configuration says, and installs nothing.",
	Setup: func(flags *command.Flags) command.Action {
		folderMirror := flags.String("fs-mirror", "", "Ask the filesystem mirror at `PATH` instead.")
		networkMirror := flags.String("net-mirror", "", "Ask the network mirror at `URL` instead.")
		flags.Refuse("oci-mirror", "Use -net-mirror or -fs-mirror.")
		return survey(flags, func(ctx context.Context, env *command.Env, s install.Survey, required install.Requirements, args []string) diag.List {
			switch {
			case *folderMirror != "" && *networkMirror != "":
				return diag.Errorf("Invalid installation method options", "The -fs-mirror and -net-mirror options are mutually exclusive.")
			case *folderMirror != "":
				s.From = cliconfig.Method{Kind: cliconfig.FilesystemMirror, Location: env.Path(*folderMirror)}
			case strings.HasPrefix(*networkMirror, "https://"):
				s.From = cliconfig.Method{Kind: cliconfig.NetworkMirror, Location: *networkMirror}
			case *networkMirror != "":
				return diag.Errorf("Invalid network mirror URL", "The -net-mirror option requires an https: URL.")
			}
			chosen, diags := choose(required, args)
			if diags.HasErrors() {
				return diags
			}
			return install.Lock(ctx, s, chosen)
		})
	},
}

var mirrorCommand = command.Command{
	Name: "providers mirror", Args: "FOLDER", MinArgs: 1, MaxArgs: 1,
	Summary: "Copy the providers that a configuration needs into a mirror",
	Help:    "They come from their own registries. The folder serves as a filesystem mirror, and behind a web server as a network mirror.",
	Setup: func(flags *command.Flags) command.Action {
		locked := flags.Bool("lock-file", true, "Take the newest versions allowed, whatever is locked.")
		return survey(flags, func(ctx context.Context, env *command.Env, s install.Survey, required install.Requirements, args []string) diag.List {
			return install.Mirror(ctx, s, required, env.Path(args[0]), !*locked)
		})
	},
}

type surveyor func(ctx context.Context, env *command.Env, s install.Survey, required install.Requirements, args []string) diag.List

// survey makes the action of a command that fetches the configuration's providers.
func survey(flags *command.Flags, work surveyor) command.Action {
	platforms := flags.Strings("platform", "Fetch the packages for `OS_ARCH`, such as linux_amd64. May be repeated. The default is this machine's.")
	open := folderFlags(flags)
	return func(ctx context.Context, env *command.Env, args []string) error {
		f, err := open(env)
		if err != nil {
			return f.end(err)
		}
		tree, err := f.collect(nil)
		if err != nil {
			return f.end(err)
		}
		s := install.Survey{Options: install.Options{Dir: env.Dir, Config: f.config, Say: f.say}, Platforms: *platforms}
		return f.end(f.check(work(ctx, env, s, f.suite.Requirements(tree), args)))
	}
}

// choose gives the requirements on the providers that are named, or all if none is.
func choose(required install.Requirements, names []string) (install.Requirements, diag.List) {
	if len(names) == 0 {
		return required, nil
	}
	chosen := install.Requirements{}
	for _, name := range names {
		provider, err := addrs.ParseProvider(name)
		if err != nil {
			return nil, diag.Errorf("Invalid provider argument", "%v", err)
		}
		constraints, ok := required[provider.String()]
		if !ok {
			return nil, diag.Errorf("Invalid provider argument", "The provider %s is not required by the current configuration.", provider)
		}
		chosen[provider.String()] = constraints
	}
	return chosen, nil
}
