//go:build realtools && unix

package servers

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// relay passes requests on to a real server, which its fake's methods describe and refuse.
type relay struct {
	service
	address string
}

func (p relay) serve(w http.ResponseWriter, r Request) {
	proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme = "http"
		r.Out.URL.Host = p.address
	}}
	proxy.ServeHTTP(w, r.Request)
}

// Moto is S3 with moto in place of the fake.
func Moto(t testing.TB) *Server {
	t.Helper()
	address := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	harness.Start(t, t.TempDir(), harness.Environ(t), harness.Tool(t, "realworld/bin/moto_server"), "-H", host, "-p", port).WaitFor("Running on")
	f := newFront()
	f.service = relay{fakeAWS{f}, address}
	s := awsServer(t, f)

	create := func(service, method, path, target, body string) {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, strings.NewReader(body))
		check(t, err)
		// moto finds the service in the credential's scope.
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
		if target != "" {
			request.Header.Set("X-Amz-Target", target)
			request.Header.Set("Content-Type", "application/x-amz-json-1.0")
		}
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("moto's %s: %s", service, response.Status)
		}
	}
	create("s3", http.MethodPut, "/"+Bucket, "", "")
	create("dynamodb", http.MethodPost, "/", "DynamoDB_20120810.CreateTable", `{"TableName": "`+Table+`", "BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]}`)
	return s
}

// Azurite is Azure with Microsoft's emulator in place of the fake's blobs. It checks signatures.
func Azurite(t testing.TB) *Server {
	t.Helper()
	address := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	harness.Start(t, t.TempDir(), harness.Environ(t, "AZURITE_ACCOUNTS="+azureAccount+":"+azureKey),
		harness.Tool(t, "azurite/node_modules/.bin/azurite-blob"), "--blobHost", host, "--blobPort", port,
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent").WaitFor("successfully listens")
	f := newFront()
	f.service = azurite{relay{fakeAzure{front: f}, address}}
	s := azureServer(t, f)

	key, err := container.NewSharedKeyCredential(azureAccount, azureKey)
	check(t, err)
	client, err := container.NewClientWithSharedKeyCredential("http://"+address+"/"+azureAccount+"/"+Bucket, key, nil)
	check(t, err)
	_, err = client.Create(t.Context(), nil)
	check(t, err)
	return s
}

type azurite struct{ relay }

func (a azurite) serve(w http.ResponseWriter, r Request) {
	if r.Host == azureHost {
		a.relay.serve(w, r)
	} else {
		serveAzureCloud(w, r)
	}
}

// Postgres starts PostgreSQL, which trusts every connection from loopback. Another
// "schema_name" gives another set of states.
func Postgres(t testing.TB) *Server {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(installed) == 0 {
		t.Fatal("PostgreSQL is not installed; run make tools")
	}
	// The folders of t.TempDir are closed to other users.
	dir, err := os.MkdirTemp("", "postgres")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	account := serverAccount(t, dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(installed[0]), name), append(args, "-D", dir)...)
		cmd.Dir = dir
		cmd.Env = []string{}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	if out, err := command("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--username=postgres").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	host, port, _ := net.SplitHostPort(harness.FreeAddr(t))
	var log proc.Tail
	cmd := command("postgres", "-F", "-h", host, "-p", port, "-k", "")
	cmd.Stderr = &log
	server, err := proc.Start(cmd)
	check(t, err)
	t.Cleanup(func() { server.Stop(10 * time.Second) })
	harness.Eventually(t, "PostgreSQL to start", func() bool {
		if server.Exited() {
			t.Fatal(log.String())
		}
		return strings.Contains(log.String(), "ready to accept connections")
	})
	connection := fmt.Sprintf("postgres://postgres@%s:%s/postgres?sslmode=disable", host, port)
	return &Server{Type: "pg", Settings: Object{"conn_str": connection}, front: newFront()}
}

// serverAccount gives dir to an account that the server will run as, which root is not.
func serverAccount(t testing.TB, dir string) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	check(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	check(t, os.Chown(dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
