package cli

import (
	"context"
	"encoding/json"
	"os"
	"path"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonplan"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

var schemaCommands = []command.Command{{
	Name:    "providers schema",
	Summary: "Write the schemas of the installed providers as JSON",
	Help:    "It starts each provider on this machine, and needs no state, credentials or fleet.",
	Setup: func(flags *command.Flags) command.Action {
		o := new(options)
		o.varFlags(flags)
		return jsonOnly(flags, func(ctx context.Context, env *command.Env) (any, error) { return providerSchemas(ctx, env, o) })
	},
}, {
	Name:    "metadata functions",
	Summary: "Write the signatures of the language's functions as JSON",
	Setup: func(flags *command.Flags) command.Action {
		return jsonOnly(flags, func(context.Context, *command.Env) (any, error) { return jsonplan.Functions(), nil })
	},
}}

// jsonOnly makes the action of a command that has no form for people.
func jsonOnly(flags *command.Flags, describe func(context.Context, *command.Env) (any, error)) command.Action {
	asJSON := flags.Bool("json", false, "Write JSON. It is required.")
	return func(ctx context.Context, env *command.Env, _ []string) error {
		if !*asJSON {
			return command.Errorf("JSON output required", "This command requires the -json flag.")
		}
		document, err := describe(ctx, env)
		if err != nil {
			return err
		}
		text, err := json.Marshal(document)
		if err != nil {
			return err
		}
		return printJSON(env, text)
	}
}

func providerSchemas(ctx context.Context, env *command.Env, o *options) (any, error) {
	f, err := openConfig(env, o)
	if err != nil {
		return nil, err
	}
	// The lock file has the state's providers too, so the state need not be read.
	in := new(job.Input)
	if err := f.complete(in).Err(); err != nil {
		return nil, err
	}
	schemas := map[string]any{}
	if usesBuiltIn(f.config) {
		schemas[addrs.BuiltIn.String()] = jsonplan.BuiltinProvider()
	}
	for source, selection := range in.Providers {
		if schemas[source], err = describeProvider(ctx, env, selection); err != nil {
			return nil, command.Errorf("Failed to load the schema of "+source, "%v", err)
		}
	}
	document := map[string]any{"format_version": "1.0"}
	if len(schemas) > 0 {
		document["provider_schemas"] = schemas
	}
	return document, nil
}

func usesBuiltIn(tree *config.Config) bool {
	for c := range tree.All() {
		for _, required := range c.Module.RequiredProviders {
			if required.Source.IsBuiltIn() {
				return true
			}
		}
		for _, resource := range c.Module.Resources {
			if resource.Provider.IsBuiltIn() {
				return true
			}
		}
	}
	return false
}

func describeProvider(ctx context.Context, env *command.Env, selection install.Selection) (any, error) {
	// Only a development override leaves anything in the cache: its hash.
	cache, err := os.MkdirTemp("", "flotilla-schema-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(cache)
	site := engine.Site{Dir: env.Dir, Local: true, CacheDir: cache, Env: connect.WithoutCredentials(env.Environ)}
	binary, err := install.Locate(ctx, selection, site)
	if err != nil {
		return nil, err
	}
	process, err := plugin.Start(ctx, plugin.Command{
		Path: binary.Path, Running: binary.Running, Dir: site.Dir, Env: site.Env, Type: path.Base(selection.Source), Attended: true,
	})
	if err != nil {
		return nil, err
	}
	defer process.Close()
	catalog, err := process.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	return catalog.Describe()
}
