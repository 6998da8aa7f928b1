package config

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// DefaultTestDir is where test files are looked for, besides the configuration's folder.
const DefaultTestDir = "tests"

// Suite is the test files of a folder.
type Suite struct {
	// Files is in order of name, and lacks those that have errors.
	Files []*TestFile
	// Modules holds the configurations of the runs that have a module block, after CollectModules.
	Modules map[*TestRun]Collected
}

// Collected is a configuration with its source.
type Collected struct {
	*Config
	Bundle Bundle
}

// ReadSuite reads the test files in a folder and in its test directory.
func ReadSuite(dir, testDir string) (*Suite, diag.List) {
	names, diags := testFileNames(dir, testDir)
	r := report{diags}
	suite := &Suite{Modules: map[*TestRun]Collected{}}
	for _, name := range names {
		data, err := readFile(within(dir, name))
		if err != nil {
			r.addList(diag.Errorf("Failed to read file", "The file %s cannot be read: %s.", name, err))
			continue
		}
		if file, diags := parseTestFile(File{name, data}); r.addList(diags) {
			suite.Files = append(suite.Files, file)
		}
	}
	return suite, r.diags
}

func testFileNames(dir, testDir string) (names []string, diags diag.List) {
	for _, folder := range slices.Compact([]string{".", path.Clean(filepath.ToSlash(testDir))}) {
		all, err := fileNames(within(dir, folder))
		switch {
		case err == nil, folder == DefaultTestDir && !isFolder(within(dir, folder)):
		case errors.Is(err, fs.ErrNotExist):
			diags = append(diags, diag.Warningf("Test directory does not exist", "There is no folder %s.", folder)...)
		default:
			diags = append(diags, diag.Errorf("Failed to read test directory", "The folder %s cannot be read: %s.", folder, err)...)
		}
		for _, name := range all {
			if isTestFile(name, all) {
				names = append(names, path.Join(folder, name))
			}
		}
	}
	slices.Sort(names)
	return names, diags
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// isTestFile is false for a .tftest file that a .tofutest twin hides.
func isTestFile(name string, siblings []string) bool {
	if strings.HasPrefix(name, ".") {
		return false
	}
	for _, syntax := range []string{".hcl", ".json"} {
		if stem, ok := strings.CutSuffix(name, ".tftest"+syntax); ok {
			return !slices.Contains(siblings, stem+".tofutest"+syntax)
		}
		if strings.HasSuffix(name, ".tofutest"+syntax) {
			return true
		}
	}
	return false
}

// TestInputs reads the variables files that count unasked in a test directory.
func TestInputs(dir, testDir string) (Inputs, diag.List) {
	// A folder that cannot be read is reported by ReadSuite.
	names, _ := fileNames(within(dir, testDir))
	var in Inputs
	var r report
	for _, flag := range automaticFiles(names) {
		flag.Value = path.Join(filepath.ToSlash(testDir), flag.Value)
		if input, diags := flag.read(dir); r.addList(diags) {
			in = append(in, input)
		}
	}
	return in, r.diags
}

// CollectModules reads the modules that the runs name, as Collect reads a configuration.
func (s *Suite) CollectModules(dir string, o Options) diag.List {
	var r report
	for _, file := range s.Files {
		for _, run := range file.Runs {
			if run.Module == nil {
				continue
			}
			if module, diags := collectTestModule(dir, o, file, run); r.addList(diags.At(run.Module.Range)) {
				s.Modules[run] = module
			}
		}
	}
	return distinct(r.diags)
}

// Key is OpenTofu's name for the file in modules.json, so that either tool can use what the other has installed.
func (f *TestFile) Key() string {
	return "test." + strings.ReplaceAll(strings.TrimSuffix(f.Name, ".tftest.hcl"), "/", ".")
}

// Requirements is like Config.Requirements, for the file's provider blocks. Their names are the root module's.
func (f *TestFile) Requirements(root *Module) map[string][]string {
	required := map[string][]string{}
	for addr, p := range f.providers {
		source := root.Provider(addr.Name)
		if p.mock != nil || source.IsBuiltIn() {
			continue
		}
		constraints := required[source.String()]
		if p.Version != "" {
			constraints = append(constraints, p.Version)
		}
		required[source.String()] = constraints
	}
	return required
}

func collectTestModule(dir string, o Options, file *TestFile, run *TestRun) (Collected, diag.List) {
	d := newDisk(dir, o)
	key := file.Key() + "." + run.Name
	request := Request{Key: key, Source: run.Module.Source, Version: run.Module.Version, Range: run.Module.Range}
	if slashed := strings.ReplaceAll(request.Source, `\`, "/"); strings.HasPrefix(slashed, "./") || strings.HasPrefix(slashed, "../") {
		request.Dir = d.followLinks(path.Clean(slashed))
	}
	install := d.install
	origin, diags := install(request)
	if diags.HasErrors() {
		return Collected{}, diags
	}
	d.install = func(r Request) (Origin, diag.List) {
		r.Key = key + "." + r.Key
		return install(r)
	}
	d.bundle.Root = path.Clean(filepath.ToSlash(origin.Dir))
	c, diags := buildTree(d, d.bundle.Root, newStaticInputs(dir, o))
	return Collected{c, d.bundle}, diags
}

// Requirements is like Config.Requirements, for a folder's configuration together with its tests.
func (s *Suite) Requirements(main *Config) map[string][]string {
	all := main.Requirements()
	add := func(required map[string][]string) {
		for source, constraints := range required {
			all[source] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all[source], constraints))))
		}
	}
	for _, file := range s.Files {
		add(file.Requirements(main.Module))
	}
	for _, module := range s.Modules {
		add(module.Requirements())
	}
	return all
}
