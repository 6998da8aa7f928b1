package security

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// fleet is NATS and etcd on loopback, secured as deploy/compose.yaml secures them.
type fleet struct {
	*testing.T
	keys             credentials.Dir
	natsURL, etcdURL string
	// data holds both servers' files.
	data       string
	nats, etcd *harness.Process
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServers(t *testing.T, more ...string) *fleet {
	t.Parallel()
	natsAddr, etcdAddr := harness.FreeAddr(t), harness.FreeAddr(t)
	f := &fleet{T: t, keys: credentials.Dir(t.TempDir()), data: t.TempDir(), natsURL: "tls://" + natsAddr, etcdURL: "https://" + etcdAddr}
	check(t, f.keys.Generate(credentials.Options{Clients: append(more, "ann", "bob"), Workers: []string{"worker-prod"}}))

	config, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "nats.conf"))
	check(t, err)
	moved := strings.NewReplacer("port: 4222", "listen: "+natsAddr, "127.0.0.1:8222", harness.FreeAddr(t), "/etc/flotilla", string(f.keys), `"/data"`, `"nats"`)
	name := f.keys.Path("", "nats.conf")
	check(t, os.WriteFile(name, []byte(moved.Replace(string(config))+"trace: true\nmax_traced_msg_len: 1\n"), 0o600))
	f.nats = harness.Start(t, f.data, nil, harness.Binary(t, harness.NATS), "--config", name)

	peer := "http://" + harness.FreeAddr(t)
	f.etcd = harness.Start(t, f.data, nil, harness.Binary(t, harness.Etcd),
		"--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=100",
		"--listen-client-urls="+f.etcdURL, "--advertise-client-urls="+f.etcdURL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--cert-file="+f.keys.Path(credentials.Etcd, credentials.CertFile), "--key-file="+f.keys.Path(credentials.Etcd, credentials.KeyFile),
		"--trusted-ca-file="+f.keys.Path(credentials.Etcd, credentials.CAFile), "--client-cert-auth", "--enable-grpc-gateway=false")
	f.nats.WaitFor("Server is ready")
	f.etcd.WaitFor("serving client traffic securely")
	root := f.etcdAs(credentials.Root)
	for range 2 {
		check(t, credentials.GrantRoles(t.Context(), root))
	}
	return f
}

func (f *fleet) etcdAs(holder string) *clientv3.Client {
	config, err := f.keys.TLS(holder)
	check(f, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{f.etcdURL}, TLS: config, Logger: zap.NewNop()})
	check(f, err)
	f.Cleanup(func() { _ = client.Close() })
	return client
}

func (f *fleet) password(holder string) string {
	password, err := os.ReadFile(f.keys.Path(holder, credentials.PasswordFile))
	check(f, err)
	return string(password)
}

type daemon struct {
	*harness.Process
	dir, http string
}

// environ holds a daemon's credentials, and then more.
func (f *fleet) environ(role wire.Role, more ...string) []string {
	return harness.Environ(f, slices.Concat(f.keys.Settings(role, ""), []string{"FLOTILLA_NATS_URL=" + f.natsURL, "FLOTILLA_ETCD_ENDPOINTS=" + f.etcdURL}, more)...)
}

// launch starts a coordinator or a worker.
func (f *fleet) launch(role wire.Role, env ...string) daemon {
	d := daemon{dir: f.TempDir(), http: harness.FreeAddr(f)}
	program := harness.Program{Name: string(role), Package: "./cmd/" + string(role)}
	d.Process = harness.Start(f, d.dir, append(f.environ(role, env...), "FLOTILLA_HTTP_ADDR="+d.http), harness.Binary(f, program))
	f.Cleanup(func() {
		if f.Failed() {
			f.Logf("the %s wrote:\n%s", role, d.Output())
		}
	})
	return d
}

// start is launch, and waits until the daemon is ready.
func (f *fleet) start(role wire.Role, env ...string) daemon {
	f.Helper()
	d := f.launch(role, env...)
	harness.Eventually(f, fmt.Sprint("the ", role), func() bool {
		if d.Exited() {
			f.Fatalf("the %s ended", role)
		}
		reply, err := http.Get("http://" + d.http + "/readyz")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	return d
}

func (d daemon) stop() {
	d.Terminate()
	d.Wait().OK()
}

// project is an initialised folder of the user ann.
func (f *fleet) project(files string, env ...string) *harness.Project {
	p := harness.NewProject(f, files, env...)
	p.Flotilla("init").OK()
	p.Env = slices.Concat(p.Env, f.keys.Settings(wire.Client, "ann"), []string{"FLOTILLA_NATS_URL=" + f.natsURL})
	if !p.Exists("flotilla.hcl") {
		p.Write("flotilla.hcl", `stack = "guarded"`)
	}
	return p
}
