package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
)

// testProvider is a provider or mock_provider block of a test file.
type testProvider struct {
	*Provider
	// mock is nil for a real provider.
	mock *mockProvider
}

type mockProvider struct {
	// defaults is keyed by mode and type, without a name.
	defaults  map[addrs.Resource]cty.Value
	overrides overrides
}

// override is an override_resource, override_data or override_module block.
type override struct {
	// target stands for all instances wherever it has no key.
	target addrs.Target
	// values is an object of attributes, or of a module's outputs.
	values cty.Value
	at     hcl.Range
}

type overrides []*override

var (
	mockProviderSchema = schemaOf("source override_during", "mock_resource type", "mock_data type", "override_resource", "override_data")
	mockSchema         = schemaOf("defaults override_during")
	overrideSchemas    = map[string]*hcl.BodySchema{
		"override_resource": schemaOf("target! values override_during"),
		"override_data":     schemaOf("target! values override_during"),
		"override_module":   schemaOf("target! outputs override_during"),
	}
)

func (d *testDecoder) testProviders(content *hcl.BodyContent) map[addrs.LocalProviderConfig]*testProvider {
	// The blocks are read as a module's are, so that both kinds share one set of names.
	d.module = newModule("")
	mocks := map[hcl.Range]*mockProvider{}
	for _, block := range content.Blocks {
		switch block.Type {
		case "provider":
			d.provider(block)
		case "mock_provider":
			inner, rest, diags := block.Body.PartialContent(mockProviderSchema)
			d.add(diags)
			mocks[block.DefRange] = d.mockProvider(inner)
			d.provider(&hcl.Block{Labels: block.Labels, LabelRanges: block.LabelRanges, DefRange: block.DefRange, Body: rest})
		}
	}
	all := map[addrs.LocalProviderConfig]*testProvider{}
	for _, p := range inOrder(d.module.Providers) {
		all[p.Addr] = &testProvider{p, mocks[p.DeclRange]}
		if all[p.Addr].mock != nil {
			d.content(p.Config, &hcl.BodySchema{})
		}
	}
	return all
}

func (d *testDecoder) mockProvider(content *hcl.BodyContent) *mockProvider {
	d.terraformOnly(content, "source")
	d.overrideDuring(content)
	mock := &mockProvider{defaults: map[addrs.Resource]cty.Value{}, overrides: d.overrides(content)}
	for _, block := range content.Blocks {
		kind, isMock := strings.CutPrefix(block.Type, "mock_")
		if !isMock {
			continue
		}
		key := addrs.Resource{Mode: addrs.ModeOf(kind), Type: block.Labels[0]}
		if _, taken := mock.defaults[key]; taken {
			d.errorf(block.DefRange, "Duplicate "+block.Type+" block", "This provider already has one for %s.", key.Type)
		}
		inner := d.content(block.Body, mockSchema)
		d.overrideDuring(inner)
		mock.defaults[key] = d.object(inner, "defaults")
	}
	return mock
}

// overrideDuring accepts the one setting under which Terraform's mocks act as OpenTofu's do.
func (d *testDecoder) overrideDuring(content *hcl.BodyContent) {
	if d.choice(content, "override_during", "plan", "apply") {
		d.errorf(content.Attributes["override_during"].Range, TerraformOnly,
			"Mocked values are always known in the plan, as under OpenTofu, so override_during = apply is not supported.")
	}
}

// object evaluates an argument that may call functions, but refer to nothing.
func (d *testDecoder) object(content *hcl.BodyContent, name string) cty.Value {
	expr := expression(content, name)
	if expr == nil {
		return cty.EmptyObjectVal
	}
	var ctx *hcl.EvalContext
	// As under OpenTofu, the strings of a JSON file are no templates here.
	if _, native := expr.(hclsyntax.Expression); native {
		ctx = &hcl.EvalContext{Functions: funcs.Table(funcs.Options{PureOnly: true})}
	}
	value, diags := expr.Value(ctx)
	switch {
	case !d.add(diags):
	case !value.Type().IsObjectType() || value.IsNull() || value.IsMarked():
		d.errorf(expr.Range(), "Object expected", "The argument %q must be an object.", name)
	case !value.IsWhollyKnown():
		d.errorf(expr.Range(), "Invalid mock value", "The argument %q must be the same in a plan and its apply, and so cannot use the clock or chance.", name)
	default:
		return value
	}
	return cty.EmptyObjectVal
}

func (d *testDecoder) overrides(content *hcl.BodyContent) (all overrides) {
	for _, block := range content.Blocks {
		if overrideSchemas[block.Type] == nil {
			continue
		}
		o := d.overrideBlock(block)
		if o == nil {
			continue
		}
		if first := all.of(o.target); first != nil {
			d.errorf(o.at, "Duplicate "+block.Type+" block", "%s is already overridden at %s.", o.target, first.at)
		}
		all = append(all, o)
	}
	return all
}

// wildcard finds [*] in an address, and the quoted keys in which it means nothing.
var wildcard = regexp.MustCompile(`"(\\.|[^"\\])*"|\[\s*\*\s*\]`)

// overrideBlock is nil after an error.
func (d *testDecoder) overrideBlock(block *hcl.Block) *override {
	content := d.content(block.Body, overrideSchemas[block.Type])
	d.overrideDuring(content)
	expr := expression(content, "target")
	if expr == nil {
		return nil
	}
	text := string(expr.Range().SliceBytes(d.source))
	if _, native := expr.(hclsyntax.Expression); !native && !d.constant(content, "target", &text) {
		return nil
	}
	target, err := addrs.ParseTarget(wildcard.ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(found, "[") {
			return ""
		}
		return found
	}))
	kind := strings.TrimPrefix(block.Type, "override_")
	switch isModule := kind == "module"; {
	case err != nil:
		d.errorf(expr.Range(), "Invalid override target", "%s", err)
	case target.IsModule() != isModule || target.Resource.Mode != addrs.ModeOf(kind):
		d.errorf(expr.Range(), "Invalid override target", "%s cannot be the target of an %s block.", target, block.Type)
	case isModule && target.Module != target.Module.Module().Unkeyed():
		d.errorf(expr.Range(), "Invalid override target", "A module is overridden with all its instances, so its address takes no key.")
	case isModule:
		return &override{target, d.object(content, "outputs"), expr.Range()}
	default:
		return &override{target, d.object(content, "values"), expr.Range()}
	}
	return nil
}

// of finds the block with just this target, or nil.
func (all overrides) of(target addrs.Target) *override {
	if i := slices.IndexFunc(all, func(o *override) bool { return o.target == target }); i >= 0 {
		return all[i]
	}
	return nil
}

// closest finds the block that names an instance most closely, or nil. An outer key counts
// for more than all those after it.
func (all overrides) closest(instance addrs.Instance) (found *override) {
	var best []int
	for _, o := range all {
		if o.target.Instance().Config() != instance.Config() {
			continue
		}
		if rank, ok := matchKeys(keysOf(o.target.Instance()), keysOf(instance)); ok && slices.Compare(rank, best) > 0 {
			found = o
			best = rank
		}
	}
	return found
}

func keysOf(i addrs.Instance) (keys []addrs.Key) {
	for _, step := range i.Module.Steps() {
		keys = append(keys, step.Key)
	}
	return append(keys, i.Key)
}

// matchKeys gives 1 for each key that a pattern names outright, and 0 for each that it leaves open.
func matchKeys(pattern, keys []addrs.Key) (rank []int, ok bool) {
	for i, key := range pattern {
		switch key {
		case addrs.NoKey:
			rank = append(rank, 0)
		case keys[i]:
			rank = append(rank, 1)
		default:
			return nil, false
		}
	}
	return rank, true
}
