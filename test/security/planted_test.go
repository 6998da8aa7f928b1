package security

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/store/seal"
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

// addStored adds every value in a fleet's etcd, unsealed.
func (h *haystack) addStored(fleet *harness.Fleet) {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: fleet.EtcdEndpoints})
	check(h, err)
	defer etcd.Close()
	ring, err := seal.ParseRing(fleet.StateKey)
	check(h, err)
	stored, err := etcd.Get(h.Context(), "/flotilla/data/", clientv3.WithPrefix())
	check(h, err)
	for _, kv := range stored.Kvs {
		plain, err := ring.Open(string(kv.Key), kv.Value)
		check(h, err)
		h.add(string(kv.Key), plain)
	}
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

// The lease's name is the variable, so its secret is as random, and is spelled nowhere.
const withALease = `
variable "token" { ephemeral = true }
ephemeral "sim_lease" "login" {
  name     = var.token
  renew_ms = 100
}
provider "sim" {
  alias = "leased"
  token = ephemeral.sim_lease.login.secret
}
resource "sim_vault" "a" {
  provider = sim.leased
  name     = "a"
  password = ephemeral.sim_lease.login.secret
}
resource "sim_vault" "b" {
  provider = sim.leased
  name     = "b"
  value    = sim_vault.a.id
  password = sha256(ephemeral.sim_lease.login.secret)
  provisioner "local-exec" { command = "echo ${ephemeral.sim_lease.login.secret}" }
}
`

func TestAnEphemeralResourceIsKeptNowhereAcrossATakeover(t *testing.T) {
	h, cloud := &haystack{T: t, places: map[string][]byte{}}, simcloud.Start(t)
	name, traces, temporary := rand.Text(), h.traceEnv(), t.TempDir()
	backwards := []byte(name)
	slices.Reverse(backwards)
	secret := "leased-" + string(backwards)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: append([]string{cloud.Env(), "TMPDIR=" + temporary}, traces...)})
	p := harness.NewProject(t, withALease, append([]string{fleet.Env(), "TF_VAR_token=" + name}, traces...)...)
	p.Write("flotilla.hcl", `stack = "a"`)
	p.Flotilla("init").OK()
	p.Flotilla("plan", "-out=saved").OK()
	count := func(l simcloud.Ledger, op simcloud.Op) int { return len(l.Matching(simcloud.Match{Op: op})) }
	planned := cloud.Ledger()

	first := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "a"})
	apply := p.Start("apply", "saved")
	first.Wait(t, 1)
	cloud.WaitFor(t, func(l simcloud.Ledger) bool { return count(l, simcloud.Renew) > count(planned, simcloud.Renew)+1 })
	coordinator := fleet.Coordinators[0]
	coordinator.Terminate()
	coordinator.Wait()
	h.add("the first owner's log", []byte(coordinator.Output()))
	coordinator.Restart()
	cloud.WaitFor(t, func(l simcloud.Ledger) bool { return count(l, simcloud.Open) == count(planned, simcloud.Open)+2 })
	h.addStored(fleet)
	first.Release()
	result := apply.Wait().OK()
	cloud.WaitFor(t, func(l simcloud.Ledger) bool { return count(l, simcloud.Close) == count(l, simcloud.Open) })

	h.add("the output", []byte(result.Stdout+result.Stderr+p.Flotilla("state", "pull").OK().Stdout))
	h.addStored(fleet)
	for _, d := range []*harness.Daemon{fleet.Workers[0], coordinator, fleet.NATS, fleet.Etcd[0]} {
		d.Terminate()
		d.Wait()
		h.add(d.Name+"'s log", []byte(d.Output()))
		h.addFolder(d.Dir)
	}
	for _, dir := range []string{temporary, p.Dir, p.Home} {
		h.addFolder(dir)
	}
	h.search(map[string]string{"the lease's secret": secret, "its digest": digest, "its name": name})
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
