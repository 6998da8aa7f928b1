package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/tfflags"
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
		testDir := new(string)
		tfflags.TestDir(f, testDir)
		return func(ctx context.Context, env *command.Env, _ []string) error {
			return listProviders(ctx, env, o, *testDir)
		}
	},
}

func listProviders(ctx context.Context, env *command.Env, o *options, testDir string) error {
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
	// A test file that cannot be read is left out; "flotilla validate" says why.
	suite, _ := f.readSuite(testDir)
	env.UI.Printf("\nProviders required by configuration:\n.\n%s\n", drawTree(providerTree(f.config, testBranches(suite, f.config.Module)), ""))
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

type branch struct {
	label string
	below []branch
}

// providerTree lists a module's providers, then its tests, and then the modules that it calls.
func providerTree(c *config.Config, tests []branch) []branch {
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

	tree := append(providerBranches(constraints), tests...)
	for _, name := range slices.Sorted(maps.Keys(c.Children)) {
		tree = append(tree, branch{"module." + name, providerTree(c.Children[name], nil)})
	}
	return tree
}

func providerBranches(constraints map[string][]string) (branches []branch) {
	for _, source := range slices.Sorted(maps.Keys(constraints)) {
		allowed, _ := versions.ParseConstraints(constraints[source]...)
		branches = append(branches, branch{label: strings.TrimSpace("provider[" + source + "] " + allowed.String())})
	}
	return branches
}

func testBranches(suite *config.Suite, root *config.Module) (files []branch) {
	for _, file := range suite.Files {
		below := providerBranches(file.Requirements(root))
		for _, run := range file.Runs {
			if module, ok := suite.Modules[run]; ok {
				below = append(below, branch{"run." + run.Name, providerTree(module.Config, nil)})
			}
		}
		files = append(files, branch{file.Key(), below})
	}
	return files
}

func drawTree(branches []branch, indent string) string {
	var tree strings.Builder
	for i, b := range branches {
		fork, below := "├── ", "│   "
		if i == len(branches)-1 {
			fork, below = "└── ", "    "
		}
		tree.WriteString(indent + fork + b.label + "\n" + drawTree(b.below, indent+below))
	}
	return tree.String()
}
