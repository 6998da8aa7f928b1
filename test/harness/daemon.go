package harness

import (
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Daemon is one member of a fleet.
type Daemon struct {
	// Process is the latest incarnation.
	*Process
	Name string
	// Dir is the working folder, which holds the daemon's data.
	Dir string
	// HTTP is the base URL of its health checks and metrics.
	HTTP string
	// Args and Env take effect at the next Restart.
	Args []string
	Env  []string

	t         testing.TB
	path      string
	readyPath string
	// blind says that it must not see the users' folders.
	blind bool
}

// Restart kills the daemon if it runs, starts it on the same ports and data, and
// waits until it is ready.
func (d *Daemon) Restart() {
	d.t.Helper()
	d.Launch()
	d.WaitReady()
}

// Launch is Restart without the wait, for a daemon that cannot be ready alone.
func (d *Daemon) Launch() {
	d.t.Helper()
	if d.Process != nil {
		d.Kill()
	}
	command := append([]string{d.path}, d.Args...)
	if d.blind && canBlindfold() {
		command = slices.Concat(blindfold, command)
	}
	p := Start(d.t, d.Dir, d.Env, command[0], command[1:]...)
	d.Process = p
	d.t.Cleanup(func() {
		if d.t.Failed() {
			lines := strings.Split(p.Output(), "\n")
			d.t.Logf("%s (pid %d) ended its output with:\n%s", d.Name, p.PID(), strings.Join(lines[max(0, len(lines)-60):], "\n"))
		}
	})
}

var probe = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// WaitReady blocks until the daemon's health check passes.
func (d *Daemon) WaitReady() {
	d.t.Helper()
	d.await("became ready", func() bool {
		reply, err := probe.Get(d.HTTP + d.readyPath)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusOK
	})
}

var portsGiven sync.Map

// FreeAddr returns a loopback address on which nothing listens. Its port lies
// below the ephemeral range, so no outgoing connection takes it while a daemon is down.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		addr := "127.0.0.1:" + strconv.Itoa(10000+rand.IntN(22000))
		if _, given := portsGiven.LoadOrStore(addr, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			check(t, listener.Close())
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}
