package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// TestFile is a .tftest.hcl file, or one of its kin.
type TestFile struct {
	// File has a Name that is relative to the configuration's folder.
	File
	Variables hcl.Attributes
	Runs      []*TestRun

	providers map[addrs.LocalProviderConfig]*testProvider
	overrides overrides
}

// TestRun is a run block.
type TestRun struct {
	Name string
	// PlanOnly is command = plan.
	PlanOnly bool

	RefreshOnly, SkipRefresh bool
	Targets, Replace         []string

	Variables hcl.Attributes
	Asserts   []*CheckRule
	Expected  []ExpectedFailure
	// Module is nil if the run tests the folder's own configuration.
	Module *TestModule
	// StateKey is shared by the runs of a file that work on the same objects.
	StateKey  string
	DeclRange hcl.Range

	index     int
	providers []PassedProvider
	overrides overrides
}

// TestModule is the module block of a run.
type TestModule struct {
	Source, Version string
	Range           hcl.Range
}

// ExpectedFailure is an entry of expect_failures.
type ExpectedFailure struct {
	// Address is such as "var.a", "output.b", "check.c" or "data.d.e[0]".
	Address string
	Range   hcl.Range
}

// TerraformOnly is the summary of the error for a form that only Terraform's tests have.
const TerraformOnly = "Unsupported feature of Terraform's tests"

var (
	testFileSchema = schemaOf("", "run name", "variables", "provider name", "mock_provider name",
		"override_resource", "override_data", "override_module", "test", "variable name")
	runSchema = schemaOf("command providers expect_failures state_key parallel skip_cleanup",
		"plan_options", "assert", "variables", "module", "override_resource", "override_data", "override_module", "backend type")
	planOptionsSchema = schemaOf("mode refresh replace target")
	testModuleSchema  = schemaOf("source! version")
)

// testDecoder builds one TestFile.
type testDecoder struct {
	decoder
	source []byte
}

func parseTestFile(f File) (*TestFile, diag.List) {
	parsed, diags := syntax.Parse(f.Name, f.Data)
	if diags.HasErrors() {
		return nil, diags
	}
	d := testDecoder{source: parsed.Bytes}
	content := d.content(parsed.Body, testFileSchema)
	d.terraformOnly(content, "test", "variable")
	file := &TestFile{File: f, Variables: d.variables(content), providers: d.testProviders(content), overrides: d.overrides(content)}
	for i, block := range content.Blocks.OfType("run") {
		run := d.run(block)
		run.index = i
		file.Runs = append(file.Runs, run)
	}
	return file, d.diags
}

func (d *testDecoder) terraformOnly(content *hcl.BodyContent, names ...string) {
	const detail = "OpenTofu's tests have no %q %s here, and neither have Flotilla's."
	for _, name := range names {
		if attr := content.Attributes[name]; attr != nil {
			d.errorf(attr.NameRange, TerraformOnly, detail, name, "argument")
		}
		for _, block := range content.Blocks.OfType(name) {
			d.errorf(block.DefRange, TerraformOnly, detail, name, "block")
		}
	}
}

func (d *testDecoder) variables(content *hcl.BodyContent) hcl.Attributes {
	block := d.single(content, "variables")
	if block == nil {
		return nil
	}
	attrs, diags := block.Body.JustAttributes()
	d.add(diags)
	return attrs
}

func (d *testDecoder) run(block *hcl.Block) *TestRun {
	content := d.content(block.Body, runSchema)
	d.terraformOnly(content, "parallel", "skip_cleanup", "backend")
	d.checkName(block.Labels[0], "run block name", block.LabelRanges[0])
	run := &TestRun{
		Name:      block.Labels[0],
		PlanOnly:  d.choice(content, "command", "apply", "plan"),
		Variables: d.variables(content),
		Asserts:   d.rules(content, "assert"),
		DeclRange: block.DefRange,
		overrides: d.overrides(content),
	}
	if expr := expression(content, "providers"); expr != nil {
		run.providers = d.passedProviders(expr)
	}
	if options := d.single(content, "plan_options"); options != nil {
		d.planOptions(run, d.content(options.Body, planOptionsSchema))
	}
	if module := d.single(content, "module"); module != nil {
		run.Module = d.testModule(module)
		run.StateKey = run.Module.Source
	}
	d.constant(content, "state_key", &run.StateKey)
	for _, expr := range d.list(content, "expect_failures") {
		run.Expected = append(run.Expected, ExpectedFailure{d.checkable(expr), expr.Range()})
	}
	return run
}

func (d *testDecoder) planOptions(run *TestRun, content *hcl.BodyContent) {
	refresh := true
	d.constant(content, "refresh", &refresh)
	run.SkipRefresh = !refresh
	run.RefreshOnly = d.choice(content, "mode", "normal", "refresh-only")
	if run.RefreshOnly && run.SkipRefresh {
		d.errorf(content.Attributes["refresh"].Range, "Incompatible plan options", "With mode = refresh-only and refresh = false there would be nothing to do.")
	}
	run.Targets = d.addresses(content, "target")
	run.Replace = d.addresses(content, "replace")
}

func (d *testDecoder) addresses(content *hcl.BodyContent, name string) (all []string) {
	for _, expr := range d.list(content, name) {
		traversal, diags := hcl.AbsTraversalForExpr(d.unquoted(expr))
		if !d.add(diags) {
			continue
		}
		target, diags := addrs.TargetFromTraversal(traversal)
		if d.add(diags) {
			all = append(all, target.String())
		}
	}
	return all
}

func (d *testDecoder) testModule(block *hcl.Block) *TestModule {
	content := d.content(block.Body, testModuleSchema)
	m := &TestModule{Range: block.DefRange}
	if d.constant(content, "source", &m.Source) {
		m.Range = content.Attributes["source"].Expr.Range()
	}
	if expr := expression(content, "version"); expr != nil {
		m.Version, _ = d.constraint(expr)
	}
	return m
}

// checkable gives the address of something that has conditions.
func (d *testDecoder) checkable(expr hcl.Expression) string {
	traversal, diags := hcl.AbsTraversalForExpr(d.unquoted(expr))
	if !d.add(diags) {
		return ""
	}
	// An output or a check reads as a resource of that type, and is spelled the same.
	ref, diags := addrs.ParseReference(traversal)
	if d.add(diags) && !slices.Contains([]addrs.RefKind{addrs.RefResource, addrs.RefVar}, ref.Kind) {
		d.errorf(expr.Range(), "Invalid `expect_failures` reference",
			"%s has no conditions. Name an input variable, an output, a check block, a resource or a data source of the module under test.", ref.Subject)
	}
	return ref.String()
}
