package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/testcmd"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/tfflags"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

// testCommand does not connect: it always runs on the embedded fleet, in a store of its own.
var testCommand = command.Command{
	Name:    "test",
	Summary: "Run the module's tests",
	Help: "It runs the .tftest.hcl and .tofutest.hcl files of this folder and of the test directory, on this machine. " +
		"What is not mocked is really made, and is destroyed at the end of each file. The folder's own state and backend are not used.",
	Setup: func(f *command.Flags) command.Action {
		t := new(tester)
		t.varFlags(f)
		t.diagnosticFlags(f)
		tfflags.TestDir(f, &t.dir)
		t.filters = f.Strings("filter", "Run only the test `FILE`. May be repeated.")
		f.BoolVar(&t.json, "json", false, "Write messages as lines of JSON.")
		f.BoolVar(&t.verbose, "verbose", false, "Show the plan or the state of each run block.")
		for _, name := range []string{"junit-xml", "cloud-run", "parallelism"} {
			f.Refuse(name, "Only Terraform's tests have it.")
		}
		return t.run
	},
}

type tester struct {
	options
	dir     string
	filters *[]string
	verbose bool
}

func (t *tester) run(ctx context.Context, env *command.Env, _ []string) error {
	o := testcmd.Options{Filters: *t.filters, Verbose: t.verbose, Render: renderOptions(env, &t.options)}
	if t.json {
		jsonstream.Start(env.UI, env.Version)
	}
	f, err := openConfig(env, &t.options)
	if err != nil {
		return err
	}
	suite, diags := f.readSuite(t.dir)
	more, problems := config.TestInputs(f.Dir, t.dir)
	o.Suite = suite
	o.Inputs = slices.Concat(f.inputs, more)
	if err := env.Check(slices.Concat(f.complete(&o.Base), diags, problems, o.Inputs.Check())); err != nil {
		return err
	}
	if env.Getenv("FLOTILLA_NATS_URL") != "" {
		env.UI.Noticef("Tests run on this machine, with its credentials, and not on the fleet.")
	}
	o.Main = config.Collected{Config: f.config, Bundle: f.bundle}
	o.Policy = f.policy.Source
	o.Site = f.site()
	o.Cipher = f.cipher()
	return testcmd.Run(ctx, env, o)
}

func (f *folder) readSuite(testDir string) (*config.Suite, diag.List) {
	suite, diags := config.ReadSuite(f.Dir, testDir)
	return suite, append(diags, suite.CollectModules(f.Dir, config.Options{DataDir: f.dataDir, Workspace: f.workspace, Inputs: f.inputs})...)
}

// testValidations checks the test files, and gives the inputs that validate the local modules which they run.
func (f *folder) testValidations(testDir string, main job.Input) ([]*job.Input, diag.List) {
	suite, diags := f.readSuite(testDir)
	for i := range diags {
		// Such a file is not wrong, and only "flotilla test" cannot go on with it.
		diags[i].Warning = diags[i].Warning || diags[i].Summary == config.TerraformOnly
	}
	byFolder := map[string]*job.Input{}
	for run, module := range suite.Modules {
		if strings.HasPrefix(run.Module.Source, ".") && module.Bundle.Root != "." {
			in := main
			in.Bundle = module.Bundle
			byFolder[module.Bundle.Root] = &in
		}
	}
	var inputs []*job.Input
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		inputs = append(inputs, byFolder[folder])
	}
	return inputs, diags
}
