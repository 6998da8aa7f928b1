package pulumi

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

const (
	mayDownload = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION="
	notFromPath = "PULUMI_IGNORE_AMBIENT_PLUGINS=true"
)

// toyScript starts the toy provider in an account.
func toyScript(t *testing.T, account string) string {
	return fmt.Sprintf("#!/bin/sh\nACCT_KEY=%s exec %q \"$@\"\n", account, harness.Binary(t, harness.ToyProvider))
}

// release is a server with version 1.0.0 of toyScript.
type release struct {
	url, checksum string
	downloads     atomic.Int32
}

func serveRelease(t *testing.T, account string) *release {
	script := toyScript(t, account)
	var file bytes.Buffer
	zip := gzip.NewWriter(&file)
	w := tar.NewWriter(zip)
	err := w.WriteHeader(&tar.Header{Name: "pulumi-resource-toy", Mode: 0o755, Size: int64(len(script))})
	must(w.Write([]byte(script)))
	if err := errors.Join(err, w.Close(), zip.Close()); err != nil {
		t.Fatal(err)
	}
	r := &release{checksum: fmt.Sprintf("%x", sha256.Sum256(file.Bytes()))}
	mux := http.NewServeMux()
	mux.HandleFunc(fmt.Sprintf("/pulumi-resource-toy-v1.0.0-%s-%s.tar.gz", runtime.GOOS, runtime.GOARCH), func(w http.ResponseWriter, _ *http.Request) {
		r.downloads.Add(1)
		_, _ = w.Write(file.Bytes())
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (s stack) madeIn(id, account string) {
	s.t.Helper()
	if object := s.read(id); !bytes.Contains([]byte(object), []byte(account)) {
		s.t.Fatalf("%s is not from the plugin of %s: %s", id, account, object)
	}
}

func TestPluginCommands(t *testing.T) {
	t.Parallel()
	r := serveRelease(t, "released")
	s := newStack(t, newCloud(t), notFromPath).with("thing a +version=1.0.0 +pluginDownloadURL=" + r.url)
	s.up().Exits(1).Says("flotilla plugin install resource toy 1.0.0 --server " + r.url)

	install := []string{"plugin", "install", "resource", "toy", "v1.0.0", "--server", r.url, "--checksum"}
	s.Flotilla(append(install, "00ff")...).Exits(1).Says("invalid checksum, expected 00ff, actual " + r.checksum)
	s.Flotilla("plugin", "ls").OK().Omits("toy")
	s.Flotilla(append(install, r.checksum)...).OK()
	s.Write("built", toyScript(t, "built"))
	s.Flotilla("plugin", "install", "resource", "toy", "2.0.0", "-f", "built").OK()
	s.up().OK()
	s.madeIn("a-1", "released")

	s.Flotilla("plugin", "rm", "resource", "toy").Exits(1).Says("--yes")
	s.Flotilla("plugin", "rm", "resource", "toy", "<2.0.0", "--yes").OK()
	var listed []struct{ Name, Kind, Version string }
	s.Flotilla("plugin", "ls", "--json").OK().JSON(&listed)
	if got := fmt.Sprint(listed); got != "[{toy resource 2.0.0}]" {
		t.Errorf("the cache has %s", got)
	}
}

func TestThePluginsThatPackagesNameAreInstalled(t *testing.T) {
	t.Parallel()
	r := serveRelease(t, "released")
	s := newClone(t, newCloud(t), fmt.Sprintf(`-- Pulumi.yaml --
name: demo
runtime: nodejs
-- node_modules/@acme/network/package.json --
{"name": "@acme/network", "version": "9.0.0"}
-- node_modules/@acme/network/node_modules/@pulumi/toy/package.json --
{"name": "@pulumi/toy", "version": "1.0.0", "pulumi": {"resource": true, "server": %q}}
`, r.url))
	s.Flotilla("install", "--no-dependencies").OK()
	s.Flotilla("plugin", "install").OK()
	s.Flotilla("plugin", "ls", "--project").OK().Says("toy", "1.0.0")
	if n := r.downloads.Load(); n != 1 {
		t.Errorf("there were %d downloads", n)
	}
}

func TestWorkersKeepEachServersPluginApart(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Workers: 1, Env: []string{c.env(), mayDownload, notFromPath}})
	for _, team := range []string{"red", "blue"} {
		r := serveRelease(t, team+"-account")
		s := newClone(t, c, "-- Pulumi.yaml --\n"+scripted(t), fleet.Env(), "PULUMI_STACK="+team)
		s.Flotilla("stack", "init", team).OK()
		s.with("thing " + team + " +version=1.0.0 +pluginDownloadURL=" + r.url).up().Exits(1).Says("is not installed")
		s.Env = append(s.Env, mayDownload)
		s.up().OK()
		s.madeIn(team+"-1", team+"-account")
		if n := r.downloads.Load(); n != 1 {
			t.Errorf("there were %d downloads for a preview and an update", n)
		}
	}
}
