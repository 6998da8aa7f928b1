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
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// nest starts a Construct or Call within the session of a request.
func (m *monitor) nest(r *request, s *session, p *provider, job task.SessionJob) {
	s.outer = r.within
	s.depth = r.within.depth + 1
	s.seat = m.providers.seatAt(p, s.depth)
	m.sessions.start(s, job, func([]byte) {})
}

// construct has a provider make a component, and answers when its barrier has closed.
func (m *monitor) construct(g *goal) {
	if m.components.byURN[g.urn] != nil {
		m.work.fail(sameURN(g.urn))
		return
	}
	if !g.provider.runsCode() || !g.provider.hasPlugin() {
		// A preview that cannot configure the provider shows the component without its children.
		if u := g.provider.config.URN; m.stack.nodes[u] != nil && m.stack.nodes[u].skipped {
			// Then the component is skipped too, and its children are not taken for removed.
			g.options.DependsOn = append(g.options.DependsOn, u)
		}
		g.provider = nil
		m.step(g, g.answer)
		return
	}
	request, err := proto.Marshal(g.constructRequest())
	if err != nil {
		m.work.failf(g.urn, "The component could not be constructed", "%v", err)
		return
	}
	s := &session{key: m.work.phase + "/construct/" + g.urn, address: g.urn, goal: g, settle: m.work.host.Run().Settle, construction: g.construction()}
	s.paths = m.providers.paths.of(g.provider, g.urn, g.inputs, g.request.pathSource())
	g.inputs = nil
	s.settled = func(data []byte) { m.answerConstruct(g, data) }
	m.components.byURN[g.urn] = s
	m.nest(g.request, s, g.provider, task.SessionJob{Construct: request})
}

func (m *monitor) answerConstruct(g *goal, data []byte) {
	var resp pulumirpc.ConstructResponse
	if err := proto.Unmarshal(data, &resp); err != nil {
		m.work.failf(g.urn, "The component could not be constructed", "%v", err)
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

func (g *goal) constructRequest() *pulumirpc.ConstructRequest {
	o := g.options
	req := &pulumirpc.ConstructRequest{
		Type: g.req.Type, Name: g.req.Name, Parent: g.req.Parent, Inputs: value.ToStruct(g.inputs),
		InputDependencies: map[string]*pulumirpc.ConstructRequest_PropertyDependencies{},
		Providers:         o.Providers, Dependencies: o.DependsOn, Protect: o.Protect, Aliases: o.Aliases,
		AdditionalSecretOutputs: o.AdditionalSecretOutputs, DeletedWith: o.DeletedWith, DeleteBeforeReplace: o.DeleteBeforeReplace,
		IgnoreChanges: o.IgnoreChanges, ReplaceOnChanges: o.ReplaceOnChanges, RetainOnDelete: o.RetainOnDelete,
		ReplaceWith: o.ReplaceWith, ReplacementTrigger: o.ReplacementTrigger,
	}
	if h := o.Hooks; h != nil {
		req.ResourceHooks = &pulumirpc.ConstructRequest_ResourceHooksBinding{BeforeCreate: h.BeforeCreate, AfterCreate: h.AfterCreate,
			BeforeUpdate: h.BeforeUpdate, AfterUpdate: h.AfterUpdate, BeforeDelete: h.BeforeDelete, AfterDelete: h.AfterDelete, OnError: h.OnError}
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
func (m *monitor) methodProvider(req *pulumirpc.ResourceCallRequest, args value.Map) string {
	self, _ := value.Plain(args)["__self__"].(value.Map)
	u := value.Text(self, "urn")
	n := m.stack.nodes[u]
	s := m.components.byURN[u]
	switch {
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

func (m *monitor) callMethod(r *request, req *pulumirpc.ResourceCallRequest) {
	args := value.FromStruct(req.Args)
	pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Tok), Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
	m.providers.choose(req.Tok, choice{m.methodProvider(req, args), req.PackageRef, pkg}, func(p *provider) {
		if !p.runsCode() {
			r.answer(&pulumirpc.CallResponse{Return: value.ToStruct(nil)})
			return
		}
		call := &pulumirpc.CallRequest{Tok: req.Tok, Args: value.ToStruct(value.Plain(args)), ArgDependencies: map[string]*pulumirpc.CallRequest_ArgumentDependencies{}}
		for name, v := range args {
			call.ArgDependencies[name] = &pulumirpc.CallRequest_ArgumentDependencies{Urns: distinct(req.ArgDependencies[name].GetUrns(), value.Dependencies(v))}
		}
		request, err := proto.Marshal(call)
		if err != nil || !p.hasPlugin() {
			r.refuse(cmp.Or(err, fmt.Errorf("there is no method %s", req.Tok)))
			return
		}
		s := &session{key: r.id + "/call", address: req.Tok, settled: func(data []byte) { answerCall(r, data, value.Dependencies(args)) }}
		s.paths = m.providers.paths.of(p, req.Tok, args, r.pathSource())
		m.nest(r, s, p, task.SessionJob{Call: request})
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
func (m *monitor) invoke(r *request, req *pulumirpc.ResourceInvokeRequest) {
	name := urn.Package(req.Tok)
	if parent := m.stack.nodes[req.Parent]; req.Provider == "" && parent != nil {
		req.Provider = parent.providers[name]
		if p := parent.provider; p != nil && p.pkg() == name && !urn.IsDefaultProvider(p.config.URN) {
			req.Provider = p.ref()
		}
	}
	m.transforms.applyToInvoke(r, req, func() {
		pkg := &pulumirpc.RegisterPackageRequest{Name: name, Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
		m.providers.choose(req.Tok, choice{req.Provider, req.PackageRef, pkg}, func(p *provider) {
			early := slices.ContainsFunc(req.DependsOn, func(u string) bool { return m.stack.nodes[u] != nil && m.stack.nodes[u].unmade })
			if early || !p.runsCode() {
				r.answer(&pulumirpc.ResourceInvokeResponse{Return: value.ToStruct(nil), Unknown: true})
				return
			}
			job := task.Job{Invoke: &task.InvokeJob{Token: req.Tok, Args: value.Plain(value.FromStruct(req.Args))}}
			c := engine.Call{Key: r.id + "/invoke", Address: req.Tok, Parent: r.within.key, Paths: m.providers.paths.of(p, req.Tok, job.Invoke.Args, r.pathSource())}
			c.Type = req.Tok
			c.Scope = m.stack.scope(&record.Resource{Inputs: job.Invoke.Args}, p)
			m.work.call(p, c, job, func(o engine.Outcome) { m.answerInvoke(r, req, o) })
		})
	})
}

func (m *monitor) answerInvoke(r *request, req *pulumirpc.ResourceInvokeRequest, o engine.Outcome) {
	if o.Status == engine.NotStarted {
		m.work.fail(o.Diags)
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
