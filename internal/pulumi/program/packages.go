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
	"strings"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/mod/semver"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// packages knows which plugin, of which version and with what configuration, stands behind a package's name.
type packages struct {
	project *task.Project
	// byRef has those that the program has registered.
	byRef map[string]*pulumirpc.RegisterPackageRequest
	// required has by name the plugins that serve requests which name no version.
	required map[string]*pulumirpc.PackageDependency
}

func newPackages(project *task.Project) *packages {
	return &packages{project: project, byRef: map[string]*pulumirpc.RegisterPackageRequest{}}
}

func (ps *packages) register(r *request, req *pulumirpc.RegisterPackageRequest) {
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
	ps.byRef[ref] = req
	r.answer(&pulumirpc.RegisterPackageResponse{Ref: ref})
}

// require takes a language host's list of what the program needs.
func (ps *packages) require(r *request, found *pulumirpc.GetRequiredPackagesResponse) {
	ps.required = map[string]*pulumirpc.PackageDependency{}
	for _, p := range found.Packages {
		have := ps.required[p.Name].GetVersion()
		if p.Kind == "resource" && p.Parameterization == nil && semver.Compare(withV(p.Version), withV(have)) >= 0 {
			ps.required[p.Name] = p
		}
	}
	r.answer(nil)
}

func withV(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// withRequired fills in what a request leaves to the language host's list.
func (ps *packages) withRequired(pkg *pulumirpc.RegisterPackageRequest) *pulumirpc.RegisterPackageRequest {
	required := ps.required[pkg.Name]
	if required == nil {
		return pkg
	}
	pkg = proto.CloneOf(pkg)
	pkg.Version = cmp.Or(pkg.Version, strings.TrimPrefix(required.Version, "v"))
	pkg.DownloadUrl = cmp.Or(pkg.DownloadUrl, required.Server)
	return pkg
}

func (ps *packages) defaultDisabled(pkg string) bool {
	var disabled []string
	// The commands have checked that this is a list.
	_ = json.Unmarshal([]byte(ps.project.Config["pulumi:disable-default-providers"]), &disabled)
	return pkg != "pulumi" && (slices.Contains(disabled, "*") || slices.Contains(disabled, pkg))
}

// config returns a package's part of the stack's configuration. A dynamic provider gets all of it.
func (ps *packages) config(pkg string) value.Map {
	prefix := pkg + ":"
	if task.IsDynamic(pkg) {
		prefix = ""
	}
	config := value.Map{}
	for key, text := range ps.project.Config {
		name, ours := strings.CutPrefix(key, prefix)
		if ours && slices.Contains(ps.project.SecretKeys, key) {
			config[name] = value.Secret(text)
		} else if ours {
			config[name] = text
		}
	}
	return config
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
		internal["name"] = pkg.Name
		internal["version"] = inputs["version"]
		internal["parameterization"] = base64.StdEncoding.EncodeToString(p.Value)
		inputs["version"] = p.Version
	}
	if len(internal) > 0 || pkg.Version != "" {
		inputs[task.Internal] = internal
	}
	return inputs
}

// stampExplicit is stamp for a provider that the program registers.
func (ps *packages) stampExplicit(g *goal) {
	pkg := cmp.Or(ps.byRef[g.req.PackageRef], &pulumirpc.RegisterPackageRequest{
		Name: urn.Package(g.req.Type), Version: g.options.Version, DownloadUrl: g.options.PluginDownloadUrl})
	g.inputs = stamp(g.inputs, ps.withRequired(pkg))
	if len(g.req.EnvVarMappings) == 0 {
		return
	}
	mappings := value.Map{}
	for from, to := range g.req.EnvVarMappings {
		mappings[from] = to
	}
	internal, _ := g.inputs[task.Internal].(value.Map)
	g.inputs[task.Internal] = value.With(internal, value.Map{"envVarMappings": mappings})
}
