package config

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
)

// MaxFileSize bounds a configuration or variables file, in bytes.
const MaxFileSize = 128 << 20

// Options tells Collect what a module's source and version may depend on.
type Options struct {
	// DataDir is where modules are installed: ".terraform" by default. It may be absolute.
	DataDir string
	// Root, if set, is a folder from which Collect takes the root module. All else stays relative to its own.
	Root string
	// Workspace is terraform.workspace: "default" by default.
	Workspace string
	Inputs    Inputs
	// Install, if set, is asked for every call, parents first, in place of modules.json.
	Install func(Request) (Origin, diag.List)
}

// Request is a module call with its source and version evaluated.
type Request struct {
	// Key is the names of the calls that lead here, joined with periods.
	Key    string
	Source string
	// Version is the constraint, or empty.
	Version string
	// Dir is set only for a local source, and is like Module.Dir.
	Dir   string
	Range hcl.Range
}

// Collect reads the configuration in a folder. If there are errors the tree is nil, and
// the bundle holds the files read so far. Local modules need not have been installed.
func Collect(dir string, o Options) (*Config, Bundle, diag.List) {
	d := newDisk(dir, o)
	d.bundle.Root = o.Root
	c, diags := buildTree(d, o.Root, newStaticInputs(dir, o))
	return c, d.bundle, diags
}

// CollectRoot is Collect without following module calls, so the tree has no children
// and the bundle cannot be loaded. It needs no installed modules and no variables.
func CollectRoot(dir string, o Options) (*Config, Bundle, diag.List) {
	d := newDisk(dir, o)
	files, diags := d.files(".")
	if diags.HasErrors() {
		return nil, d.bundle, diags
	}
	c := &Config{Origin: Origin{Dir: "."}}
	if c.Module, diags = parseModule(".", files); diags.HasErrors() {
		return nil, d.bundle, diags
	}
	c.static = &staticScope{inputs: newStaticInputs(dir, o), config: c}
	return c, d.bundle, diags
}

func newStaticInputs(dir string, o Options) *staticInputs {
	return &staticInputs{dir: dir, workspace: cmp.Or(o.Workspace, "default"), inputs: o.Inputs}
}

func newDisk(dir string, o Options) *disk {
	d := &disk{
		dir:      dir,
		install:  o.Install,
		bundle:   Bundle{Version: bundleVersion, Dirs: map[string][]File{}, Calls: map[string]Origin{}},
		requests: map[*Config]Request{},
	}
	if d.install == nil {
		file := filepath.Join(cmp.Or(o.DataDir, ".terraform"), "modules", "modules.json")
		d.install = (&manifest{root: dir, file: file}).locate
	}
	return d
}

// disk reads modules, and keeps what it read in a bundle.
type disk struct {
	dir      string
	install  func(Request) (Origin, diag.List)
	bundle   Bundle
	requests map[*Config]Request
}

// within resolves a path that may be relative to dir.
func within(dir, name string) string { return userfiles.Disk{Dir: dir}.Path(name) }

func (d *disk) files(dir string) ([]File, diag.List) {
	names, err := fileNames(within(d.dir, dir))
	if err != nil {
		return nil, diag.Errorf("Unreadable module directory", "The folder %s cannot be read: %s.", dir, err)
	}
	var files []File
	for _, name := range configNames(names) {
		data, err := readFile(within(d.dir, path.Join(dir, name)))
		if err != nil {
			return nil, diag.Errorf("Failed to read file", "The file %s cannot be read: %s.", path.Join(dir, name), err)
		}
		files = append(files, File{name, data})
	}
	d.bundle.Dirs[dir] = files
	return files, nil
}

// fileNames lists, in order, what a folder holds besides folders.
func fileNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, e := range entries {
		if !e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names, err
}

func readFile(name string) ([]byte, error) { return userfiles.Read(name, MaxFileSize) }

func (d *disk) locate(c *Config) (Origin, diag.List) {
	request, diags := d.request(c)
	if diags.HasErrors() {
		return Origin{}, diags
	}
	// A computed source may end a recursion further down; the depth limit covers that.
	for above := c.Parent; above != nil && len(c.Call.Source.Variables()) == 0; above = above.Parent {
		earlier := d.requests[above]
		if request.Dir == above.Origin.Dir || request.Dir == "" && request.Source == earlier.Source && request.Version == earlier.Version {
			return Origin{}, diag.Errorf("Module calls itself", "The source %q of %s leads back to %s, so the calls would never end.",
				request.Source, c.Path, cmp.Or(above.Path.String(), "the root module"))
		}
	}
	d.requests[c] = request
	origin, diags := d.install(request)
	origin.Dir = path.Clean(filepath.ToSlash(origin.Dir))
	d.bundle.Calls[request.Key] = origin
	return origin, diags
}

func (d *disk) request(c *Config) (Request, diag.List) {
	var r report
	request := Request{Key: callKey(c.Path), Range: c.Call.Source.Range()}
	request.Source = c.Parent.static.text(&r, c.Call.Source, "module source")
	if c.Call.Version != nil {
		request.Version = c.Parent.static.text(&r, c.Call.Version, "version constraint")
	}
	if r.diags.HasErrors() {
		return request, r.diags
	}
	if request.Source == "" {
		r.errorf(request.Range, "Invalid module source address", "The source must not be null or empty.")
	}
	if isLocalSource(request.Source) {
		request.Dir = d.followLinks(path.Join(c.Parent.Origin.Dir, strings.ReplaceAll(request.Source, `\`, "/")))
	}
	if request.Version == "" {
		return request, r.diags
	}
	if _, err := version.NewConstraint(request.Version); err != nil {
		r.errorf(c.Call.Version.Range(), "Invalid version constraint", "%q does not use correct version constraint syntax.", request.Version)
	} else if request.Dir != "" {
		r.errorf(c.Call.Version.Range(), "Invalid version constraint", "A local module cannot have a version; only one from a registry can.")
	}
	return request, r.diags
}

// followLinks makes "../" in a linked module mean what it means beside the link's target.
func (d *disk) followLinks(dir string) string {
	root, err := realPath(d.dir)
	if err != nil {
		return dir
	}
	target, err := filepath.EvalSymlinks(within(root, dir))
	if err != nil {
		return dir
	}
	if rel, err := filepath.Rel(root, target); err == nil && !path.IsAbs(dir) {
		target = rel
	}
	return filepath.ToSlash(target)
}

func realPath(name string) (string, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}
