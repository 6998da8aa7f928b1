package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

var providersCommand = command.Command{
	Name:     "providers",
	Summary:  "Show the providers that the configuration and the state need",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		o := new(options)
		o.varFlags(f)
		f.Refuse("test-directory", "Test files are not read.")
		return func(ctx context.Context, env *command.Env, _ []string) error { return listProviders(ctx, env, o) }
	},
}

func listProviders(ctx context.Context, env *command.Env, o *options) error {
	f, err := openConfig(env, o)
	if err != nil {
		return err
	}
	if err := f.requireFiles(); err != nil {
		return err
	}
	state, err := f.readState(ctx, "providers")
	if err != nil {
		return err
	}
	env.UI.Printf("\nProviders required by configuration:\n.\n%s\n", providerTree(f.config, ""))
	inState := map[string]bool{}
	for _, object := range state.Objects {
		if stored, err := addrs.ParseProviderConfig(object.Provider); err == nil {
			inState[stored.Provider.String()] = true
		}
	}
	if len(inState) > 0 {
		env.UI.Printf("Providers required by state:\n\n")
	}
	for _, source := range slices.Sorted(maps.Keys(inState)) {
		env.UI.Printf("    provider[%s]\n\n", source)
	}
	return nil
}

func providerTree(c *config.Config, indent string) string {
	constraints := map[string][]string{}
	need := func(p addrs.Provider, version string) {
		list := constraints[p.String()]
		if version != "" {
			list = append(list, version)
		}
		constraints[p.String()] = list
	}
	for _, required := range c.Module.RequiredProviders {
		need(required.Source, required.Version)
	}
	for _, provider := range c.Module.Providers {
		need(provider.Source, provider.Version)
	}
	for _, resource := range c.Module.Resources {
		need(resource.Provider, "")
	}

	var tree strings.Builder
	left := len(constraints) + len(c.Children)
	branch := func(label string) (below string) {
		fork, below := "├── ", "│   "
		if left--; left == 0 {
			fork, below = "└── ", "    "
		}
		tree.WriteString(indent + fork + strings.TrimSpace(label) + "\n")
		return indent + below
	}
	for _, source := range slices.Sorted(maps.Keys(constraints)) {
		allowed, _ := versions.ParseConstraints(constraints[source]...)
		branch("provider[" + source + "] " + allowed.String())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Children)) {
		below := branch("module." + name)
		tree.WriteString(providerTree(c.Children[name], below))
	}
	return tree.String()
}
