package program

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// goal is a registration with what it inherits, on its way to becoming a step.
type goal struct {
	// request is nil for a default provider.
	request *request
	req     *pulumirpc.RegisterResourceRequest
	urn     string
	parent  *node
	inputs  value.Map
	// sources has for each input the URNs it comes from.
	sources    map[string][]string
	options    *pulumirpc.TransformResourceOptions
	transforms []callback
	provider   *provider
}

func (m *monitor) newGoal(r *request, req *pulumirpc.RegisterResourceRequest) *goal {
	g := &goal{request: r, req: req, urn: m.stack.urnOf(req.Parent, req.Type, req.Name), parent: m.stack.nodes[req.Parent],
		inputs: value.FromStruct(req.Object), sources: map[string][]string{}}
	req.Object = nil
	g.options = &pulumirpc.TransformResourceOptions{
		DependsOn: req.Dependencies, Protect: req.Protect, IgnoreChanges: req.IgnoreChanges, ReplaceOnChanges: req.ReplaceOnChanges,
		Version: req.Version, Aliases: aliasesOf(req, m.fromNodeProgram(r)), Provider: req.Provider, Providers: req.Providers, CustomTimeouts: req.CustomTimeouts,
		PluginDownloadUrl: req.PluginDownloadURL, PluginChecksums: req.PluginChecksums, RetainOnDelete: req.RetainOnDelete,
		DeletedWith: req.DeletedWith, AdditionalSecretOutputs: req.AdditionalSecretOutputs, Import: req.ImportId,
		Hooks: req.Hooks, HideDiff: req.HideDiffs, ReplaceWith: req.ReplaceWith, ReplacementTrigger: req.ReplacementTrigger,
	}
	if req.DeleteBeforeReplace || req.DeleteBeforeReplaceDefined {
		g.options.DeleteBeforeReplace = &req.DeleteBeforeReplace
	}
	for name := range g.inputs {
		g.sources[name] = req.PropertyDependencies[name].GetUrns()
		// An SDK that does not tell where each input comes from may have any from anywhere.
		if len(req.PropertyDependencies) == 0 && !req.Remote {
			g.sources[name] = req.Dependencies
		}
	}
	for _, c := range req.Transforms {
		g.transforms = append(g.transforms, callback{c, r.from})
	}
	// A provider registers its component anew, and cannot pass on the transforms that it was given.
	if s := m.components.byURN[g.urn]; s != nil && !req.Remote {
		g.transforms = append(g.transforms, s.goal.transforms...)
		g.options.Aliases = append(g.options.Aliases, s.goal.options.Aliases...)
		g.options.Providers = merged(s.goal.options.Providers, g.options.Providers)
	}
	g.inherit()
	return g
}

func (m *monitor) fromNodeProgram(r *request) bool {
	return r != nil && r.from.outer == nil && m.stack.project.Runtime.Name == "nodejs"
}

// merged shares one of the maps where it can, as a tree of components mostly has one.
func merged(outer, inner map[string]string) map[string]string {
	if len(inner) == 0 {
		return outer
	}
	out := maps.Clone(inner)
	for k, v := range outer {
		out[k] = cmp.Or(out[k], v)
	}
	return out
}

func (g *goal) inherit() {
	o := g.options
	pkg := urn.Package(g.req.Type)
	if p := g.parent; p != nil {
		o.Protect = cmp.Or(o.Protect, p.protect)
		o.RetainOnDelete = cmp.Or(o.RetainOnDelete, p.retain)
		o.DeletedWith = cmp.Or(o.DeletedWith, p.deletedWith)
		if providerURN, _ := urn.SplitReference(p.res.Provider); o.Provider == "" && urn.Type(providerURN) == urn.ProviderPrefix+pkg {
			o.Provider = p.res.Provider
		}
		o.Providers = merged(p.providers, o.Providers)
	}
	o.Provider = cmp.Or(o.Provider, o.Providers[pkg])
}

// validate refuses by name what is not supported, and what could not be stored.
func (g *goal) validate() error {
	o := g.options
	req := g.req
	if len(req.StateMigrations) > 0 {
		return fmt.Errorf("the option `stateMigrations` is not supported%s", g.position())
	}
	if len(req.EnvVarMappings) > 0 && !urn.IsProvider(req.Type) {
		return fmt.Errorf("the option `envVarMappings` is only for providers%s", g.position())
	}
	if (req.Custom || req.Remote) && strings.Count(req.Type, ":") < 2 || strings.Contains(req.Type, "$") || urn.Name(g.urn) != req.Name {
		return fmt.Errorf("%q is not a type of the form package:module:name%s", req.Type, g.position())
	}
	for _, path := range slices.Concat(o.ReplaceOnChanges, o.HideDiff) {
		if _, err := value.ParsePath(path); err != nil {
			return fmt.Errorf("in replaceOnChanges or hideDiffs, %w%s", err, g.position())
		}
	}
	_, err := timeouts(o.CustomTimeouts)
	return err
}

func (g *goal) position() string {
	if p := g.req.SourcePosition; p.GetUri() != "" {
		return fmt.Sprintf(" (%s:%d)", strings.TrimPrefix(p.Uri, "file://"), p.Line)
	}
	return ""
}

func timeouts(t *pulumirpc.RegisterResourceRequest_CustomTimeouts) (out record.Timeouts, err error) {
	seconds := func(text string) float64 {
		duration, parseErr := time.ParseDuration(cmp.Or(text, "0"))
		if parseErr != nil {
			err = fmt.Errorf("customTimeouts: %q is not a duration such as \"5m\"", text)
		}
		return duration.Seconds()
	}
	out = record.Timeouts{Create: seconds(t.GetCreate()), Update: seconds(t.GetUpdate()), Delete: seconds(t.GetDelete()), Read: seconds(t.GetRead())}
	return out, err
}

func distinct(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// sourcesOf includes what the outputs within an input depend on.
func (g *goal) sourcesOf(name string) []string {
	return distinct(g.sources[name], value.Dependencies(g.inputs[name]))
}

// resource returns the record that the goal asks for, before its provider has had a say.
func (g *goal) resource() *record.Resource {
	o := g.options
	r := &record.Resource{
		URN: g.urn, Custom: g.req.Custom, Inputs: value.Plain(g.inputs), Parent: g.req.Parent, Dependencies: distinct(o.DependsOn),
		DeletedWith: o.DeletedWith, Protect: o.GetProtect(), RetainOnDelete: o.GetRetainOnDelete(), ImportID: o.Import,
		SecretOutputs: o.AdditionalSecretOutputs, IgnoreChanges: o.IgnoreChanges, ReplaceOnChanges: o.ReplaceOnChanges,
	}
	r.Timeouts, _ = timeouts(o.CustomTimeouts)
	r.SetHooks(hookNames(o.Hooks))
	r.SetHideDiffs(o.HideDiff)
	r.SetReplaceWith(o.ReplaceWith)
	r.SetTrigger(value.Plain(value.Map{"": value.FromProto(o.ReplacementTrigger)})[""])
	for _, name := range value.Keys(g.inputs) {
		if urns := g.sourcesOf(name); len(urns) > 0 {
			r.Sources = append(r.Sources, record.Property{Name: name, URNs: urns})
		}
	}
	if g.provider != nil {
		r.Provider = g.provider.ref()
	}
	return r
}

// answer tells the registering code how its node has ended.
func (g *goal) answer(n *node) {
	resp := &pulumirpc.RegisterResourceResponse{Urn: g.urn, Id: n.res.ID, Unknown: n.skipped}
	var outputs value.Map
	if n.res.Custom {
		outputs = n.res.Outputs
	}
	switch {
	case n.held && !g.req.SupportsResultReporting:
		g.request.refuse(fmt.Errorf("%s is held back by a pending create", g.urn))
		return
	case n.stopped && !g.req.SupportsResultReporting:
		g.request.refuse(fmt.Errorf("the step of %s, or of a resource that it needs, has failed", g.urn))
		return
	case n.held || n.failed:
		resp.Result = pulumirpc.Result_FAIL
	}
	resp.Object = value.ToStruct(g.forProgram(outputs))
	g.request.answer(resp)
}

// forProgram gives outputs as the registering SDK understands them.
func (g *goal) forProgram(outputs value.Map) value.Map {
	outputs = value.Peer{Secrets: g.req.AcceptSecrets, References: g.req.AcceptResources, Unknowns: true}.Adapt(outputs)
	if !g.req.SupportsPartialValues {
		maps.DeleteFunc(outputs, func(_ string, v any) bool { return value.HasUnknown(v) })
	}
	return outputs
}
