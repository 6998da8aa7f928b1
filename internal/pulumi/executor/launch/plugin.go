package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// MaxMessage is the size of the largest message of Pulumi's protocol.
const MaxMessage = 400 << 20

// Dial connects to a plugin or callback server on loopback.
func Dial(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithUnaryInterceptor(telemetry.ProviderCall), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage)))
}

// Context is what a process is started with.
type Context struct {
	Project *task.Project
	// Engine is the address of the engine service.
	Engine string
	// Output receives the lines that the process prints.
	Output func(line string)
	// Mappings gives variables a second name for a provider; see task.EnvMappings.
	Mappings value.Map
}

// Plugin is a running provider or language host.
type Plugin struct {
	*proc.Process
	Conn *grpc.ClientConn
	// Dir holds the plugin's executable or source.
	Dir  string
	tail proc.Tail
	at   location
	// rest is nil unless the plugin may run on Node.
	rest *rest
}

// Close ends the plugin and all that it started.
func (p *Plugin) Close() {
	if p.Conn != nil {
		p.Conn.Close()
	}
	p.rest.close()
	p.Kill()
}

// Ending says how the plugin ended, which it must have, and what it printed last.
func (p *Plugin) Ending() string {
	return strings.TrimSpace(describeExit(p.Wait()) + "\n" + p.tail.String())
}

// Provider starts a provider plugin.
func (l *Launcher) Provider(ctx context.Context, c Context, wanted install.Plugin) (*Plugin, error) {
	name := wanted.Name
	dir, _ := l.Workdir(c.Project)
	if c.Project.Borrowed {
		// A worker lacks the folder if it has been sent no file of it.
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	env := configEnv(c.Project)
	for k, v := range c.Project.Runtime.Options {
		env = append(env, fmt.Sprintf("PULUMI_RUNTIME_%s=%v", strings.ToUpper(k), v))
	}
	for _, from := range value.Keys(c.Mappings) {
		if text := l.getenv(from); text != "" {
			env = append(env, value.Text(c.Mappings, from)+"="+text)
		} else if !l.site.Local {
			return nil, fmt.Errorf("its option envVarMappings names %s, which is not set on this worker; list that in `env` in the policy's provider block", from)
		}
	}
	if name == "pulumi-nodejs" {
		argv, sdk, err := l.node(ctx, dir, nil)
		if err != nil {
			return nil, err
		}
		env = append(env, "PULUMI_NODEJS_PROJECT="+c.Project.Name, "PULUMI_NODEJS_STACK="+c.Project.Stack)
		return l.start(ctx, c, dir, env, append(argv, filepath.Join(sdk, "cmd", "dynamic-provider"))...)
	}
	at, err := l.find(ctx, c, c.Project.Plugins, wanted)
	if err != nil {
		return nil, err
	}
	var p *Plugin
	if at.executable == "" {
		p, err = l.fromSource(ctx, c, name, at.dir, env)
	} else {
		p, err = l.startProvider(ctx, c, at.dir, env, at.executable)
	}
	if err == nil {
		p.at = at
	}
	return p, err
}

// startProvider is start for a plugin that may construct components.
func (l *Launcher) startProvider(ctx context.Context, c Context, home string, env []string, argv ...string) (*Plugin, error) {
	if !runsOnNode(argv[0]) {
		return l.start(ctx, c, home, env, argv...)
	}
	rest, restEnv, err := l.watchRest()
	if err != nil {
		return nil, err
	}
	p, err := l.start(ctx, c, home, slices.Concat(env, restEnv), argv...)
	if err != nil {
		rest.close()
		return nil, err
	}
	p.rest = rest
	return p, nil
}

func (l *Launcher) fromSource(ctx context.Context, c Context, name, dir string, env []string) (*Plugin, error) {
	runtime, err := readManifest(dir)
	argv := make([]string, 1)
	switch {
	case err != nil:
	case runtime.Name == "nodejs":
		argv, err = l.nodePlugin(ctx, dir, runtime.Options)
	case runtime.Name == "go":
		argv[0], err = l.buildGo(ctx, c.Project, dir)
	default:
		return l.throughHost(ctx, c, runtime, name, dir, env)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the plugin %s: %w", name, err)
	}
	return l.startProvider(ctx, c, dir, env, argv...)
}

// start runs a plugin, which takes the engine's address and prints its own port.
func (l *Launcher) start(ctx context.Context, c Context, home string, env []string, argv ...string) (*Plugin, error) {
	dir, _ := l.Workdir(c.Project)
	p := &Plugin{Dir: home}
	stdout, port := portWriter(c.Output)
	cmd := l.command(dir, env, append(argv, c.Engine))
	cmd.Stdout, cmd.Stderr = stdout, io.MultiWriter(&p.tail, &lineWriter{emit: c.Output})
	var err error
	if p.Process, err = proc.Start(cmd); err != nil {
		return nil, err
	}
	if err := p.connect(ctx, port); err != nil {
		return nil, fmt.Errorf("starting %s: %w", argv[len(argv)-1], err)
	}
	return p, nil
}

func (p *Plugin) connect(ctx context.Context, port <-chan int) (err error) {
	select {
	case n := <-port:
		p.Conn, err = Dial("127.0.0.1:" + strconv.Itoa(n))
	case <-p.Done():
		err = errors.New("before it printed its port, it " + p.Ending())
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		p.Close()
	}
	return err
}

func (l *Launcher) languageHost(ctx context.Context, c Context, language string) (*Plugin, error) {
	at, err := l.find(ctx, c, c.Project.Languages, install.Plugin{Kind: "language", Name: language})
	if err != nil {
		return nil, err
	}
	if at.executable == "" {
		return nil, fmt.Errorf("the language host in %s is source code; build it as pulumi-language-%s", at.dir, language)
	}
	return l.start(ctx, c, at.dir, nil, at.executable)
}

// throughHost has a language host run a plugin. The host's process stands for both.
func (l *Launcher) throughHost(ctx context.Context, c Context, runtime task.Runtime, name, dir string, env []string) (*Plugin, error) {
	host, err := l.languageHost(ctx, c, runtime.Name)
	if err != nil {
		return nil, err
	}
	pwd, _ := l.Workdir(c.Project)
	stream, err := pulumirpc.NewLanguageRuntimeClient(host.Conn).RunPlugin(context.WithoutCancel(ctx), &pulumirpc.RunPluginRequest{
		Pwd: pwd, Args: []string{c.Engine}, Env: slices.Concat(l.site.Env, env), Kind: "resource", Name: name,
		Info: &pulumirpc.ProgramInfo{RootDirectory: dir, ProgramDirectory: dir, EntryPoint: ".", Options: value.ToStruct(runtime.Options)},
	})
	if err != nil {
		host.Close()
		return nil, fmt.Errorf("starting the plugin %s: %w", name, err)
	}
	p := &Plugin{Process: host.Process, Dir: dir}
	stdout, port := portWriter(c.Output)
	stderr := io.MultiWriter(&p.tail, &lineWriter{emit: c.Output})
	go func() {
		defer host.Close()
		for {
			out, err := stream.Recv()
			if err != nil {
				fmt.Fprintln(&p.tail, err)
				return
			}
			_, _ = stdout.Write(out.GetStdout())
			_, _ = stderr.Write(out.GetStderr())
		}
	}()
	if err := p.connect(ctx, port); err != nil {
		return nil, fmt.Errorf("starting the plugin %s: %w", name, err)
	}
	return p, nil
}

// portWriter takes the first line that is a number for the port, and passes on the others.
func portWriter(emit func(string)) (io.Writer, <-chan int) {
	port := make(chan int, 1)
	var seen atomic.Bool
	return &lineWriter{emit: func(line string) {
		if n, err := strconv.Atoi(strings.TrimSpace(line)); err == nil && seen.CompareAndSwap(false, true) {
			port <- n
		} else {
			emit(line)
		}
	}}, port
}

// longestLine bounds what is kept of output that has no line breaks.
const longestLine = 64 << 10

type lineWriter struct {
	emit func(string)
	mu   sync.Mutex
	rest []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rest = append(w.rest, p...)
	for {
		line, rest, whole := bytes.Cut(w.rest, []byte("\n"))
		if !whole && len(line) < longestLine {
			return len(p), nil
		}
		w.emit(strings.TrimSuffix(string(line), "\r"))
		w.rest = rest
	}
}

func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.rest) > 0 {
		w.emit(string(w.rest))
		w.rest = nil
	}
}
