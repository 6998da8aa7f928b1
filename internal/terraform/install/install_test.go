package install

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
)

const (
	widget          = "registry.opentofu.org/acme/widget"
	terraformWidget = "registry.terraform.io/acme/widget"
)

// machine is a folder and a CLI configuration that sends both public registries to a loopback server.
type machine struct {
	*testing.T
	server *registrytest.Server
	dir    string
	env    []string
	said   string
}

func newMachine(t *testing.T, server *registrytest.Server, config string) *machine {
	home := t.TempDir()
	m := &machine{T: t, server: server, dir: t.TempDir(), env: []string{"HOME=" + home, "XDG_DATA_DIRS=" + home}}
	config = strings.NewReplacer("$DIR", m.dir, "$URL", server.URL).Replace(config)
	registrytest.WriteFiles(t, home, map[string]string{
		".tofurc": server.HostBlock(cliconfig.OpenTofuRegistry) + server.HostBlock(cliconfig.TerraformRegistry) + config,
	})
	return m
}

func (m *machine) write(name, content string) {
	registrytest.WriteFiles(m, m.dir, map[string]string{name: content})
}

func (m *machine) init(o Options, required Requirements) diag.List {
	m.Helper()
	config, diags := cliconfig.Load(m.dir, m.env)
	m.ok(diags.Err())
	m.said = ""
	o.Dir, o.Config, o.Transport, o.Say = m.dir, config, m.server.Client().Transport, func(line string) { m.said += line + "\n" }
	return Init(m.Context(), o, required)
}

func (m *machine) ok(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) fails(err error, want string) {
	m.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		m.Fatalf("got error %v, want one with %q", err, want)
	}
}

func (m *machine) selection(source string) Selection {
	m.Helper()
	selections, diags := Select(m.dir, m.env, Requirements{source: nil, "terraform.io/builtin/terraform": nil})
	m.ok(diags.Err())
	return selections[source]
}

func (m *machine) locate(s Selection, local bool) (Binary, error) {
	site := engine.Site{Dir: m.dir, Local: local, CacheDir: filepath.Join(m.dir, "cache"), Env: m.env}
	return locate(m.Context(), s, site, m.server.Client().Transport)
}

// runs checks which version a run in the folder would get.
func (m *machine) runs(source, version string) Binary {
	m.Helper()
	b, err := m.locate(m.selection(source), true)
	m.ok(err)
	content, err := os.ReadFile(b.Path)
	m.ok(err)
	if info, _ := os.Stat(b.Path); string(content) != version || info.Mode()&0o100 == 0 {
		m.Fatalf("%s holds %q with mode %v, want a program holding %q", b.Path, content, info.Mode(), version)
	}
	return b
}

func withWidgets(t *testing.T, versions ...string) *registrytest.Server {
	server := registrytest.Start(t)
	for _, v := range versions {
		server.AddProvider("acme/widget", v)
	}
	return server
}

func TestTheLockHoldsUntilAnUpgrade(t *testing.T) {
	server := withWidgets(t, "1.2.0", "1.10.0", "1.11.0-rc1", "2.0.0")
	m := newMachine(t, server, "")
	required := Requirements{widget: {"~> 1.0", ">= 1.1"}}
	_, diags := Select(m.dir, m.env, required)
	m.fails(diags.Err(), "flotilla init")

	m.ok(m.init(Options{}, required).Err())
	m.runs(widget, "1.10.0")
	if hashes := m.selection(widget).Hashes; len(hashes) != 3 || !strings.Contains(m.said, "signed, key ID") {
		t.Fatalf("want an h1 and both platforms' signed zh, got %v after:\n%s", hashes, m.said)
	}

	server.AddProvider("acme/widget", "1.12.0")
	requests := server.Hits("")
	m.ok(m.init(Options{}, required).Err())
	m.runs(widget, "1.10.0")
	if server.Hits("") != requests {
		t.Error("a second init used the network")
	}
	m.ok(m.init(Options{Upgrade: true}, required).Err())
	m.runs(widget, "1.12.0")

	_, diags = Select(m.dir, m.env, Requirements{widget: {">= 2"}})
	m.fails(diags.Err(), "locked version 1.12.0")
	m.fails(m.init(Options{}, Requirements{widget: {">= 2"}}).Err(), "-upgrade")
	m.fails(m.init(Options{Upgrade: true}, Requirements{widget: {">= 3"}}).Err(), "no available releases")
	m.fails(m.init(Options{ReadOnly: true}, Requirements{widget + "s": nil}).Err(), "read-only")
	m.runs(widget, "1.12.0")
}

func TestAnUntrustworthyReleaseIsRefused(t *testing.T) {
	edit := func(s *registrytest.Server, path, from, to string) {
		s.Put(path, bytes.Replace(s.Page(path), []byte(from), []byte(to), 1))
	}
	for want, spoil := range map[string]func(*registrytest.Server, registrytest.Release){
		"does not have the checksum": func(s *registrytest.Server, r registrytest.Release) {
			s.Put(r.Zip, registrytest.ProviderZip(t, "widget", "other"))
		},
		"no valid signature": func(s *registrytest.Server, r registrytest.Release) {
			s.Put(r.Signature, registrytest.Sign(t, registrytest.NewKey(t), s.Page(r.Sums)))
		},
		"invalid signature":       func(s *registrytest.Server, r registrytest.Release) { edit(s, r.Sums, "plan9", "plan8") },
		"does not give":           func(s *registrytest.Server, r registrytest.Release) { edit(s, r.Sums, Platform, "x") },
		"plugin protocol 4.0":     func(s *registrytest.Server, r registrytest.Release) { edit(s, r.Metadata, `"5.0"`, `"4.0"`) },
		"not an HTTP URL":         func(s *registrytest.Server, r registrytest.Release) { edit(s, r.Metadata, r.Zip, "file://"+r.Zip) },
		"SHA256SUMS.x: not found": func(s *registrytest.Server, r registrytest.Release) { edit(s, r.Metadata, ".sig", ".x") },
		"leads out": func(s *registrytest.Server, r registrytest.Release) {
			s.Put(r.Zip, registrytest.Zip(t, map[string]string{"../x": ""}))
		},
	} {
		t.Run(want, func(t *testing.T) {
			server := registrytest.Start(t)
			spoil(server, server.AddProvider("acme/widget", "1.0.0"))
			m := newMachine(t, server, "")
			m.fails(m.init(Options{}, Requirements{widget: nil}).Err(), want)
			for _, name := range []string{filepath.Join(m.dir, lockfile.Name), folderStore(m.dir, nil).slot(widget, "1.0.0")} {
				if _, err := os.Stat(name); err == nil {
					t.Errorf("%s was left behind", name)
				}
			}
		})
	}
}

func TestOnlyOpenTofusRegistryMayLackKeys(t *testing.T) {
	server := registrytest.Start(t)
	r := server.AddProvider("acme/widget", "1.0.0")
	server.Put(r.Metadata, bytes.Replace(server.Page(r.Metadata), []byte("signing_keys"), []byte("other"), 1))
	m := newMachine(t, server, "")
	m.fails(m.init(Options{}, Requirements{server.Host + "/acme/widget": nil}).Err(), "no valid signature")
	m.env = append(m.env, "OPENTOFU_ENFORCE_GPG_VALIDATION=true")
	m.fails(m.init(Options{}, Requirements{widget: nil}).Err(), "no valid signature")
	m.env = m.env[:len(m.env)-1]
	m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
}

func TestAPrivateRegistryNeedsItsToken(t *testing.T) {
	server := withWidgets(t, "1.0.0")
	server.RequireToken("secret")
	required := Requirements{server.Host + "/acme/widget": nil}
	m := newMachine(t, server, "")
	m.fails(m.init(Options{}, required).Err(), "401 Unauthorized")
	m = newMachine(t, server, fmt.Sprintf("credentials %q { token = \"secret\" }", server.Host))
	m.ok(m.init(Options{}, required).Err())
}

func TestMirrors(t *testing.T) {
	packed := "/" + widget + "/terraform-provider-widget_0.9.0_" + Platform + ".zip"
	unpacked := "/0.8.0/" + Platform + "/terraform-provider-widget_v0.8.0"
	block := func(methods string) string { return "provider_installation {\n" + methods + "\n}" }
	folder := `filesystem_mirror { path = "$DIR/m" }` + "\n"
	for name, c := range map[string]struct{ config, file, want string }{
		"packed":               {block(folder), "m" + packed, "0.9.0"},
		"unpacked":             {block(folder), "m/" + widget + unpacked, "0.8.0"},
		"with capitals":        {block(folder), "m/registry.opentofu.org/Acme/widget" + unpacked, "0.8.0"},
		"of Terraform's":       {block(folder), "m/" + terraformWidget + unpacked, "0.8.0"},
		"implied":              {"", "terraform.d/plugins" + packed, "0.9.0"},
		"implied, Terraform's": {"", "terraform.d/plugins/" + terraformWidget + unpacked, "0.8.0"},
		"newest of all":        {block(folder + "direct {}"), "m" + packed, "1.0.0"},
		"excluded":             {block(folder + `direct { exclude = ["acme/*"] }`), "m" + packed, "0.9.0"},
		"not included":         {block(folder + `direct { include = ["example.com/*/*"] }`), "m" + packed, "0.9.0"},
		"network":              {block(`network_mirror { url = "$URL/mirror" }`), "unused", "1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, withWidgets(t, "1.0.0"), c.config)
			if m.write(c.file, "0.8.0"); strings.HasSuffix(c.file, ".zip") {
				m.write(c.file, string(registrytest.ProviderZip(t, "widget", "0.9.0")))
			}
			m.fails(m.init(Options{}, Requirements{widget + "s": nil}).Err(), "not found in any of these places")
			m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
			local := m.runs(widget, c.want)
			onWorker, err := m.locate(m.selection(widget), false)
			if err != nil || onWorker.Hash != local.Hash {
				t.Errorf("a worker got %v, %v; the folder has %v", onWorker, err, local)
			}
		})
	}
}

func TestThePluginCacheSavesDownloads(t *testing.T) {
	server, cache := withWidgets(t, "1.0.0"), t.TempDir()
	first, second := newMachine(t, server, fmt.Sprintf("plugin_cache_dir = %q", cache)), newMachine(t, server, "")
	second.env = append(second.env, "TF_PLUGIN_CACHE_DIR="+cache)
	for _, m := range []*machine{first, second} {
		m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
		m.runs(widget, "1.0.0")
	}
	requests := server.Hits("")
	second.ok(os.RemoveAll(DataDir(second.dir, nil)))
	second.ok(second.init(Options{}, Requirements{widget: nil}).Err())
	second.runs(widget, "1.0.0")
	if server.Hits(".zip") != 1 || server.Hits("") != requests {
		t.Errorf("%d downloads, and %d requests for a locked and cached provider", server.Hits(".zip"), server.Hits("")-requests)
	}
}

func TestAChangedProgramIsRefusedAndMendedByInit(t *testing.T) {
	m := newMachine(t, withWidgets(t, "1.0.0"), "")
	m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
	path := m.runs(widget, "1.0.0").Path
	before, err := os.Stat(path)
	m.ok(err)
	m.ok(os.WriteFile(path, []byte("6.6.6"), 0o755))
	m.ok(os.Chtimes(path, before.ModTime(), before.ModTime()))
	_, err = m.locate(m.selection(widget), true)
	m.fails(err, "matches none of the checksums")
	m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
	m.runs(widget, "1.0.0")
}

func TestAnUnchangedProgramIsNotHashedAgain(t *testing.T) {
	m := newMachine(t, withWidgets(t, "1.0.0"), "")
	m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
	m.runs(widget, "1.0.0")
	s, name := m.selection(widget), string(memoOf(folderStore(m.dir, nil).slot(widget, "1.0.0")))
	content, err := os.ReadFile(name)
	m.ok(err)
	m.ok(os.WriteFile(name, bytes.Replace(content, []byte(s.Hashes[0]), []byte("h1:remembered"), 1), 0o644))
	s.Hashes = []string{"h1:remembered"}
	_, err = m.locate(s, true)
	m.ok(err)
}

func TestWorkersInstallOnceAndVerify(t *testing.T) {
	server := withWidgets(t, "1.0.0")
	user, worker := newMachine(t, server, ""), newMachine(t, server, "")
	user.ok(user.init(Options{}, Requirements{widget: nil}).Err())
	s := user.selection(widget)
	// A lock file from another platform has only the zips' hashes for this one.
	s.Hashes = s.Hashes[1:]
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if _, err := worker.locate(s, false); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if n := server.Hits(".zip") - 1; n != 1 {
		t.Errorf("the worker downloaded the package %d times", n)
	}
	for want, bad := range map[string]Selection{
		"matches none of the checksums": {Source: widget, Version: "1.0.0", Hashes: []string{"h1:other"}},
		"version 9.0.0":                 {Source: widget, Version: "9.0.0"},
		"not a version":                 {Source: widget, Version: "../.."},
		"full source address":           {Source: "../acme/widget", Version: "1.0.0"},
		"not on the worker":             {Source: widget, Override: user.dir},
	} {
		_, err := worker.locate(bad, false)
		worker.fails(err, want)
	}
}

func TestAFolderOfTerraforms(t *testing.T) {
	server := withWidgets(t, "1.0.0")
	m := newMachine(t, server, "")
	m.ok(m.init(Options{}, Requirements{terraformWidget: nil}).Err())
	server.AddProvider("acme/widget", "2.0.0")
	m.runs(widget, "1.0.0")

	m.ok(m.init(Options{ReadOnly: true}, Requirements{widget: nil}).Err())
	if got := m.selection(widget).Source; got != terraformWidget {
		t.Errorf("a read-only lock file now selects %s", got)
	}
	m.ok(m.init(Options{}, Requirements{widget: nil}).Err())
	for _, source := range []string{widget, terraformWidget} {
		if s := m.selection(source); s.Source != source || s.Version != "1.0.0" {
			t.Errorf("%s is now %+v", source, s)
		}
	}
}

func TestAnOverrideNeedsNoInit(t *testing.T) {
	m := newMachine(t, registrytest.Start(t), "provider_installation {\n dev_overrides {\n \"acme/widget\" = \"$DIR/bin\"\n }\n}")
	m.write("bin/terraform-provider-widgets", "another provider")
	m.write("bin/terraform-provider-widget", "one")
	first := m.runs(widget, "one")
	m.write("bin/terraform-provider-widget", "two")
	if m.runs(widget, "two").Hash == first.Hash {
		t.Error("a rebuilt program kept its hash")
	}
	if diags := m.init(Options{}, Requirements{widget: {"1.0.0"}}); len(diags) != 1 || !diags[0].Warning {
		t.Errorf("init gave %v, want one warning", diags)
	}
}
