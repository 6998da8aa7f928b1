package harness

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// FleetOptions shapes a fleet. Its zero value gives one of everything, with the
// daemons' own defaults but for the quarantine, of which there is none.
type FleetOptions struct {
	Coordinators, Workers, EtcdMembers int
	// Slots is each worker's.
	Slots                     int
	Lease, Cutoff, Quarantine time.Duration
	// Env is added to the environment of coordinators and workers.
	Env []string
	// Durable lets etcd sync to disk. Only a lost machine or a benchmark can tell.
	Durable bool
}

// Fleet is NATS, etcd, coordinators and workers as separate processes on loopback.
type Fleet struct {
	NATS         *Daemon
	Etcd         []*Daemon
	Coordinators []*Daemon
	Workers      []*Daemon

	NATSURL       string
	EtcdEndpoints []string
	StateKey      string

	t       testing.TB
	options FleetOptions
}

// StartFleet starts a fleet and waits until all of it is ready.
func StartFleet(t testing.TB, o FleetOptions) *Fleet {
	t.Helper()
	f := StartServers(t, o)
	for range max(1, o.Coordinators) {
		f.launchCoordinator()
	}
	for range max(1, o.Workers) {
		f.launchWorker()
	}
	for _, d := range slices.Concat(f.Coordinators, f.Workers) {
		d.WaitReady()
	}
	return f
}

// StartServers starts only NATS and etcd, for a test that adds the daemons itself.
func StartServers(t testing.TB, o FleetOptions) *Fleet {
	t.Helper()
	key := make([]byte, 32)
	rand.Read(key)
	f := &Fleet{StateKey: base64.StdEncoding.EncodeToString(key), t: t, options: o}
	f.launchNATS()
	f.launchEtcd(max(1, o.EtcdMembers))
	for _, d := range append([]*Daemon{f.NATS}, f.Etcd...) {
		d.WaitReady()
	}
	return f
}

// Env is the variable, as NAME=value, that points the CLI at the fleet.
func (f *Fleet) Env() string { return "FLOTILLA_NATS_URL=" + f.NATSURL }

// AddCoordinator starts another coordinator with further flags, and waits for it.
func (f *Fleet) AddCoordinator(args ...string) *Daemon {
	f.t.Helper()
	d := f.launchCoordinator(args...)
	d.WaitReady()
	return d
}

// AddWorker starts another worker with further flags, and waits for it.
func (f *Fleet) AddWorker(args ...string) *Daemon {
	f.t.Helper()
	d := f.launchWorker(args...)
	d.WaitReady()
	return d
}

// Worker returns the worker whose latest incarnation has a process id, such as
// the PPID of a call in the simulated cloud's ledger.
func (f *Fleet) Worker(pid int) *Daemon {
	f.t.Helper()
	i := slices.IndexFunc(f.Workers, func(d *Daemon) bool { return d.PID() == pid })
	if i < 0 {
		f.t.Fatalf("no worker has the process id %d", pid)
	}
	return f.Workers[i]
}

// RestartNATSEmpty kills NATS and brings it back without its data.
func (f *Fleet) RestartNATSEmpty() {
	f.t.Helper()
	f.NATS.Kill()
	check(f.t, os.RemoveAll(filepath.Join(f.NATS.Dir, "data")))
	f.NATS.Restart()
}

func (f *Fleet) daemon(p Program, index int, addr, readyPath string) *Daemon {
	return &Daemon{
		Name: fmt.Sprintf("%s-%d", p.Name, index), Dir: f.t.TempDir(), HTTP: "http://" + addr,
		t: f.t, path: Binary(f.t, p), readyPath: readyPath,
	}
}

func (f *Fleet) launchNATS() {
	clients, monitor := FreeAddr(f.t), FreeAddr(f.t)
	host, port, _ := net.SplitHostPort(clients)
	_, monitorPort, _ := net.SplitHostPort(monitor)
	f.NATSURL = "nats://" + clients
	f.NATS = f.daemon(NATS, 0, monitor, "/healthz")
	f.NATS.Args = []string{"-a", host, "-p", port, "-m", monitorPort, "-js", "-sd", "data"}
	f.NATS.Launch()
}

func (f *Fleet) launchEtcd(members int) {
	var cluster []string
	for i := range members {
		d := f.daemon(Etcd, i, FreeAddr(f.t), "/health")
		peer := "http://" + FreeAddr(f.t)
		d.Args = []string{
			"--name", d.Name, "--data-dir", "data", "--log-level", "error",
			"--listen-client-urls", d.HTTP, "--advertise-client-urls", d.HTTP,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--unsafe-no-fsync=" + strconv.FormatBool(!f.options.Durable),
		}
		if members == 1 {
			// Alone it can lose no election, and need not wait a second for one.
			d.Args = append(d.Args, "--heartbeat-interval", "10", "--election-timeout", "100")
		}
		cluster = append(cluster, d.Name+"="+peer)
		f.Etcd, f.EtcdEndpoints = append(f.Etcd, d), append(f.EtcdEndpoints, d.HTTP)
	}
	for _, d := range f.Etcd {
		d.Args = append(d.Args, "--initial-cluster", strings.Join(cluster, ","))
		d.Launch()
	}
}

// member prepares a coordinator or a worker, as on a machine of its own: with its own
// home and environment, and no sight of the users' folders.
func (f *Fleet) member(p Program, index int) *Daemon {
	addr := FreeAddr(f.t)
	d := f.daemon(p, index, addr, "/readyz")
	d.blind = true
	d.Env = Environ(f.t, f.Env(), "FLOTILLA_ETCD_ENDPOINTS="+strings.Join(f.EtcdEndpoints, ","), "FLOTILLA_HTTP_ADDR="+addr)
	d.Env = append(d.Env, f.options.Env...)
	if f.options.Lease > 0 {
		d.Args = append(d.Args, "-lease", f.options.Lease.String())
	}
	if f.options.Quarantine > 0 {
		d.Args = append(d.Args, "-quarantine", f.options.Quarantine.String())
	}
	return d
}

func (f *Fleet) launchCoordinator(args ...string) *Daemon {
	d := f.member(Coordinator, len(f.Coordinators))
	d.Env = append(d.Env, "FLOTILLA_STATE_KEY="+f.StateKey)
	d.Args = append(d.Args, args...)
	d.Launch()
	f.Coordinators = append(f.Coordinators, d)
	return d
}

func (f *Fleet) launchWorker(args ...string) *Daemon {
	d := f.member(Worker, len(f.Workers))
	if f.options.Cutoff > 0 {
		d.Args = append(d.Args, "-cutoff", f.options.Cutoff.String())
	}
	if f.options.Slots > 0 {
		d.Args = append(d.Args, "-slots", strconv.Itoa(f.options.Slots))
	}
	d.Args = append(d.Args, args...)
	d.Launch()
	f.Workers = append(f.Workers, d)
	return d
}
