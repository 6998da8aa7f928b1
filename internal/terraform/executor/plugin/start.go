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
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

const (
	maxMessage   = 256 << 20
	startTimeout = 2 * time.Minute
	// window is fixed because gRPC otherwise sizes it by pinging during each call.
	window = 4 << 20
)

// Command says how to start a plugin.
type Command struct {
	Path string
	// Running, if set, is used as it is, and nothing is started.
	Running *cliconfig.Running
	Dir     string
	Env     []string
	// Type is the last part of the provider's source address.
	Type string
	// Attended says that this is the user's machine. As under OpenTofu, the plugin
	// then has the user's terminal, and what it leaves running is let go.
	Attended bool
	// Helpers, on any other machine, ends when what the plugin leaves running is to
	// be killed. Without it that happens when the plugin ends.
	Helpers context.Context
	// Log, if set, gets what the plugin logs.
	Log *engine.ProviderLog

	// mutualTLS guards a plugin whose socket other users could reach.
	mutualTLS bool
}

// Start starts a plugin and connects to it. ctx bounds only the start.
func Start(ctx context.Context, c Command) (*Process, error) {
	if c.Running != nil {
		return attach(ctx, c)
	}
	c.mutualTLS = c.mutualTLS || !privateSockets
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it did not begin serving within %s", startTimeout))
	defer cancel()
	p, err := start(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("cannot start the plugin %s: %w", c.Path, err)
	}
	p.stderr.serve()
	go p.drainOutput()
	return p, nil
}

func start(ctx context.Context, c Command) (*Process, error) {
	p := &Process{stderr: &crashLog{}, log: c.userLog()}
	cmd := exec.Command(c.Path)
	cmd.Dir = c.Dir
	cmd.Env = c.environment()
	cmd.Stderr = p.stderr
	if p.log != nil {
		cmd.Stderr = io.MultiWriter(p.stderr, p.log)
	}
	var id *identity
	if c.mutualTLS {
		var err error
		if id, err = newIdentity(); err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "PLUGIN_CLIENT_CERT="+id.pem())
	}
	greeting, err := p.launch(c, cmd)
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

func (c Command) spawn(cmd *exec.Cmd) (*proc.Process, error) {
	switch {
	case c.Attended:
		// A credential helper may ask for a code there.
		cmd.Stdin = os.Stdin
		proc.IgnoreHangup(cmd)
		return proc.StartAttended(cmd)
	case c.Helpers != nil:
		return proc.StartWithHelpers(c.Helpers, cmd)
	}
	return proc.Start(cmd)
}

// launch starts the process. Its first line of output, if any, comes on greeting.
func (p *Process) launch(c Command, cmd *exec.Cmd) (greeting <-chan string, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd.Stdout = w
	p.child, err = c.spawn(cmd)
	if err != nil {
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
	if fields[2] == "unix" {
		// Nobody else can connect now.
		_ = os.Remove(fields[3])
	}
	return p.open(socket, credentials)
}

// open makes a socket the process's one connection.
func (p *Process) open(socket net.Conn, credentials credentials.TransportCredentials) (err error) {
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

// dial connects to a plugin on this machine.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "unix" {
		host, _, _ := net.SplitHostPort(address)
		if network != "tcp" || !net.ParseIP(host).IsLoopback() {
			return nil, fmt.Errorf("it listens on %.20s %.200q, which is not on this machine", network, address)
		}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
