package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var versionCommand = command.Command{
	Name:    "version",
	Summary: "Show the versions of Flotilla and its providers",
	Setup: func(f *command.Flags) command.Action {
		asJSON := f.Bool("json", false, "Write them as JSON.")
		return func(_ context.Context, env *command.Env, _ []string) error {
			// A damaged lock file is no reason to withhold our own version.
			locks, _ := lockfile.Read(env.Dir)
			providers := map[string]string{}
			for source, lock := range locks {
				providers[source] = lock.Version.String()
			}
			if *asJSON {
				return env.UI.JSON(map[string]any{
					"flotilla_version": env.Version, "terraform_version": tfstate.LanguageVersion,
					"platform": install.Platform, "provider_selections": providers,
				})
			}
			env.UI.Printf("Flotilla %s\non %s, compatible with OpenTofu v%s\n", env.Version, install.Platform, tfstate.LanguageVersion)
			for _, source := range slices.Sorted(maps.Keys(providers)) {
				env.UI.Printf("+ provider %s v%s\n", source, providers[source])
			}
			return nil
		}
	},
}
