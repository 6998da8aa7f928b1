package install

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func packed(name, content string) []byte {
	var buf bytes.Buffer
	zip := gzip.NewWriter(&buf)
	w := tar.NewWriter(zip)
	_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
	_, _ = w.Write([]byte(content))
	_ = errors.Join(w.Close(), zip.Close())
	return buf.Bytes()
}

var (
	toy     = Plugin{Kind: "resource", Name: "toy", Version: "1.2.0"}
	toyFile = packed("pulumi-resource-toy", "code")
)

func newInstaller(t *testing.T) Installer {
	return Installer{
		Cache:   Cache(t.TempDir()),
		Getenv:  func(name string) string { return "the " + name },
		Prepare: func(context.Context, string) error { return nil },
	}
}

// serve returns the host of a server with TLS, which the package's client then trusts.
func serve(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewTLSServer(handler)
	t.Cleanup(s.Close)
	client.Transport = s.Client().Transport
	return s.Listener.Addr().String()
}

func from(server string) Plugin {
	p := toy
	p.Server = server
	return p
}

func wantCode(t *testing.T, in Installer, p Plugin, want string) {
	t.Helper()
	dir, err := in.Cache.Find(p)
	got, _ := os.ReadFile(filepath.Join(dir, "pulumi-resource-toy"))
	if err != nil || string(got) != want {
		t.Fatalf("the cache has %q in %q (%v), want %q", got, dir, err, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestEachKindOfServer(t *testing.T) {
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Authorization") + " " + r.URL.Path {
		case "Bearer the GITHUB_TOKEN /repos/acme/pulumi-toy/releases/latest", "Bearer the GITLAB_TOKEN /api/v4/projects/7/releases/permalink/latest":
			fmt.Fprint(w, `{"tag_name": "v1.2.0", "assets": {}}`)
		case "Bearer the GITHUB_TOKEN /repos/acme/pulumi-toy/releases/tags/v1.2.0", " /repos/open/all/releases/tags/v1.2.0":
			fmt.Fprintf(w, `{"assets": [{"name": %q, "url": "https://%s/asset"}]}`, toy.archiveName(), r.Host)
		case "Bearer the GITHUB_TOKEN /asset", " /toy/1.2.0/" + toy.archiveName(),
			"Bearer the GITLAB_TOKEN /api/v4/projects/7/releases/v1.2.0/downloads/" + toy.archiveName():
			_, _ = w.Write(toyFile)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for server, version := range map[string]string{
		"https://HOST/${NAME}/${VERSION}/": "v1.2", "github://HOST/acme": "", "github://HOST/open/all": "1.2.0", "gitlab://HOST/7": "",
	} {
		in := newInstaller(t)
		p := from(strings.Replace(server, "HOST", host, 1))
		p.Version = version
		if _, err := in.Install(t.Context(), p); err != nil {
			t.Fatalf("%s: %v", server, err)
		}
		wantCode(t, in, toy, "code")
	}
}

func TestAFailedInstallLeavesWhatWasThere(t *testing.T) {
	answer := toyFile
	p := from("https://user:hunter2@" + serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) }))
	p.Checksum = fmt.Sprintf("%X", sha256.Sum256(toyFile))
	in := newInstaller(t)
	in.Again = true
	if _, err := in.Install(t.Context(), p); err != nil {
		t.Fatal(err)
	}
	answer = packed("pulumi-resource-toy", "other")
	_, err := in.Install(t.Context(), p)
	wantError(t, err, "invalid checksum")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error has the password: %v", err)
	}
	p.Checksum = ""
	answer = packed("../outside", "other")
	_, err = in.Install(t.Context(), p)
	wantError(t, err, "outside")
	wantCode(t, in, toy, "code")
}

func TestAPluginIsNotWholeUntilItIsPrepared(t *testing.T) {
	p := from("https://" + serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(toyFile) }))
	in := newInstaller(t)
	failing := in
	failing.Prepare = func(context.Context, string) error { return errors.New("npm failed") }
	_, err := failing.Install(t.Context(), p)
	wantError(t, err, "npm failed")
	wantCode(t, in, toy, "")
	if _, err := in.Install(t.Context(), p); err != nil {
		t.Fatal(err)
	}
	wantCode(t, in, toy, "code")
}

func TestManyAtOnceShareOneDownloadThatIsRepeatedIfItBreaksOff(t *testing.T) {
	var requests atomic.Int32
	p := from("https://" + serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(toyFile)))
		if requests.Add(1) == 1 {
			_, _ = w.Write(toyFile[:20])
			return
		}
		_, _ = w.Write(toyFile)
	}))
	in := newInstaller(t)
	var all sync.WaitGroup
	for range 10 {
		all.Go(func() {
			if _, err := in.Install(t.Context(), p); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	wantCode(t, in, toy, "code")
	if n := requests.Load(); n != 2 {
		t.Errorf("there were %d requests, want 2", n)
	}
}

func TestASecondServerStandsInOnlyForAMissingFile(t *testing.T) {
	host := "https://" + serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[1] {
		case "good":
			_, _ = w.Write(toyFile)
		case "wrong":
			_, _ = w.Write(packed("pulumi-resource-toy", "other"))
		default:
			http.NotFound(w, r)
		}
	})
	p := toy
	p.Checksum = fmt.Sprintf("%x", sha256.Sum256(toyFile))
	in := newInstaller(t)
	_, err := in.install(t.Context(), p, either{server(host + "/wrong"), server(host + "/good")})
	wantError(t, err, "invalid checksum")
	if _, err := in.install(t.Context(), p, either{server(host + "/none"), server(host + "/good")}); err != nil {
		t.Fatal(err)
	}
	wantCode(t, in, toy, "code")
}

func TestOverridesSeeWhatPulumisSee(t *testing.T) {
	in := Installer{Overrides: `^github://example.test/acme/(?P<repo>.*)=https://mirror.test/${repo},^https://example.test/(.*)=git://mirror.test/$1`}
	for server, want := range map[string]string{
		"github://example.test/acme":      "https://mirror.test/pulumi-toy",
		"github://example.test/other":     "github://example.test/other/pulumi-toy",
		"git://example.test/acme/toy/sub": "git://mirror.test/acme/toy.git",
		"git://other.test/acme/toy/sub":   "git://other.test/acme/toy/sub",
	} {
		if got, err := in.Origin(from(server)); got != want {
			t.Errorf("%s: got %s, %v; want %s", server, got, err, want)
		}
	}
}

func TestFoldersAreNamedAsPulumiNamesThem(t *testing.T) {
	for source, want := range map[string]string{
		"aws@v6.1":                                   "resource-aws-v6.1.0",
		"example.test/acme/comp@1.0.0":               "resource-example.test_acme_comp.git-v1.0.0",
		"https://me:pw@example.test/a/b/c/d@v2.0.0":  "resource-example.test_a_b.git_c_d-v2.0.0/c/d",
		"git://example.test/a/group/b.git/c@0abc123": "resource-example.test_a_group_b.git_c-v0.0.0-x0abc123/c",
	} {
		p, err := Parse("resource", source)
		prefix, inner, _ := p.place()
		if got := filepath.ToSlash(filepath.Join(prefix+p.Version, inner)); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", source, got, err, want)
		}
	}
	for _, source := range []string{"", "..", "a b", "aws@../x", "aws@latest", "example.test/a", "example.test/a/b/../../c"} {
		if p, err := Parse("resource", source); err == nil {
			t.Errorf("%q was taken for %+v", source, p)
		}
	}
}

func TestTheNewestVersionIsFound(t *testing.T) {
	cache := Cache(t.TempDir())
	for _, name := range []string{"resource-vault-v1.9.0", "resource-vault-v1.10.0", "resource-vault-v2.0.0", "resource-vault-v2.0.0.partial", "resource-vault-v2-v3.0.0"} {
		if err := os.Mkdir(filepath.Join(string(cache), name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if dir, err := cache.Find(Plugin{Kind: "resource", Name: "vault"}); filepath.Base(dir) != "resource-vault-v1.10.0" {
		t.Errorf("got %s, %v", dir, err)
	}
}
