package security

import (
	"bytes"
	"crypto/rand"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const withPlantedSecrets = `
variable "token" {
  type      = string
  ephemeral = true
}
provider "sim" { token = var.token }
resource "sim_vault" "a" {
  name     = "a"
  password = var.token
}
`

// haystack is everything that a secret must not reach, by its name.
type haystack struct {
	*testing.T
	mu     sync.Mutex
	places map[string][]byte
}

func (h *haystack) add(place string, content []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.places[place] = append(h.places[place], content...)
}

func (h *haystack) addFolder(dir string) {
	check(h, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() || strings.HasPrefix(e.Name(), "terraform-provider-") {
			return err
		}
		content, err := os.ReadFile(path)
		h.add(path, content)
		return err
	}))
}

// traceEnv starts a collector, and gives the variables that send spans to it.
func (h *haystack) traceEnv() []string {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		spans, _ := io.ReadAll(r.Body) // what did arrive is searched
		h.add("traces", spans)
	}))
	h.Cleanup(collector.Close)
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "FLOTILLA_LOG=debug"}
}

// planAndApply keeps what the commands print, and then the folder with its saved plan.
func (h *haystack) planAndApply(p *harness.Project) {
	for _, args := range [][]string{{"init"}, {"plan", "-out=saved"}, {"show", "-json", "saved"}, {"apply", "saved"}, {"state", "pull"}, {"report", "-html=run.html"}} {
		result := p.Flotilla(args...).OK()
		h.add("the output", []byte(result.Stdout+result.Stderr))
	}
	h.addFolder(p.Dir)
}

func (h *haystack) search(secrets map[string]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !bytes.Contains(h.places["traces"], []byte("sim_vault.a")) {
		h.Error("no span of the resource was searched")
	}
	for name, secret := range secrets {
		for place, content := range h.places {
			for _, form := range encodings(secret) {
				if bytes.Contains(content, []byte(form)) {
					h.Errorf("%s holds %s", place, name)
				}
			}
		}
	}
}

func TestPlantedSecretsAreKeptNowhereOnAFleet(t *testing.T) {
	h, cloud := &haystack{T: t, places: map[string][]byte{}}, simcloud.Start(t)
	ephemeral, forwarded, traces, temporary := rand.Text(), rand.Text(), h.traceEnv(), t.TempDir()
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: append([]string{"TMPDIR=" + temporary, "FLOTILLA_CACHE_DIR=" + temporary}, traces...)})
	p := harness.NewProject(t, withPlantedSecrets, append([]string{fleet.Env(), cloud.Env(), "TF_VAR_token=" + ephemeral, "SIM_KEY=" + forwarded}, traces...)...)
	p.Write("flotilla.hcl", "stack = \"a\"\nprovider \"sim\" { env = [\"SIM_*\", \"SIMCLOUD_URL\"] }")
	h.planAndApply(p)

	for _, d := range []*harness.Daemon{fleet.Workers[0], fleet.Coordinators[0], fleet.NATS, fleet.Etcd[0]} {
		d.Terminate()
		d.Wait()
		h.add(d.Name+"'s log", []byte(d.Output()))
		h.addFolder(d.Dir)
	}
	h.addFolder(temporary)
	h.addFolder(p.Home)
	h.search(map[string]string{"the ephemeral variable": ephemeral, "the forwarded variable": forwarded, "the state key": fleet.StateKey})
}

func TestPlantedSecretsAreKeptNowhereWithoutAFleet(t *testing.T) {
	h, cloud := &haystack{T: t, places: map[string][]byte{}}, simcloud.Start(t)
	ephemeral := rand.Text()
	p := harness.NewProject(t, withPlantedSecrets, append([]string{cloud.Env(), "TF_VAR_token=" + ephemeral}, h.traceEnv()...)...)
	h.planAndApply(p)

	h.addFolder(p.Home)
	keyFile := filepath.Join(p.Store(), "key")
	key := strings.TrimSpace(string(h.places[keyFile]))
	delete(h.places, keyFile)
	h.search(map[string]string{"the ephemeral variable": ephemeral, "the state key": key})
}
