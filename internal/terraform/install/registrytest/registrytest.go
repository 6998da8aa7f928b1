// Package registrytest is a registry of providers and modules, and a network
// mirror, on loopback.
package registrytest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// Server serves what it has been given over TLS. Files under /files/ are public.
type Server struct {
	*httptest.Server
	// Host is the server's name in a source address.
	Host string

	t   testing.TB
	key *openpgp.Entity

	mu       sync.Mutex
	token    string
	pages    map[string][]byte
	versions map[string][]string
	hits     map[string]int
	// refusals holds the statuses of the next requests for paths that end in troubled.
	troubled string
	refusals []int
}

// Start returns a server that ends with the test.
func Start(t testing.TB) *Server {
	s := &Server{t: t, key: NewKey(t), pages: map[string][]byte{}, versions: map[string][]string{}, hits: map[string]int{}}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(s.serve))
	t.Cleanup(s.Close)
	s.Host = strings.TrimPrefix(s.URL, "https://")
	s.putJSON("/.well-known/terraform.json", object{"providers.v1": "/providers/", "modules.v1": "/modules"})
	return s
}

type object = map[string]any

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hits[r.URL.Path]++
	page, ok := s.pages[r.URL.Path]
	public, given := strings.HasPrefix(r.URL.Path, "/files/"), r.Header.Get("Authorization")
	switch {
	case len(s.refusals) > 0 && strings.HasSuffix(r.URL.Path, s.troubled):
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(s.refusals[0])
		s.refusals = s.refusals[1:]
	case !public && s.token != "" && given != "Bearer "+s.token:
		w.WriteHeader(http.StatusUnauthorized)
	case !ok:
		http.NotFound(w, r)
	default:
		if !public {
			w.Header().Set("Content-Type", "application/json")
		}
		_, _ = w.Write(page)
	}
}

// Refuse answers the next requests for paths that end in suffix with some statuses, one each.
func (s *Server) Refuse(suffix string, statuses ...int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.troubled = suffix
	s.refusals = statuses
}

// RequireToken makes all but the public files private.
func (s *Server) RequireToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

// Put serves content at a path, in place of what was there.
func (s *Server) Put(path string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[path] = content
}

// Page returns what is served at a path.
func (s *Server) Page(path string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pages[path]
}

// Hits counts the requests for paths that end in suffix.
func (s *Server) Hits(suffix string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, count := range s.hits {
		if strings.HasSuffix(path, suffix) {
			n += count
		}
	}
	return n
}

func (s *Server) putJSON(path string, v any) {
	data, err := json.Marshal(v)
	check(s.t, err)
	s.Put(path, data)
}

func (s *Server) listVersion(name, version string) (list []object) {
	s.versions[name] = append(s.versions[name], version)
	for _, v := range s.versions[name] {
		list = append(list, object{"version": v, "protocols": []string{"5.0"}, "platforms": []object{{"os": runtime.GOOS, "arch": runtime.GOARCH}}})
	}
	return list
}

// Release names the paths of one version of a provider.
type Release struct{ Metadata, Zip, Sums, Signature string }

// AddProvider publishes a signed version of namespace/type, also in the mirror at /mirror/.
func (s *Server) AddProvider(name, version string) Release {
	kind := name[strings.Index(name, "/")+1:]
	file := fmt.Sprintf("terraform-provider-%s_%s_%s.zip", kind, version, platform)
	files := "/files/" + name + "/" + version + "/"
	r := Release{
		Metadata: fmt.Sprintf("/providers/%s/%s/download/%s/%s", name, version, runtime.GOOS, runtime.GOARCH),
		Zip:      files + file, Sums: files + "SHA256SUMS", Signature: files + "SHA256SUMS.sig",
	}
	content := ProviderZip(s.t, kind, version)
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	sums := fmt.Appendf(nil, "%s  %s\n%x  terraform-provider-%s_%s_plan9_mips.zip\n", sum, file, sha256.Sum256([]byte(version)), kind, version)
	s.Put(r.Zip, content)
	s.Put(r.Sums, sums)
	s.Put(r.Signature, Sign(s.t, s.key, sums))
	s.putJSON("/providers/"+name+"/versions", object{"versions": s.listVersion(name, version)})
	s.putJSON(r.Metadata, object{
		"protocols": []string{"5.0"}, "os": runtime.GOOS, "arch": runtime.GOARCH, "filename": file, "shasum": sum,
		"download_url": r.Zip, "shasums_url": r.Sums, "shasums_signature_url": r.Signature,
		"signing_keys": object{"gpg_public_keys": []object{{"ascii_armor": s.publicKey()}}},
	})
	mirrored, index := "/mirror/registry.opentofu.org/"+name, object{}
	for _, v := range s.versions[name] {
		index[v] = object{}
	}
	s.putJSON(mirrored+"/index.json", object{"versions": index})
	s.putJSON(mirrored+"/"+version+".json", object{"archives": object{platform: object{"url": r.Zip, "hashes": []string{"zh:" + sum}}}})
	return r
}

// AddModule publishes a version of namespace/name/system that is kept at location.
func (s *Server) AddModule(name, version, location string) {
	s.putJSON("/modules/"+name+"/versions", object{"modules": []object{{"versions": s.listVersion(name, version)}}})
	s.putJSON("/modules/"+name+"/"+version+"/download", object{"location": location})
}

// CertFile writes the server's certificate to a file, for SSL_CERT_FILE.
func (s *Server) CertFile() string {
	name := filepath.Join(s.t.TempDir(), "ca.pem")
	check(s.t, os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600))
	return name
}

// HostBlock is CLI configuration that sends the requests for a host here.
func (s *Server) HostBlock(host string) string {
	return fmt.Sprintf("host %q {\n services = {\n \"providers.v1\" = \"%s/providers/\"\n \"modules.v1\" = \"%[2]s/modules/\"\n }\n}\n", host, s.URL)
}

func (s *Server) publicKey() string {
	var b strings.Builder
	w, err := armor.Encode(&b, openpgp.PublicKeyType, nil)
	check(s.t, err)
	check(s.t, s.key.Serialize(w))
	check(s.t, w.Close())
	return b.String()
}

// NewKey makes a signing key.
func NewKey(t testing.TB) *openpgp.Entity {
	key, err := openpgp.NewEntity("publisher", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	return key
}

// Sign returns a detached signature.
func Sign(t testing.TB, key *openpgp.Entity, content []byte) []byte {
	var b bytes.Buffer
	check(t, openpgp.DetachSign(&b, key, bytes.NewReader(content), nil))
	return b.Bytes()
}

// ProviderZip is a package whose program holds only its version.
func ProviderZip(t testing.TB, kind, version string) []byte {
	return Zip(t, map[string]string{"terraform-provider-" + kind + "_v" + version: version, "docs/LICENSE": "free"})
}

// Zip packs files, with no permissions.
func Zip(t testing.TB, files map[string]string) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := z.Create(name)
		check(t, err)
		_, err = w.Write([]byte(files[name]))
		check(t, err)
	}
	check(t, z.Close())
	return b.Bytes()
}

// WriteFiles writes files, and their folders, under dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	for name, content := range files {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		check(t, os.WriteFile(name, []byte(content), 0o755))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
