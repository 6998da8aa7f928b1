// Package etcdtest runs a real one-member etcd inside a test's process.
package etcdtest

import (
	"net/url"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

func init() {
	// etcd would preallocate two log files of 64 MB for every test.
	wal.SegmentSizeBytes = 4 << 20
}

// Server is an etcd on loopback that stops when its test ends. It does not sync
// to disk, and its least TTL is one second.
type Server struct {
	// Endpoint is the client URL. It stays the same across a restart.
	Endpoint string

	t    test
	dir  string
	etcd *embed.Etcd
}

// test is what a Server needs of its test.
type test interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Start starts a server and waits until it is ready.
func Start(t testing.TB) *Server {
	t.Helper()
	return start(t, t.TempDir())
}

func start(t test, dir string) *Server {
	t.Helper()
	s := &Server{Endpoint: "http://127.0.0.1:0", t: t, dir: dir}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Client starts a server and returns a client of it.
func Client(t testing.TB) *clientv3.Client {
	t.Helper()
	return Start(t).Client()
}

// Client returns a new connection, which is closed when the test ends.
func (s *Server) Client() *clientv3.Client {
	s.t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.Endpoint}, Logger: zap.NewNop()})
	if err != nil {
		s.t.Fatalf("connecting to etcd: %v", err)
	}
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Stop stops the server and keeps its data.
func (s *Server) Stop() {
	if s.etcd != nil {
		// Stopping the server first spares Close its wait for open streams.
		s.etcd.Server.HardStop()
		s.etcd.Close()
		s.etcd = nil
	}
}

// Restart starts the server again on its data. As after any election, every
// lease has its whole TTL before it.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	endpoint, err := url.Parse(s.Endpoint)
	if err != nil {
		s.t.Fatalf("etcd's endpoint: %v", err)
	}
	cfg := embed.NewConfig()
	cfg.Dir = s.dir
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = []url.URL{*endpoint}, []url.URL{*endpoint}
	cfg.ListenPeerUrls = nil
	cfg.EnableGRPCGateway = false
	cfg.UnsafeNoFsync = true
	cfg.TickMs, cfg.ElectionMs = 10, 100
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	if s.etcd, err = embed.StartEtcd(cfg); err != nil {
		s.t.Fatalf("starting etcd: %v", err)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-time.After(time.Minute):
		s.t.Fatalf("etcd was not ready within a minute")
	}
	s.Endpoint = "http://" + s.etcd.Clients[0].Addr().String()
}
