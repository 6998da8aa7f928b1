package program

import (
	"cmp"
	"slices"
	"strconv"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// provider is a provider resource that calls can be made to.
type provider struct {
	// config has the URN, id and inputs that it runs with.
	config *record.Resource
	// seat is nil for a provider whose step is skipped.
	seat *engine.Provider
	// nested has further seats by the depth of the Construct.
	nested map[int]*engine.Provider
	// builtins is set for the package "pulumi", and then does its jobs.
	builtins *builtins
}

func (p *provider) ref() string { return urn.Reference(p.config.URN, p.config.ID) }
func (p *provider) pkg() string { return urn.Package(p.config.Type()) }

// hasPlugin reports whether the provider's calls go to a process.
func (p *provider) hasPlugin() bool { return p != nil && p.seat != nil && p.builtins == nil }

// runsCode reports whether a provider can be asked to run a function or component.
func (p *provider) runsCode() bool { return p.seat != nil && !value.HasUnknown(p.config.Inputs) }

func (p *provider) harmless() bool {
	return slices.Contains([]string{"null", "random", "tls", "time"}, p.pkg())
}

// providers finds the provider for a request or a stored resource, and keeps the seats of all.
type providers struct {
	work     *work
	stack    *inventory
	paths    *paths
	packages *packages
	// registerDefault takes a default provider through its step.
	registerDefault func(typ, name string, inputs value.Map, then func(*node))

	// registered are this deployment's, and retired those that only the stack has. Both go by reference.
	registered, retired map[string]*provider
	// defaults goes by URN.
	defaults map[string]*defaultProvider
	seats    []*engine.Provider
}

type defaultProvider struct {
	ready   *provider
	waiting []func(*provider)
}

func newProviders(w *work, stack *inventory, paths *paths) *providers {
	return &providers{work: w, stack: stack, paths: paths, packages: newPackages(stack.project),
		registered: map[string]*provider{}, retired: map[string]*provider{}, defaults: map[string]*defaultProvider{}}
}

func (ps *providers) newSeat(key, name string, local bool, spec task.Spec) *engine.Provider {
	spec.Project = *ps.stack.project
	spec.Preview = ps.work.preview
	seat := &engine.Provider{Key: key, Name: name, Kind: task.Language, Spec: task.Encode(spec), Local: local}
	ps.seats = append(ps.seats, seat)
	return seat
}

func (ps *providers) release() {
	for _, seat := range ps.seats {
		ps.work.host.Release(seat)
	}
}

// newProvider describes a provider process. role tells the processes of one URN apart.
func (ps *providers) newProvider(role string, r *record.Resource, register *task.PlanJob) *provider {
	p := &provider{config: &record.Resource{URN: r.URN, ID: r.ID, Custom: true, Inputs: r.Inputs}}
	if p.pkg() == "pulumi" {
		p.builtins = &builtins{work: ps.work, stack: ps.stack}
	}
	key := ps.work.phase + "/" + role + "/" + r.URN
	p.seat = ps.newSeat(key, p.pkg(), ps.stack.project.IsLocal(r), task.Spec{Provider: p.config, Register: register})
	p.seat.Type = p.pkg()
	p.seat.Paths = ps.paths.ofProvider(p)
	return p
}

// seatAt returns a seat that no Construct of another depth is on. Some SDKs
// construct one component at a time, so a nested one would wait for ever on its ancestor's.
func (ps *providers) seatAt(p *provider, depth int) *engine.Provider {
	if depth == 1 {
		return p.seat
	}
	if p.nested == nil {
		p.nested = map[int]*engine.Provider{}
	}
	if p.nested[depth] == nil {
		p.nested[depth] = ps.newProvider("depth-"+strconv.Itoa(depth)+"/"+p.config.ID, p.config, nil).seat
	}
	return p.nested[depth]
}

// isRegistered reports whether the program has registered the provider of a stored reference.
func (ps *providers) isRegistered(ref string) bool {
	return ps.registered[ps.stack.currentRef(ref)] != nil
}

// find returns the provider of a reference, with its new configuration if it has been registered, or nil.
func (ps *providers) find(ref string) *provider {
	if p := cmp.Or(ps.registered[ps.stack.currentRef(ref)], ps.retired[ref]); p != nil {
		return p
	}
	stored := ps.stack.stored.Provider(ref)
	if stored == nil {
		return nil
	}
	ps.retired[ref] = ps.newProvider("stored/"+stored.ID, stored, nil)
	return ps.retired[ref]
}

// with hands on the provider of a reference, and fails the deployment if there is none.
func (ps *providers) with(address, ref string, then func(*provider)) {
	p := ps.find(ref)
	if p == nil {
		ps.work.failf(address, "The resource's provider is missing", "Neither the stack nor the program has %q.", ref)
		return
	}
	then(p)
}

// choice is what a request says of its provider.
type choice struct {
	// ref names an explicit provider. If it is empty, the package's default one is meant.
	ref string
	// packageRef, if set, names a registered package that stands for pkg.
	packageRef string
	pkg        *pulumirpc.RegisterPackageRequest
}

// choose hands on the provider that a request means.
func (ps *providers) choose(address string, c choice, then func(*provider)) {
	if c.ref != "" {
		u, _ := urn.SplitReference(c.ref)
		if n := ps.stack.nodes[u]; n != nil && n.skipped {
			then(&provider{config: n.res})
		} else {
			ps.with(address, c.ref, then)
		}
		return
	}
	pkg := c.pkg
	if c.packageRef != "" {
		pkg = ps.packages.byRef[c.packageRef]
	}
	if pkg == nil {
		ps.work.failf(address, "The package is unknown", "Nothing was registered as %q.", c.packageRef)
		return
	}
	ps.withDefault(address, ps.packages.withRequired(pkg), then)
}

// withDefault hands on a package's default provider, which the first request for it registers.
func (ps *providers) withDefault(address string, pkg *pulumirpc.RegisterPackageRequest, then func(*provider)) {
	pkgName := pkg.Name
	version := pkg.Version
	if p := pkg.Parameterization; p != nil {
		pkgName = p.Name
		version = p.Version
	}
	if ps.packages.defaultDisabled(pkgName) {
		ps.work.failf(address, "The default provider is disabled", "pulumi:disable-default-providers covers %q, so an explicit provider must be given.", pkgName)
		return
	}
	typ := urn.ProviderPrefix + pkgName
	name := defaultName(version, pkg.DownloadUrl)
	u := ps.stack.urnOf("", typ, name)
	switch known := ps.defaults[u]; {
	case known == nil:
		entry := &defaultProvider{waiting: []func(*provider){then}}
		ps.defaults[u] = entry
		ps.registerDefault(typ, name, stamp(ps.packages.config(pkgName), pkg), entry.registered)
	case known.ready == nil:
		known.waiting = append(known.waiting, then)
	default:
		then(known.ready)
	}
}

func (d *defaultProvider) registered(n *node) {
	d.ready = n.serves
	for _, then := range d.waiting {
		then(d.ready)
	}
	d.waiting = nil
}
