package jsonplan

import (
	"maps"
	"slices"
	"strings"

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
}

func configuration(root *config.Config, schemas map[string]*schema.Provider) object {
	d := describer{schemas, object{}}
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
	switch {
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
		outputs[name] = output(o)
	}
	for name, child := range c.Children {
		calls[name] = d.call(child)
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
		provisioners = append(provisioners, object{"type": p.Type, "expressions": expressions(p.Config, schema.LocalExec)})
	}
	putAll(resource, "provisioners", provisioners)
	putMeta(resource, r.Repetition, r.DependsOn)
	return resource
}

func (d describer) call(child *config.Config) object {
	call, arguments := object{"source": child.Origin.Source, "module": d.module(child)}, object{}
	for name, attribute := range child.Call.Arguments {
		arguments[name] = expression(attribute.Expr)
	}
	putEach(call, "expressions", arguments)
	if child.Call.Version != nil {
		if v, diags := child.Call.Version.Value(nil); !diags.HasErrors() {
			put(call, "version_constraint", plainOrNull(v))
		}
	}
	putMeta(call, child.Call.Repetition, child.Call.DependsOn)
	return call
}

func putMeta(block object, r config.Repetition, dependsOn []addrs.Reference) {
	putEach(block, "count_expression", expression(r.Count))
	putEach(block, "for_each_expression", expression(r.ForEach))
	var subjects []string
	for _, reference := range dependsOn {
		subjects = append(subjects, reference.String())
	}
	putAll(block, "depends_on", subjects)
}

func output(o *config.Output) object {
	document := object{"expression": expression(o.Expr)}
	put(document, "sensitive", o.Sensitive)
	put(document, "ephemeral", o.Ephemeral)
	put(document, "description", o.Description)
	put(document, "deprecated", o.Deprecated)
	putMeta(document, config.Repetition{}, o.DependsOn)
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
