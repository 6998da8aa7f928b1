package program

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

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

func (d *deployment) urnOf(parent, typ, name string) string {
	return urn.New(d.project.Stack, d.project.Name, parent, typ, name)
}

func (d *deployment) register(r *request, req *pulumirpc.RegisterResourceRequest) {
	g := d.newGoal(r, req)
	d.transform(g, func() {
		if err := g.validate(); err != nil {
			d.failf(g.urn, "The resource cannot be registered", "%v", err)
			return
		}
		if !req.Remote && (!req.Custom || urn.IsProvider(req.Type)) {
			d.step(g, func(n *node) { d.answerRegistration(g, n) })
			return
		}
		o := g.options
		pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Type), Version: o.Version, DownloadUrl: o.PluginDownloadUrl, Checksums: o.PluginChecksums}
		d.withProvider(g.urn, o.Provider, req.PackageRef, pkg, func(p *provider) {
			if g.provider = p; req.Remote {
				d.construct(g)
			} else {
				d.step(g, func(n *node) { d.answerRegistration(g, n) })
			}
		})
	})
}

func (d *deployment) newGoal(r *request, req *pulumirpc.RegisterResourceRequest) *goal {
	g := &goal{request: r, req: req, urn: d.urnOf(req.Parent, req.Type, req.Name), parent: d.nodes[req.Parent],
		inputs: value.FromStruct(req.Object), sources: map[string][]string{}}
	req.Object = nil
	g.options = &pulumirpc.TransformResourceOptions{
		DependsOn: req.Dependencies, Protect: req.Protect, IgnoreChanges: req.IgnoreChanges, ReplaceOnChanges: req.ReplaceOnChanges,
		Version: req.Version, Aliases: d.aliasesOf(r, req), Provider: req.Provider, Providers: req.Providers, CustomTimeouts: req.CustomTimeouts,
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
	if s := d.constructs[g.urn]; s != nil && !req.Remote {
		g.transforms = append(g.transforms, s.goal.transforms...)
		g.options.Aliases = append(g.options.Aliases, s.goal.options.Aliases...)
		g.options.Providers = merged(s.goal.options.Providers, g.options.Providers)
	}
	g.inherit()
	return g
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
	o, pkg := g.options, urn.Package(g.req.Type)
	if p := g.parent; p != nil {
		o.Protect, o.RetainOnDelete = cmp.Or(o.Protect, p.protect), cmp.Or(o.RetainOnDelete, p.retain)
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
	o, req := g.options, g.req
	var refused []string
	for name, used := range map[string]bool{
		"hooks":              proto.Size(o.Hooks) > 0,
		"hideDiffs":          len(o.HideDiff) > 0,
		"replaceWith":        len(o.ReplaceWith) > 0,
		"replacementTrigger": o.ReplacementTrigger.AsInterface() != nil,
		"envVarMappings":     len(req.EnvVarMappings) > 0,
		"stateMigrations":    len(req.StateMigrations) > 0,
	} {
		if used {
			refused = append(refused, "`"+name+"`")
		}
	}
	if slices.Sort(refused); len(refused) > 0 {
		return fmt.Errorf("the option %s is not supported%s", strings.Join(refused, ", "), g.position())
	}
	if (req.Custom || req.Remote) && strings.Count(req.Type, ":") < 2 || strings.Contains(req.Type, "$") || urn.Name(g.urn) != req.Name {
		return fmt.Errorf("%q is not a type of the form package:module:name%s", req.Type, g.position())
	}
	for _, path := range o.ReplaceOnChanges {
		if _, err := value.ParsePath(path); err != nil {
			return fmt.Errorf("replaceOnChanges: %w%s", err, g.position())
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

func (d *deployment) answerRegistration(g *goal, n *node) {
	resp := &pulumirpc.RegisterResourceResponse{Urn: g.urn, Id: n.res.ID, Unknown: n.skipped}
	var outputs value.Map
	if n.res.Custom {
		outputs = n.res.Outputs
	}
	if n.held {
		if !g.req.SupportsResultReporting {
			g.request.refuse(fmt.Errorf("%s is held back by a pending create", g.urn))
			return
		}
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
