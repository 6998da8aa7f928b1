package program

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/mod/semver"
	"google.golang.org/protobuf/proto"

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
	seat   *engine.Provider
	// nested has further seats by the depth of the Construct.
	nested map[int]*engine.Provider
}

func (p *provider) ref() string   { return urn.Reference(p.config.URN, p.config.ID) }
func (p *provider) pkg() string   { return urn.Package(p.config.Type()) }
func (p *provider) builtin() bool { return p.pkg() == "pulumi" }

func (p *provider) harmless() bool {
	return slices.Contains([]string{"null", "random", "tls", "time"}, p.pkg())
}

// registry is what a deployment knows of providers.
type registry struct {
	// providers were registered in this deployment; retired ones come from the stack. Both go by reference.
	providers, retired map[string]*provider
	defaults           map[string]*defaultProvider
	packages           map[string]*pulumirpc.RegisterPackageRequest
	// required has by name the plugins that serve requests which name no version.
	required map[string]*pulumirpc.PackageDependency
	seats    []*engine.Provider
}

type defaultProvider struct {
	ready   *provider
	waiting []func(*provider)
}

func newRegistry() registry {
	return registry{providers: map[string]*provider{}, retired: map[string]*provider{},
		defaults: map[string]*defaultProvider{}, packages: map[string]*pulumirpc.RegisterPackageRequest{}}
}

func (d *deployment) newSeat(key, name string, local bool, spec task.Spec) *engine.Provider {
	spec.Project, spec.Preview = *d.project, d.preview
	seat := &engine.Provider{Key: key, Name: name, Kind: task.Language, Spec: task.Encode(spec), Local: local}
	d.seats = append(d.seats, seat)
	return seat
}

// newProvider describes a provider process. role tells the processes of one URN apart.
func (d *deployment) newProvider(role string, r *record.Resource, register *task.PlanJob) *provider {
	p := &provider{config: &record.Resource{URN: r.URN, ID: r.ID, Custom: true, Inputs: r.Inputs}}
	p.seat = d.newSeat(d.phase+"/"+role+"/"+r.URN, p.pkg(), d.project.IsLocal(r), task.Spec{Provider: p.config, Register: register})
	p.seat.Type = p.pkg()
	p.seat.Paths = d.paths.ofProvider(p)
	return p
}

// seatAt returns a seat that no Construct of another depth is on. Some SDKs
// construct one component at a time, so a nested one would wait for ever on its ancestor's.
func (d *deployment) seatAt(p *provider, depth int) *engine.Provider {
	if depth == 1 {
		return p.seat
	}
	if p.nested == nil {
		p.nested = map[int]*engine.Provider{}
	}
	if p.nested[depth] == nil {
		p.nested[depth] = d.newProvider("depth-"+strconv.Itoa(depth)+"/"+p.config.ID, p.config, nil).seat
	}
	return p.nested[depth]
}

// currentRef returns a stored provider reference as it reads after this deployment's renames.
func (d *deployment) currentRef(ref string) string {
	u, id := urn.SplitReference(ref)
	return urn.Reference(d.current(u), id)
}

// findProvider returns the provider of a reference, with its new configuration if it has been registered, or nil.
func (d *deployment) findProvider(ref string) *provider {
	if p := cmp.Or(d.providers[d.currentRef(ref)], d.retired[ref]); p != nil {
		return p
	}
	stored := d.stack.Provider(ref)
	if stored == nil {
		return nil
	}
	d.retired[ref] = d.newProvider("stored/"+stored.ID, stored, nil)
	return d.retired[ref]
}

// providerOf is findProvider for a stored resource, and fails the deployment if there is none.
func (d *deployment) providerOf(r *record.Resource) *provider {
	p := d.findProvider(r.Provider)
	if p == nil {
		d.failf(r.URN, "The resource's provider is missing", "Neither the stack nor the program has %q.", r.Provider)
	}
	return p
}

// withProvider finds the provider that a request names, or else its package's default one.
func (d *deployment) withProvider(address, ref, packageRef string, pkg *pulumirpc.RegisterPackageRequest, then func(*provider)) {
	if ref != "" {
		if u, _ := urn.SplitReference(ref); d.nodes[u] != nil && d.nodes[u].held {
			then(&provider{config: d.nodes[u].res})
		} else if p := d.providerOf(&record.Resource{URN: address, Provider: ref}); p != nil {
			then(p)
		}
		return
	}
	if packageRef != "" {
		if pkg = d.packages[packageRef]; pkg == nil {
			d.failf(address, "The package is unknown", "Nothing was registered as %q.", packageRef)
			return
		}
	}
	pkg = d.withRequired(pkg)
	name, version := pkg.Name, pkg.Version
	if p := pkg.Parameterization; p != nil {
		name, version = p.Name, p.Version
	}
	if d.defaultDisabled(name) {
		d.failf(address, "The default provider is disabled", "pulumi:disable-default-providers covers %q, so an explicit provider must be given.", name)
		return
	}
	d.withDefault(name, defaultName(version, pkg.DownloadUrl), pkg, then)
}

func (d *deployment) defaultDisabled(pkg string) bool {
	var disabled []string
	// The commands have checked that this is a list.
	_ = json.Unmarshal([]byte(d.project.Config["pulumi:disable-default-providers"]), &disabled)
	return pkg != "pulumi" && (slices.Contains(disabled, "*") || slices.Contains(disabled, pkg))
}

var notInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^A-Za-z0-9_./-]`) })

// defaultName must be Pulumi's, or a stack that is brought over would get new providers.
func defaultName(version, url string) string {
	name := "default"
	if version != "" {
		version, build, _ := strings.Cut(strings.TrimPrefix(version, "v"), "+")
		name += "_" + strings.Replace(version, "-", "_", 1)
		if build != "" {
			name += "_" + build
		}
		name = strings.ReplaceAll(name, ".", "_")
	}
	if segments := strings.FieldsFunc(url, func(r rune) bool { return r == '/' }); len(segments) > 0 {
		name += "_" + notInName().ReplaceAllString(strings.Join(segments, "/"), "_")
	}
	return name
}

func (d *deployment) withDefault(pkgName, name string, pkg *pulumirpc.RegisterPackageRequest, then func(*provider)) {
	typ := urn.ProviderPrefix + pkgName
	u := d.urnOf("", typ, name)
	if known := d.defaults[u]; known != nil && known.ready != nil {
		then(known.ready)
		return
	} else if known != nil {
		known.waiting = append(known.waiting, then)
		return
	}
	entry := &defaultProvider{waiting: []func(*provider){then}}
	d.defaults[u] = entry
	g := d.newGoal(nil, &pulumirpc.RegisterResourceRequest{Type: typ, Name: name, Custom: true})
	g.inputs = stamp(d.packageConfig(pkgName), pkg)
	d.step(g, func(n *node) {
		entry.ready = n.serves
		for _, then := range entry.waiting {
			then(entry.ready)
		}
		entry.waiting = nil
	})
}

// packageConfig returns a package's part of the stack's configuration. A dynamic provider gets all of it.
func (d *deployment) packageConfig(pkg string) value.Map {
	config := value.Map{}
	for key, text := range d.project.Config {
		name, ours := strings.CutPrefix(key, pkg+":")
		if task.IsDynamic(pkg) {
			name, ours = key, true
		}
		if ours && slices.Contains(d.project.SecretKeys, key) {
			config[name] = value.Secret(text)
		} else if ours {
			config[name] = text
		}
	}
	return config
}

// stamp notes in a provider's inputs which plugin it needs, where Pulumi keeps that.
func stamp(inputs value.Map, pkg *pulumirpc.RegisterPackageRequest) value.Map {
	inputs = value.With(inputs, nil)
	internal := value.Map{}
	if pkg.Version != "" {
		inputs["version"] = pkg.Version
	}
	if pkg.DownloadUrl != "" {
		internal["pluginDownloadURL"] = strings.TrimSuffix(pkg.DownloadUrl, "/")
	}
	if len(pkg.Checksums) > 0 {
		sums := value.Map{}
		for platform, sum := range pkg.Checksums {
			sums[platform] = hex.EncodeToString(sum)
		}
		internal["pluginChecksums"] = sums
	}
	if p := pkg.Parameterization; p != nil {
		internal["name"], internal["version"], inputs["version"] = pkg.Name, inputs["version"], p.Version
		internal["parameterization"] = base64.StdEncoding.EncodeToString(p.Value)
	}
	if len(internal) > 0 || pkg.Version != "" {
		inputs[task.Internal] = internal
	}
	return inputs
}

// stampExplicit is stamp for a provider that the program registers.
func (d *deployment) stampExplicit(g *goal) {
	pkg := cmp.Or(d.packages[g.req.PackageRef], &pulumirpc.RegisterPackageRequest{
		Name: urn.Package(g.req.Type), Version: g.options.Version, DownloadUrl: g.options.PluginDownloadUrl})
	g.inputs = stamp(g.inputs, d.withRequired(pkg))
}

func (d *deployment) require(r *request, found *pulumirpc.GetRequiredPackagesResponse) {
	d.required = map[string]*pulumirpc.PackageDependency{}
	for _, p := range found.Packages {
		have := d.required[p.Name].GetVersion()
		if p.Kind == "resource" && p.Parameterization == nil && semver.Compare(withV(p.Version), withV(have)) >= 0 {
			d.required[p.Name] = p
		}
	}
	r.answer(nil)
}

func withV(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// withRequired fills in what a request leaves to the language host's list.
func (d *deployment) withRequired(pkg *pulumirpc.RegisterPackageRequest) *pulumirpc.RegisterPackageRequest {
	required := d.required[pkg.Name]
	if required == nil {
		return pkg
	}
	pkg = proto.CloneOf(pkg)
	pkg.Version, pkg.DownloadUrl = cmp.Or(pkg.Version, withV(required.Version)[1:]), cmp.Or(pkg.DownloadUrl, required.Server)
	return pkg
}

func (d *deployment) registerPackage(r *request, req *pulumirpc.RegisterPackageRequest) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(req)
	if req.Name == "" {
		err = errors.New("the package has no name")
	}
	if err != nil {
		r.refuse(err)
		return
	}
	sum := sha256.Sum256(data)
	ref := hex.EncodeToString(sum[:16])
	d.packages[ref] = req
	r.answer(&pulumirpc.RegisterPackageResponse{Ref: ref})
}
