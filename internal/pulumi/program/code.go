package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// runsCode reports whether a provider can be asked to run a function or component.
func (p *provider) runsCode() bool { return p.seat != nil && !value.HasUnknown(p.config.Inputs) }

// nest starts a Construct or Call within the session of a request.
func (d *deployment) nest(r *request, s *session, p *provider, job task.SessionJob) {
	s.outer, s.depth = r.within, r.within.depth+1
	s.seat = d.seatAt(p, s.depth)
	d.startSession(s, job, func([]byte) {})
}

// construct has a provider make a component, and answers when its barrier has closed.
func (d *deployment) construct(g *goal) {
	if d.constructs[g.urn] != nil {
		d.failf(g.urn, "Two resources have the same URN", "Give one of them another name or parent.")
		return
	}
	if !g.provider.runsCode() || g.provider.builtin() {
		g.provider = nil
		d.step(g, func(n *node) { d.answerRegistration(g, n) })
		return
	}
	request, err := proto.Marshal(g.constructRequest())
	if err != nil {
		d.failf(g.urn, "The component could not be constructed", "%v", err)
		return
	}
	s := &session{key: d.phase + "/construct/" + g.urn, address: g.urn, goal: g, settle: d.host.Run().Settle, construction: g.construction()}
	s.paths = d.paths.of(g.provider, g.urn, g.inputs, g.request.pathSource())
	g.inputs = nil
	s.settled = func(data []byte) {
		var resp pulumirpc.ConstructResponse
		if err := proto.Unmarshal(data, &resp); err != nil {
			d.failf(g.urn, "The component could not be constructed", "%v", err)
			return
		}
		state := value.FromStruct(resp.State)
		answer := &pulumirpc.RegisterResourceResponse{Urn: resp.Urn, Object: value.ToStruct(g.forProgram(state)),
			PropertyDependencies: map[string]*pulumirpc.RegisterResourceResponse_PropertyDependencies{}}
		for name, v := range state {
			answer.PropertyDependencies[name] = &pulumirpc.RegisterResourceResponse_PropertyDependencies{
				Urns: distinct(resp.StateDependencies[name].GetUrns(), value.Dependencies(v))}
		}
		g.request.answer(answer)
	}
	d.constructs[g.urn] = s
	d.nest(g.request, s, g.provider, task.SessionJob{Construct: request})
}

func (g *goal) constructRequest() *pulumirpc.ConstructRequest {
	o := g.options
	req := &pulumirpc.ConstructRequest{
		Type: g.req.Type, Name: g.req.Name, Parent: g.req.Parent, Inputs: value.ToStruct(g.inputs),
		InputDependencies: map[string]*pulumirpc.ConstructRequest_PropertyDependencies{},
		Providers:         o.Providers, Dependencies: o.DependsOn, Protect: o.Protect, Aliases: o.Aliases,
		AdditionalSecretOutputs: o.AdditionalSecretOutputs, DeletedWith: o.DeletedWith, DeleteBeforeReplace: o.DeleteBeforeReplace,
		IgnoreChanges: o.IgnoreChanges, ReplaceOnChanges: o.ReplaceOnChanges, RetainOnDelete: o.RetainOnDelete,
	}
	for name := range g.inputs {
		req.InputDependencies[name] = &pulumirpc.ConstructRequest_PropertyDependencies{Urns: g.sourcesOf(name)}
	}
	if t := o.CustomTimeouts; t != nil {
		req.CustomTimeouts = &pulumirpc.ConstructRequest_CustomTimeouts{Create: t.Create, Update: t.Update, Delete: t.Delete, Read: t.Read}
	}
	return req
}

// methodProvider returns the reference to the provider of a method's receiver, if it has one of its own.
func (d *deployment) methodProvider(req *pulumirpc.ResourceCallRequest, args value.Map) string {
	self, _ := value.Plain(args)["__self__"].(value.Map)
	u := value.Text(self, "urn")
	switch n, s := d.nodes[u], d.constructs[u]; {
	case urn.IsProvider(req.Tok) && n != nil:
		return urn.Reference(u, n.res.ID)
	case req.Provider != "":
		return req.Provider
	case s != nil && s.goal.provider.pkg() == urn.Package(req.Tok):
		return s.goal.provider.ref()
	case n != nil:
		return n.res.Provider
	}
	return ""
}

func (d *deployment) callMethod(r *request, req *pulumirpc.ResourceCallRequest) {
	args := value.FromStruct(req.Args)
	pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Tok), Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
	d.withProvider(req.Tok, d.methodProvider(req, args), req.PackageRef, pkg, func(p *provider) {
		if !p.runsCode() {
			r.answer(&pulumirpc.CallResponse{Return: value.ToStruct(nil)})
			return
		}
		call := &pulumirpc.CallRequest{Tok: req.Tok, Args: value.ToStruct(value.Plain(args)), ArgDependencies: map[string]*pulumirpc.CallRequest_ArgumentDependencies{}}
		for name, v := range args {
			call.ArgDependencies[name] = &pulumirpc.CallRequest_ArgumentDependencies{Urns: distinct(req.ArgDependencies[name].GetUrns(), value.Dependencies(v))}
		}
		request, err := proto.Marshal(call)
		if err != nil || p.builtin() {
			r.refuse(cmp.Or(err, fmt.Errorf("there is no method %s", req.Tok)))
			return
		}
		s := &session{key: r.id + "/call", address: req.Tok, settled: func(data []byte) { answerCall(r, data, value.Dependencies(args)) }}
		s.paths = d.paths.of(p, req.Tok, args, r.pathSource())
		d.nest(r, s, p, task.SessionJob{Call: request})
	})
}

func answerCall(r *request, data []byte, argDependencies []string) {
	var resp pulumirpc.CallResponse
	if err := proto.Unmarshal(data, &resp); err != nil {
		r.refuse(err)
		return
	}
	result := value.FromStruct(resp.Return)
	answer := &pulumirpc.CallResponse{Return: value.ToStruct(value.Plain(result)), Failures: resp.Failures,
		ReturnDependencies: map[string]*pulumirpc.CallResponse_ReturnDependencies{}}
	for name, v := range result {
		answer.ReturnDependencies[name] = &pulumirpc.CallResponse_ReturnDependencies{
			Urns: distinct(resp.ReturnDependencies[name].GetUrns(), value.Dependencies(v), argDependencies)}
	}
	r.answer(answer)
}

// invoke calls a provider's function. The program may handle its failure.
func (d *deployment) invoke(r *request, req *pulumirpc.ResourceInvokeRequest) {
	name := urn.Package(req.Tok)
	if parent := d.nodes[req.Parent]; req.Provider == "" && parent != nil {
		req.Provider = parent.providers[name]
		if p := parent.provider; p != nil && p.pkg() == name && !urn.IsDefaultProvider(p.config.URN) {
			req.Provider = p.ref()
		}
	}
	d.transformInvoke(r, req, func() {
		pkg := &pulumirpc.RegisterPackageRequest{Name: name, Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
		d.withProvider(req.Tok, req.Provider, req.PackageRef, pkg, func(p *provider) {
			early := slices.ContainsFunc(req.DependsOn, func(u string) bool { return d.nodes[u] != nil && d.nodes[u].unmade })
			if early || !p.runsCode() {
				r.answer(&pulumirpc.ResourceInvokeResponse{Return: value.ToStruct(nil), Unknown: true})
				return
			}
			job := task.Job{Invoke: &task.InvokeJob{Token: req.Tok, Args: value.Plain(value.FromStruct(req.Args))}}
			c := engine.Call{Address: req.Tok, Parent: r.within.key, Paths: d.paths.of(p, req.Tok, job.Invoke.Args, r.pathSource())}
			d.call(p, c, job, func(o engine.Outcome) { d.answerInvoke(r, req, o) })
		})
	})
}

func (d *deployment) answerInvoke(r *request, req *pulumirpc.ResourceInvokeRequest, o engine.Outcome) {
	if o.Status == engine.NotStarted {
		d.fail(nil)
		return
	}
	var resp pulumirpc.ResourceInvokeResponse
	if err := errors.Join(o.Diags.Err(), proto.Unmarshal(o.Data, &resp)); err != nil {
		r.refuse(err)
		return
	}
	peer := value.Peer{Secrets: true, References: req.AcceptResources || req.Tok == getResource, Unknowns: true}
	resp.Return = value.ToStruct(peer.Adapt(value.FromStruct(resp.Return)))
	r.answer(&resp)
}

func (d *deployment) registerOutputs(r *request, req *pulumirpc.RegisterResourceOutputsRequest) {
	d.afterParent(req.Urn, func() {
		n, outputs := d.nodes[req.Urn], value.Plain(value.FromStruct(req.Outputs))
		switch {
		case n == nil, n.skipped, n.left, n.res.Custom:
			r.answer(nil)
		case urn.IsRoot(req.Urn) && n.res.Parent == "":
			// A failing program reports no outputs, so these wait until it has ended well.
			d.outputs, d.root = value.With(outputs, nil), n
			r.answer(nil)
		default:
			n.res.Outputs = d.storable(outputs, n.res.Outputs)
			d.save(n, r.id, func() { r.answer(nil) })
		}
	})
}

// storable puts the old output where an update that skipped something cannot tell the new one.
func (d *deployment) storable(outputs, old value.Map) value.Map {
	for name, v := range outputs {
		if before, had := old[name]; !d.preview && value.HasUnknown(v) {
			if delete(outputs, name); had {
				outputs[name] = before
			}
		}
	}
	return outputs
}

func (d *deployment) saveOutputs(then func()) {
	n := d.root
	if n == nil {
		then()
		return
	}
	outputs := d.storable(d.outputs, n.res.Outputs)
	if d.incomplete {
		outputs = value.With(n.res.Outputs, outputs)
	}
	d.outputChanges = changes(n.res.Outputs, outputs, nil)
	n.res.Outputs = outputs
	d.save(n, "outputs", then)
}
