package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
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
					"flotilla_version": env.Version, "terraform_version": config.LanguageVersion,
					"platform": install.Platform, "provider_selections": providers,
				})
			}
			// Terragrunt takes the kind of tool, and its version, from the first two words.
			if env.StandsInFor() == "" {
				env.UI.Printf("OpenTofu v%s compatible\nFlotilla %s\non %s\n", config.LanguageVersion, env.Version, install.Platform)
			} else {
				env.UI.Printf("OpenTofu v%s\non %s\nFlotilla %s\n", config.LanguageVersion, install.Platform, env.Version)
			}
			for _, source := range slices.Sorted(maps.Keys(providers)) {
				env.UI.Printf("+ provider %s v%s\n", source, providers[source])
			}
			return nil
		}
	},
}
