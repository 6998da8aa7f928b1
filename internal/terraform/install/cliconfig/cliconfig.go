// Package cliconfig reads the CLI configuration that OpenTofu and Terraform
// share: where providers come from, and the credentials for registries.
package cliconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// Env is an environment in the form of os.Environ.
type Env []string

// Get returns the last value given to a name.
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// number is nil unless a variable holds a whole number that is not negative.
func (e Env) number(name string) *int {
	if n, err := strconv.Atoi(e.Get(name)); err == nil && n >= 0 {
		return &n
	}
	return nil
}

func (e Env) home() string { return cmp.Or(e.Get("HOME"), e.Get("USERPROFILE")) }

// Config is a CLI configuration. Its paths are absolute.
type Config struct {
	// Methods is what provider_installation says; nil if there is no such block.
	Methods []Method
	// Overrides maps full source addresses to the folders of dev_overrides.
	Overrides map[string]string
	// Running maps full source addresses to the providers that Reattach names.
	Running map[string]*Running
	// PluginCache is the folder of packages shared by configurations, if any.
	PluginCache string
	// TrustCache lets a cached package be used although the lock file has no
	// checksum for it.
	TrustCache bool
	// Services maps host names to the services that their host blocks give.
	Services map[string]map[string]any
	// RegistryRetries and DownloadRetries count the tries after the first, for a
	// document and for a package. RegistryTimeout is how long a document may stall.
	RegistryRetries, DownloadRetries int
	RegistryTimeout                  time.Duration

	env    Env
	dir    string
	tokens map[string]string
	// tokenFiles says which file gave each host's token.
	tokenFiles map[string]string
	helper     []string
}

// Load reads the configuration that env selects. Relative paths start at dir.
func Load(dir string, env Env) (*Config, diag.List) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, diag.FromError(err)
	}
	c := &Config{
		Overrides: map[string]string{}, Services: map[string]map[string]any{},
		env: env, dir: dir, tokens: map[string]string{}, tokenFiles: map[string]string{},
		RegistryRetries: 2, DownloadRetries: 3, RegistryTimeout: 30 * time.Second,
	}
	var diags diag.List
	for _, name := range c.files() {
		data, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			diags = append(diags, diag.Warningf("Unable to open CLI configuration file", "The file %s does not exist.", name)...)
			continue
		}
		text, invalid := textfile.Decode(name, data)
		if invalid != nil {
			return nil, append(diags, invalid...)
		}
		if err == nil {
			err = c.decode(name, text)
		}
		if err != nil {
			return nil, append(diags, diag.Errorf("Invalid CLI configuration", "%s: %v.", name, err)...)
		}
	}
	if cache := env.Get("TF_PLUGIN_CACHE_DIR"); cache != "" {
		c.PluginCache = c.abs(cache)
	}
	if v := env.Get("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"); v != "" && v != "0" {
		c.TrustCache = true
	}
	if c.Running, err = parseRunning(env.Get(Reattach)); err != nil {
		return nil, append(diags, diag.Errorf("Invalid "+Reattach, "%v.", err)...)
	}
	c.setPatience(env.number("TF_REGISTRY_DISCOVERY_RETRY"), env.number("TF_REGISTRY_CLIENT_TIMEOUT"))
	if n := env.number("TF_PROVIDER_DOWNLOAD_RETRY"); n != nil {
		c.DownloadRetries = *n
	}
	return c, diags
}

func (c *Config) setPatience(retries, seconds *int) {
	if retries != nil {
		c.RegistryRetries = max(0, *retries)
	}
	if seconds != nil && *seconds > 0 {
		c.RegistryTimeout = time.Duration(*seconds) * time.Second
	}
}

// Env is the environment that the configuration was loaded with.
func (c *Config) Env() Env { return c.env }

func (c *Config) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.dir, path)
}

// namedFile is the file that a variable puts in the place of all others, or "".
func (c *Config) namedFile() string {
	if name := cmp.Or(c.env.Get("TF_CLI_CONFIG_FILE"), c.env.Get("TERRAFORM_CONFIG")); name != "" {
		return c.abs(name)
	}
	return ""
}

func (c *Config) files() []string {
	if name := c.namedFile(); name != "" {
		return []string{name}
	}
	candidates := slices.Concat(under(c.env.home(), ".tofurc", ".terraformrc"), under(c.env.Get("XDG_CONFIG_HOME"), "opentofu/tofurc"))
	if runtime.GOOS == "windows" {
		candidates = under(c.env.Get("APPDATA"), "tofu.rc", "terraform.rc")
	}
	files := firstExisting(candidates)
	for _, dir := range firstExisting(c.configDirs()) {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if strings.HasSuffix(strings.TrimSuffix(e.Name(), ".json"), ".tfrc") && !strings.HasPrefix(e.Name(), ".#") {
				files = append(files, filepath.Join(dir, e.Name()))
			}
		}
	}
	return files
}

// configDirs lists the candidates for the one folder of *.tfrc files.
func (c *Config) configDirs() []string {
	return append(c.userDir(), under(c.env.Get("XDG_CONFIG_HOME"), "opentofu")...)
}

func (c *Config) userDir() []string {
	if runtime.GOOS == "windows" {
		return under(c.env.Get("APPDATA"), "terraform.d")
	}
	return under(c.env.home(), ".terraform.d")
}

// ImpliedMirrors lists the existing folders that serve as mirrors when there is
// no provider_installation block.
func (c *Config) ImpliedMirrors() []string {
	dirs := under(c.dir, "terraform.d/plugins")
	for _, dir := range c.userDir() {
		dirs = append(dirs, under(dir, "plugins")...)
	}
	dirs = append(dirs, under(c.env.Get("XDG_DATA_HOME"), "opentofu/plugins", "terraform/plugins")...)
	switch runtime.GOOS {
	case "windows":
		dirs = append(dirs, under(c.env.Get("APPDATA"), "HashiCorp/Terraform/plugins")...)
	case "darwin":
		const support = "Library/Application Support/io.terraform/plugins"
		dirs = slices.Concat(dirs, under(c.env.home(), support), under("/", support))
	default:
		if c.env.Get("XDG_DATA_HOME") == "" {
			dirs = append(dirs, under(c.env.home(), ".local/share/terraform/plugins")...)
		}
		for _, dir := range filepath.SplitList(cmp.Or(c.env.Get("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")) {
			dirs = append(dirs, under(dir, "terraform/plugins")...)
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !exists(dir) })
}

// under gives nothing for a base that is not set.
func under(base string, names ...string) (paths []string) {
	if base != "" {
		for _, name := range names {
			paths = append(paths, filepath.Join(base, name))
		}
	}
	return paths
}

func firstExisting(paths []string) []string {
	if i := slices.IndexFunc(paths, exists); i >= 0 {
		return []string{paths[i]}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
