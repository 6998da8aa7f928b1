package jsonplan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

// describer turns a configuration into its document.
type describer struct {
	schemas   map[string]*schema.Provider
	providers object
	// outline leaves out all expressions, and the modules that are called.
	outline bool
}

// Configuration gives the document of a whole configuration.
func Configuration(root *config.Config, schemas map[string]*schema.Provider) ([]byte, error) {
	return json.Marshal(configuration(root, schemas))
}

// Module gives the outline of one module, which needs neither schemas nor its children.
func Module(c *config.Config) ([]byte, error) {
	return json.Marshal(describer{providers: object{}, outline: true}.document(c))
}

func configuration(root *config.Config, schemas map[string]*schema.Provider) object {
	return describer{schemas: schemas, providers: object{}}.document(root)
}

func (d describer) document(root *config.Config) object {
	document := object{"root_module": d.module(root)}
	putEach(document, "provider_config", d.providers)
	return document
}

// provider describes the configuration that a module's name for it stands for,
// and returns its key.
func (d describer) provider(c *config.Config, local addrs.LocalProviderConfig) string {
	address := c.ResolveProvider(local)
	owner := c.Root().Descendant(address.Module)
	block := c.Root().ProviderBlock(address)
	name := addrs.LocalProviderConfig{Name: owner.Module.LocalName(address.Provider), Alias: address.Alias}
	switch below := belowGap(c, owner, address.Provider); {
	case below != nil:
		owner = below
		name = addrs.LocalProviderConfig{Name: below.Module.LocalName(address.Provider)}
		block = nil
	case block != nil:
		name = block.Addr
	case owner != c && !mentions(owner.Module, address.Provider):
		// An implied configuration is listed under the module that needs it.
		if c.Parent != owner && mentions(c.Parent.Module, address.Provider) {
			return d.provider(c.Parent, addrs.LocalProviderConfig{Name: c.Parent.Module.LocalName(address.Provider)})
		}
		owner, name = c, local
	}
	key := strings.TrimPrefix(owner.Path.String()+":"+name.String(), ":")
	if d.providers[key] == nil {
		d.providers[key] = d.describeProvider(owner, name, address.Provider, block)
	}
	return key
}

// belowGap finds the lowest module from c up whose caller lies below the provider's owner and
// knows nothing of the provider. OpenTofu lists an inherited configuration there, as though it were implied.
func belowGap(c, owner *config.Config, p addrs.Provider) *config.Config {
	for ; c != owner && c.Parent != owner; c = c.Parent {
		caller := c.Parent
		isPassed := func(passed config.PassedProvider) bool { return caller.Module.Provider(passed.InChild.Addr.Name) == p }
		if !mentions(caller.Module, p) && !slices.ContainsFunc(caller.Call.Providers, isPassed) {
			return c
		}
	}
	return nil
}

func mentions(m *config.Module, p addrs.Provider) bool {
	if required := m.RequiredProviders[m.LocalName(p)]; required != nil && required.Source == p {
		return true
	}
	for _, r := range m.Resources {
		if r.Provider == p {
			return true
		}
	}
	return false
}

func (d describer) describeProvider(owner *config.Config, name addrs.LocalProviderConfig, source addrs.Provider, block *config.Provider) object {
	provider := object{"name": name.Name, "full_name": source.String()}
	put(provider, "alias", name.Alias)
	put(provider, "module_address", owner.Path.String())
	var constraints []string
	if required := owner.Module.RequiredProviders[name.Name]; required != nil && required.Version != "" {
		constraints = append(constraints, required.Version)
	}
	if block != nil && block.Version != "" {
		constraints = append(constraints, block.Version)
	}
	allowed, _ := versions.ParseConstraints(constraints...)
	put(provider, "version_constraint", allowed.String())
	if s := d.schemas[source.String()]; block != nil && s != nil {
		putEach(provider, "expressions", expressions(block.Config, s.Config))
	}
	return provider
}

func (d describer) module(c *config.Config) object {
	m := c.Module
	for local := range m.Providers {
		d.provider(c, local)
	}
	for name, required := range m.RequiredProviders {
		if len(required.Aliases) == 0 {
			d.provider(c, addrs.LocalProviderConfig{Name: name})
		}
	}
	var resources []object
	for _, address := range slices.SortedFunc(maps.Keys(m.Resources), managedFirst) {
		resources = append(resources, d.resource(c, m.Resources[address]))
	}
	outputs, calls, variables := object{}, object{}, object{}
	for name, o := range m.Outputs {
		outputs[name] = d.output(o)
	}
	for name, call := range m.Calls {
		calls[name] = d.call(call, c.Children[name])
	}
	for name, v := range m.Variables {
		variables[name] = variable(v)
	}
	document := object{}
	putAll(document, "resources", resources)
	putEach(document, "outputs", outputs)
	putEach(document, "module_calls", calls)
	putEach(document, "variables", variables)
	return document
}

func managedFirst(a, b addrs.Resource) int {
	if a.Mode != b.Mode {
		return int(a.Mode) - int(b.Mode)
	}
	return strings.Compare(a.String(), b.String())
}

func (d describer) resource(c *config.Config, r *config.Resource) object {
	resource := object{
		"address": r.Addr.String(), "mode": r.Addr.Mode.String(), "type": r.Addr.Type, "name": r.Addr.Name,
		"provider_config_key": d.provider(c, r.ProviderRef.Addr),
	}
	if s := d.schemas[r.Provider.String()].Of(r.Addr); s != nil {
		resource["schema_version"] = s.Version
		putEach(resource, "expressions", expressions(r.Config, s.Block))
	}
	var provisioners []object
	for _, p := range r.Provisioners {
		provisioner := object{"type": p.Type}
		provisioners = append(provisioners, provisioner)
		if !d.outline {
			provisioner["expressions"] = expressions(p.Config, schema.LocalExec)
		}
	}
	putAll(resource, "provisioners", provisioners)
	d.putMeta(resource, r.Repetition, r.DependsOn)
	return resource
}

func (d describer) call(call *config.ModuleCall, child *config.Config) object {
	document := object{}
	put(document, "source", literal(call.Source))
	put(document, "version_constraint", literal(call.Version))
	d.putMeta(document, call.Repetition, call.DependsOn)
	if d.outline {
		return document
	}
	arguments := object{}
	for name, attribute := range call.Arguments {
		arguments[name] = expression(attribute.Expr)
	}
	putEach(document, "expressions", arguments)
	document["source"] = child.Origin.Source
	document["module"] = d.module(child)
	return document
}

// literal gives the text that an expression has by itself, or "".
func literal(expr hcl.Expression) (text string) {
	if expr != nil {
		_ = gohcl.DecodeExpression(expr, nil, &text) // it may refer to variables
	}
	return text
}

func (d describer) putMeta(block object, r config.Repetition, dependsOn []addrs.Reference) {
	if !d.outline {
		putEach(block, "count_expression", expression(r.Count))
		putEach(block, "for_each_expression", expression(r.ForEach))
	}
	var subjects []string
	for _, reference := range dependsOn {
		subjects = append(subjects, reference.String())
	}
	putAll(block, "depends_on", subjects)
}

func (d describer) output(o *config.Output) object {
	document := object{}
	if !d.outline {
		document["expression"] = expression(o.Expr)
	}
	put(document, "sensitive", o.Sensitive)
	put(document, "ephemeral", o.Ephemeral)
	put(document, "description", o.Description)
	put(document, "deprecated", o.Deprecated)
	d.putMeta(document, config.Repetition{}, o.DependsOn)
	return document
}

func variable(v *config.Variable) object {
	document := object{}
	if v.Type != cty.DynamicPseudoType {
		document["type"] = v.Type
	}
	if !v.Required() {
		document["default"] = plainOrNull(v.Default)
	}
	put(document, "required", v.Required())
	put(document, "description", v.Description)
	put(document, "sensitive", v.Sensitive)
	put(document, "ephemeral", v.Ephemeral)
	put(document, "deprecated", v.Deprecated)
	return document
}
