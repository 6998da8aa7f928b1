package program

import (
	"cmp"
	"errors"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// monitor serves the requests of Pulumi's resource monitor. This file has those
// about resources, and code.go those that run a provider's own code.
type monitor struct {
	work       *work
	stack      *inventory
	providers  *providers
	components *components
	sessions   *sessions
	stepper    *stepper
	transforms *transforms

	// root is the stack's own resource, once the program has given its outputs.
	root    *node
	outputs value.Map
}

func (m *monitor) serve(r *request, ask *task.Ask) {
	switch ask.Kind {
	case task.AskRegister:
		handle(r, ask.Body, m.register)
	case task.AskRead:
		handle(r, ask.Body, m.readResource)
	case task.AskOutputs:
		handle(r, ask.Body, m.registerOutputs)
	case task.AskInvoke:
		handle(r, ask.Body, m.invoke)
	case task.AskCall:
		handle(r, ask.Body, m.callMethod)
	case task.AskPackage:
		handle(r, ask.Body, m.providers.packages.register)
	case task.AskRequires:
		handle(r, ask.Body, m.providers.packages.require)
	case task.AskTransform:
		handle(r, ask.Body, m.transforms.addForResources)
	case task.AskInvokeTransform:
		handle(r, ask.Body, m.transforms.addForInvokes)
	case task.AskHook:
		handle(r, ask.Body, m.stepper.hooks.register)
	case task.AskErrorHook:
		handle(r, ask.Body, m.stepper.hooks.registerForErrors)
	case task.AskExists:
		handle(r, ask.Body, m.exists)
	default:
		m.work.failf(r.from.address, "A monitor's request cannot be read", "The coordinator knows no %q; is it older than the worker?", ask.Kind)
	}
}

func (m *monitor) register(r *request, req *pulumirpc.RegisterResourceRequest) {
	g := m.newGoal(r, req)
	m.transforms.applyToResource(g, func() {
		if err := g.validate(); err != nil {
			m.work.failf(g.urn, "The resource cannot be registered", "%v", err)
			return
		}
		if urn.IsProvider(req.Type) {
			m.providers.packages.stampExplicit(g)
		}
		// A local component and a provider have no provider of their own.
		if !req.Remote && (!req.Custom || urn.IsProvider(req.Type)) {
			m.step(g, g.answer)
			return
		}
		o := g.options
		pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Type), Version: o.Version, DownloadUrl: o.PluginDownloadUrl, Checksums: o.PluginChecksums}
		m.providers.choose(g.urn, choice{o.Provider, req.PackageRef, pkg}, func(p *provider) {
			g.provider = p
			if req.Remote {
				m.construct(g)
			} else {
				m.step(g, g.answer)
			}
		})
	})
}

func (m *monitor) registerDefault(typ, name string, inputs value.Map, then func(*node)) {
	g := m.newGoal(nil, &pulumirpc.RegisterResourceRequest{Type: typ, Name: name, Custom: true})
	g.inputs = inputs
	m.step(g, then)
}

// step makes a node of a goal, and starts it.
func (m *monitor) step(g *goal, then func(*node)) {
	o := g.options
	n := m.newNode(g.request, g.resource(), g.provider, then)
	n.protect = o.Protect
	n.retain = o.RetainOnDelete
	n.deletedWith = o.DeletedWith
	n.deleteFirst = o.DeleteBeforeReplace
	if len(g.transforms) > 0 {
		n.transforms = slices.Concat(g.transforms, n.transforms)
	}
	if !n.res.Custom {
		n.providers = o.Providers
	}
	m.stepper.start(n, o.Aliases)
}

// newNode takes no request for a default provider.
func (m *monitor) newNode(r *request, res *record.Resource, p *provider, then func(*node)) *node {
	n := &node{res: res, provider: p, key: "step/" + res.URN, then: then, construct: m.components.byURN[res.URN]}
	if parent := m.stack.nodes[res.Parent]; parent != nil {
		n.construct = cmp.Or(n.construct, parent.construct)
		n.transforms = parent.transforms
	}
	if r != nil {
		n.trace = r.within.key
		n.source = r.pathSource()
		m.components.noteMaker(n, r)
	}
	return n
}

// readResource serves a program's lookup of an object that it does not manage.
func (m *monitor) readResource(r *request, req *pulumirpc.ReadResourceRequest) {
	u := m.stack.urnOf(req.Parent, req.Type, req.Name)
	if req.Id == "" || urn.IsProvider(req.Type) {
		r.refuse(errors.New(u + " cannot be read: it needs an id, and must not be a provider"))
		return
	}
	answer := func(n *node) {
		peer := value.Peer{Secrets: req.AcceptSecrets, References: req.AcceptResources, Unknowns: true}
		resp := &pulumirpc.ReadResourceResponse{Urn: u, Id: n.res.ID, Properties: value.ToStruct(peer.Adapt(n.res.Outputs)), Unknown: n.res.ID == ""}
		if n.held || n.failed {
			resp.Result = pulumirpc.Result_FAIL
		}
		r.answer(resp)
	}
	pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Type), Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
	m.providers.choose(u, choice{req.Provider, req.PackageRef, pkg}, func(p *provider) {
		res := &record.Resource{URN: u, Custom: true, External: true, ID: req.Id, Inputs: value.Plain(value.FromStruct(req.Properties)),
			Parent: req.Parent, Provider: p.ref(), Dependencies: distinct(req.Dependencies), SecretOutputs: req.AdditionalSecretOutputs}
		m.stepper.start(m.newNode(r, res, p, answer), nil)
	})
}

// exists tells a program whether there is an object of some id. Nothing is stored.
func (m *monitor) exists(r *request, req *pulumirpc.ExistsResourceRequest) {
	pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Type), Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
	m.providers.choose(req.Type, choice{req.Provider, req.PackageRef, pkg}, func(p *provider) {
		if req.Id == value.Unknown || !p.runsCode() {
			r.answer(&pulumirpc.ExistsResourceResponse{Unknown: true})
			return
		}
		known := &record.Resource{URN: m.stack.urnOf(req.Parent, req.Type, "exists"), Custom: true, External: true, ID: req.Id,
			Inputs: value.Plain(value.FromStruct(req.Properties))}
		c := engine.Call{Key: r.id + "/exists", Address: req.Type, Parent: r.within.key, Paths: m.providers.paths.of(p, req.Type, known.Inputs, r.pathSource())}
		query(m.work, p, c, task.Job{Read: &task.ReadJob{Known: known}}, func(reading *task.Reading) {
			unknown := !reading.Gone && len(reading.Outputs) == 0
			r.answer(&pulumirpc.ExistsResourceResponse{Exists: !reading.Gone && !unknown, Unknown: unknown})
		})
	})
}

func (m *monitor) registerOutputs(r *request, req *pulumirpc.RegisterResourceOutputsRequest) {
	m.sessions.afterDone(req.Urn, func() {
		n := m.stack.nodes[req.Urn]
		outputs := value.Plain(value.FromStruct(req.Outputs))
		switch {
		case n == nil, n.skipped, n.leftAlone, n.res.Custom:
			r.answer(nil)
		case urn.IsRoot(req.Urn) && n.res.Parent == "":
			// A failing program reports no outputs, so these wait until it has ended well.
			m.root = n
			m.outputs = value.With(outputs, nil)
			r.answer(nil)
		default:
			n.res.Outputs = m.storable(outputs, n.res.Outputs)
			m.stepper.save(n, r.id, func() {
				m.endComponent(n, func() { r.answer(nil) })
			})
		}
	})
}

// endComponent ends the step of a component that has given its outputs, the first time that it does.
func (m *monitor) endComponent(n *node, then func()) {
	if n.gaveOutputs {
		then()
		return
	}
	n.gaveOutputs = true
	m.stepper.runAfterHooks(n, func() {
		m.work.events.gaveOutputs(n)
		then()
	})
}

// storable puts the old output where an update that skipped something cannot tell the new one.
// After a failed step, one that has no old value stays unknown, as under Pulumi.
func (m *monitor) storable(outputs, old value.Map) value.Map {
	for name, v := range outputs {
		if m.work.preview || !value.HasUnknown(v) {
			continue
		}
		if before, had := old[name]; had {
			outputs[name] = before
		} else if !m.stepper.anyStopped {
			delete(outputs, name)
		}
	}
	return outputs
}

// saveOutputs stores the stack's outputs, once the program has ended well.
func (m *monitor) saveOutputs(then func()) {
	n := m.root
	if n == nil {
		then()
		return
	}
	outputs := m.storable(m.outputs, n.res.Outputs)
	if m.stepper.heldBack || m.stepper.anyStopped {
		outputs = value.With(n.res.Outputs, outputs)
	}
	m.work.report.setOutputs(n.res.Outputs, outputs, m.work.in.ShowSecrets)
	n.res.Outputs = outputs
	m.stepper.save(n, "outputs", then)
}
