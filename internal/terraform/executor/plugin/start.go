package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
)

const (
	// cookie tells a plugin that it was not run by hand. It is no secret.
	cookie       = "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
	maxMessage   = 256 << 20
	startTimeout = 2 * time.Minute
	// window is fixed because gRPC otherwise sizes it by pinging during each call.
	window = 4 << 20
	// maxSocketDir leaves room for the plugin's name for its socket in the 104 bytes
	// that a socket's path may have.
	maxSocketDir = 55
	// A file below minBinary is a wrapper, which says nothing of the plugin's size.
	minBinary, maxSmallBinary = 1 << 20, 40 << 20
)

// Command says how to start a plugin.
type Command struct {
	Path string
	Dir  string
	Env  []string
	// Type is the last part of the provider's source address.
	Type string

	// mutualTLS guards a plugin that can only listen on TCP.
	mutualTLS bool
}

// Start starts a plugin and connects to it. ctx bounds only the start.
func Start(ctx context.Context, c Command) (*Process, error) {
	c.mutualTLS = c.mutualTLS || runtime.GOOS == "windows"
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it did not begin serving within %s", startTimeout))
	defer cancel()
	p, err := start(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("cannot start the plugin %s: %w", c.Path, err)
	}
	go p.drainOutput()
	return p, nil
}

func start(ctx context.Context, c Command) (*Process, error) {
	sockets, err := socketDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(sockets)
	p := &Process{stderr: &crashLog{}}
	cmd := exec.Command(c.Path)
	cmd.Dir, cmd.Env, cmd.Stderr = c.Dir, c.environment(sockets), p.stderr
	var id *identity
	if c.mutualTLS {
		if id, err = newIdentity(); err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "PLUGIN_CLIENT_CERT="+id.pem())
	}
	greeting, err := p.launch(cmd)
	if err != nil {
		return nil, err
	}
	select {
	case line := <-greeting:
		err = p.connect(ctx, line, id)
	case <-p.child.Done():
		return nil, p.crash()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.child.Kill()
		return nil, fmt.Errorf("%w%s", err, p.stderr.quote())
	}
	return p, nil
}

func socketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > maxSocketDir && runtime.GOOS != "windows" {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "flotilla")
}

// environment turns the plugin's logging off: nobody reads it, and it is half of
// what a call costs.
func (c Command) environment(sockets string) []string {
	var env []string
	// A small plugin has so small a heap that it collects garbage all the time, at a
	// quarter of its CPU. The user's own setting comes later, and wins.
	if info, err := os.Stat(c.Path); err == nil && info.Size() >= minBinary && info.Size() < maxSmallBinary {
		env = []string{"GOGC=400"}
	}
	env = append(append(env, c.Env...), cookie, "PLUGIN_PROTOCOL_VERSIONS=5,6", "PLUGIN_UNIX_SOCKET_DIR="+sockets,
		"PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000", "PLUGIN_CLIENT_CERT=", "PLUGIN_MULTIPLEX_GRPC=")
	own := "PROVIDER_" + strings.ToUpper(strings.ReplaceAll(c.Type, "-", "_"))
	for _, logger := range []string{"SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX", own} {
		env = append(env, "TF_LOG_"+logger+"=off")
	}
	return env
}

// launch starts the process. Its first line of output, if any, comes on greeting.
func (p *Process) launch(cmd *exec.Cmd) (greeting <-chan string, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd.Stdout = w
	if p.child, err = proc.Start(cmd); err != nil {
		r.Close()
		return nil, err
	}
	first := make(chan string, 1)
	go func() {
		defer r.Close()
		if line, _ := bufio.NewReader(r).ReadSlice('\n'); len(line) > 0 {
			first <- strings.TrimSpace(string(line))
		}
		_, _ = io.Copy(io.Discard, r)
	}()
	return first, nil
}

// connect follows a greeting such as "1|6|unix|/tmp/plugin123|grpc|certificate".
func (p *Process) connect(ctx context.Context, greeting string, id *identity) (err error) {
	fields := strings.Split(greeting, "|")
	if len(fields) < 4 || fields[0] != "1" {
		return fmt.Errorf("it is not a provider plugin: it printed %.200q", greeting)
	}
	p.protocol, _ = strconv.Atoi(fields[1])
	if p.protocol != 5 && p.protocol != 6 || len(fields) < 5 || fields[4] != "grpc" {
		return fmt.Errorf("it speaks plugin protocol %.20s, and only 5 and 6 are supported", fields[1])
	}
	credentials := insecure.NewCredentials()
	if id != nil {
		if credentials, err = id.credentials(fields[len(fields)-1]); err != nil {
			return err
		}
	}
	socket, err := dial(ctx, fields[2], fields[3])
	if err != nil {
		return err
	}
	once := make(chan net.Conn, 1)
	once <- socket
	close(once)
	p.conn, err = grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket, ok := <-once; ok {
				return socket, nil
			}
			return nil, errors.New("the connection to the plugin was lost")
		}),
		grpc.WithTransportCredentials(credentials), grpc.WithUnaryInterceptor(telemetry.ProviderCall),
		// The connection cannot be made again, so it must neither idle nor time out.
		grpc.WithIdleTimeout(0), grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: startTimeout, Backoff: backoff.DefaultConfig}),
		grpc.WithDisableRetry(), grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4*window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage), grpc.MaxCallSendMsgSize(maxMessage)))
	if err != nil {
		socket.Close()
	}
	return err
}

// dial connects, and unlinks a unix socket so that nobody else can. Older plugins
// make theirs outside the private folder.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "unix" {
		host, _, _ := net.SplitHostPort(address)
		if network != "tcp" || !net.ParseIP(host).IsLoopback() {
			return nil, fmt.Errorf("it listens on %.20s %.200q, which is not on this machine", network, address)
		}
	}
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil && network == "unix" {
		_ = os.Remove(address)
	}
	return socket, err
}
