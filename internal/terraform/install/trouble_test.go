package install

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
)

const networkMirror = "provider_installation {\n network_mirror { url = \"$URL/mirror/\" }\n}\n"

func TestAServerInTroubleIsAskedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		config, path string
		statuses     []int
		want         string
	}{
		"a throttled download":     {networkMirror, ".zip", []int{429}, ""},
		"a failing download":       {networkMirror, ".zip", []int{502, 503}, ""},
		"a failing index":          {networkMirror, "index.json", []int{500}, ""},
		"a throttled registry":     {"", "/versions", []int{429}, ""},
		"failing checksums":        {"", "SHA256SUMS", []int{503}, ""},
		"a refusal is final":       {"", "/versions", []int{403}, "403 Forbidden"},
		"Terragrunt's cache waits": {"", "/download/" + strings.Replace(Platform, "_", "/", 1), []int{423}, "423 Locked"},
		"the tries end":            {networkMirror, ".zip", []int{503, 503, 503, 503, 503, 503, 503, 503}, "503"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, withWidgets(t, "1.0.0"), c.config)
			m.server.Refuse(c.path, c.statuses...)
			err := m.init(Options{}, Requirements{widget: nil}).Err()
			if c.want != "" {
				m.fails(err, c.want)
				return
			}
			m.ok(err)
			m.runs(widget, "1.0.0")
		})
	}
}

// A mirror's h1: hash is that of the zip, whose entries for folders count too.
func TestAPackageMayHaveFolders(t *testing.T) {
	m := newMachine(t, withWidgets(t, "1.0.0"), networkMirror)
	files := map[string]string{"docs/": "", "docs/a.md": "a", "terraform-provider-widget_v1.0.0": "1.0.0"}
	listing := sha256.New()
	for _, name := range []string{"docs/", "docs/a.md", "terraform-provider-widget_v1.0.0"} {
		fmt.Fprintf(listing, "%x  %s\n", sha256.Sum256([]byte(files[name])), name)
	}
	m.server.Put("/files/folders.zip", registrytest.Zip(t, files))
	m.server.Put("/mirror/"+widget+"/1.0.0.json", fmt.Appendf(nil, `{"archives": {%q: {"url": "/files/folders.zip", "hashes": ["h1:%s"]}}}`,
		Platform, base64.StdEncoding.EncodeToString(listing.Sum(nil))))
	for range 2 {
		m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
		m.runs(widget, "1.0.0")
	}
	if _, err := m.locate(m.selection(widget), false); err != nil {
		t.Errorf("a worker cannot install it: %v", err)
	}
}

func TestACredentialsHelperThatIsMissingStopsNothing(t *testing.T) {
	m := newMachine(t, withWidgets(t, "1.0.0"), networkMirror+`credentials_helper "absent" {}`)
	m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
	m.server.RequireToken("secret")
	m.fails(m.init(Options{Upgrade: true}, Requirements{widget: nil}).Err(), http.StatusText(http.StatusUnauthorized))
}

func TestManyInitsShareOnePluginCache(t *testing.T) {
	server := withWidgets(t, "1.0.0")
	cache := t.TempDir()
	var inits sync.WaitGroup
	machines := make([]*machine, 12)
	failures := make([]error, len(machines))
	for i := range machines {
		machines[i] = newMachine(t, server, fmt.Sprintf("plugin_cache_dir = %q", cache))
	}
	for i, m := range machines {
		inits.Go(func() { failures[i] = m.init(Options{}, Requirements{widget: nil}).Err() })
	}
	inits.Wait()
	for i, m := range machines {
		m.ok(failures[i])
		m.runs(widget, "1.0.0")
	}
}

func TestAMirrorThatWeWroteCanBeLockedAndInstalledFrom(t *testing.T) {
	m := newMachine(t, withWidgets(t, "1.0.0", "2.0.0"), "provider_installation {\n filesystem_mirror { path = \"$DIR/m\" }\n}")
	config, diags := cliconfig.Load(m.dir, m.env)
	m.ok(diags.Err())
	survey := Survey{Options: Options{Dir: m.dir, Config: config, Transport: m.server.Client().Transport, Say: func(string) {}}}
	mirror := filepath.Join(m.dir, "m")
	m.ok(Lock(t.Context(), survey, Requirements{widget: {"< 2"}}).Err())
	m.ok(Mirror(t.Context(), survey, Requirements{widget: nil}, mirror, false).Err())
	m.ok(m.init(Options{ReadOnly: true}, Requirements{widget: nil}).Err())
	m.runs(widget, "1.0.0")

	locked, err := os.ReadFile(filepath.Join(m.dir, ".terraform.lock.hcl"))
	m.ok(err)
	survey.Platforms = []string{Platform, "plan9_arm"}
	m.fails(Lock(t.Context(), survey, Requirements{widget: nil}).Err(), "plan9_arm")
	if after, _ := os.ReadFile(filepath.Join(m.dir, ".terraform.lock.hcl")); string(after) != string(locked) {
		t.Errorf("a lock that failed wrote:\n%s", after)
	}
}
