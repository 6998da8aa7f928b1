package addrs

import (
	"fmt"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"
)

const (
	// DefaultHost is the registry of a source address that names none.
	DefaultHost = "registry.opentofu.org"
	// TerraformHost is the registry that Terraform assumes instead.
	TerraformHost = "registry.terraform.io"
	// legacyNamespace is that of a provider in a state from before providers had namespaces.
	legacyNamespace = "-"
)

// Provider is a provider's source address, in lower case.
type Provider struct {
	Host      string
	Namespace string
	Type      string
}

// BuiltIn provides terraform_data and terraform_remote_state.
var BuiltIn = Provider{Host: "terraform.io", Namespace: "builtin", Type: "terraform"}

// ImpliedProvider is what a local name means when required_providers is silent about it.
func ImpliedProvider(name string) Provider {
	if name == BuiltIn.Type {
		return BuiltIn
	}
	return Provider{DefaultHost, "hashicorp", strings.ToLower(name)}
}

// ParseProvider reads "[[host/]namespace/]type".
func ParseProvider(source string) (Provider, error) {
	parts := strings.Split(source, "/")
	if len(parts) > 3 {
		return Provider{}, fmt.Errorf(`the provider source %q must be in the format "[hostname/][namespace/]name"`, source)
	}
	last := len(parts) - 1
	name, err := tfaddr.ParseProviderPart(parts[last])
	if err != nil {
		return Provider{}, fmt.Errorf("invalid provider type %q in source %q: %w", parts[last], source, err)
	}
	if last == 0 {
		return ImpliedProvider(name), nil
	}
	if strings.HasPrefix(name, "terraform-") {
		return Provider{}, fmt.Errorf(`the provider type in source %q must not start with "terraform-"; leave that prefix out`, source)
	}
	if parts[last-1] == legacyNamespace && (last == 1 || parts[0] == DefaultHost || parts[0] == TerraformHost) {
		return legacyProvider(name), nil
	}
	p := Provider{Host: DefaultHost, Type: name}
	if p.Namespace, err = tfaddr.ParseProviderPart(parts[last-1]); err != nil {
		return Provider{}, fmt.Errorf("invalid provider namespace %q in source %q: %w", parts[last-1], source, err)
	}
	if last == 2 {
		host, err := svchost.ForComparison(parts[0])
		if err != nil {
			return Provider{}, fmt.Errorf("invalid provider hostname %q in source %q: %w", parts[0], source, err)
		}
		p.Host = host.ForDisplay()
	}
	return p, nil
}

func legacyProvider(name string) Provider {
	if name == BuiltIn.Type {
		return BuiltIn
	}
	return Provider{DefaultHost, legacyNamespace, name}
}

// IsLegacy reports whether the provider has no namespace, and so cannot be installed.
func (p Provider) IsLegacy() bool { return p.Namespace == legacyNamespace }

func (p Provider) String() string { return p.Host + "/" + p.Namespace + "/" + p.Type }

// Short leaves out the default registry.
func (p Provider) Short() string { return strings.TrimPrefix(p.String(), DefaultHost+"/") }

// IsBuiltIn reports whether the provider is part of the engine, and so is never installed.
func (p Provider) IsBuiltIn() bool { return p.Host == BuiltIn.Host && p.Namespace == BuiltIn.Namespace }

// Compare orders providers by spelling.
func (p Provider) Compare(o Provider) int { return strings.Compare(p.String(), o.String()) }

// LocalProviderConfig is a provider configuration as one module calls it: "aws.west".
type LocalProviderConfig struct {
	Name  string
	Alias string
}

func (c LocalProviderConfig) String() string { return join(c.Name, c.Alias) }

// ProviderConfig is a provider configuration as state names it:
// `module.a.provider["registry.opentofu.org/hashicorp/aws"].west`.
type ProviderConfig struct {
	Module   Module
	Provider Provider
	Alias    string
	// Key names one instance of a block with for_each.
	Key Key
}

// Block drops the key.
func (c ProviderConfig) Block() ProviderConfig {
	c.Key = NoKey
	return c
}

func (c ProviderConfig) String() string {
	return join(join(string(c.Module), "provider["+Quote(c.Provider.String())+"]"), c.Alias) + c.Key.String()
}

// ParseProviderConfig undoes ProviderConfig.String. It also reads provider.NAME, as
// Terraform wrote it before 0.13, which gives a legacy provider.
func ParseProviderConfig(s string) (ProviderConfig, error) {
	fail := func(why string) (ProviderConfig, error) {
		return ProviderConfig{}, fmt.Errorf("invalid provider configuration address %q: %s", s, why)
	}
	t, diags := parseTraversal(s)
	if diags.HasErrors() {
		return fail(diags[0].Detail)
	}
	module, t, diags := cutModule(t)
	if diags.HasErrors() || module != module.Module().Unkeyed() {
		return fail("its module path must be names without keys")
	}
	if len(t) < 2 || stepName(t[0]) != "provider" {
		return fail(`it must have the form provider["source"]`)
	}
	key, _ := stepKey(t[1])
	if name := stepName(t[1]); name != "" {
		key = StringKey(legacyNamespace + "/" + name)
	}
	if key.Kind() != StringKeyKind {
		return fail(`it must have the form provider["source"]`)
	}
	provider, err := ParseProvider(key.Text())
	if err != nil {
		return fail(err.Error())
	}
	c := ProviderConfig{Module: module.Module(), Provider: provider}
	if len(t) > 2 {
		c.Alias = stepName(t[2])
	}
	if len(t) > 3 {
		c.Key, _ = stepKey(t[3])
	}
	if len(t) > 4 || len(t) > 2 && c.Alias == "" || len(t) > 3 && c.Key == NoKey {
		return fail("only an alias, and then a key, may follow the source")
	}
	return c, nil
}
