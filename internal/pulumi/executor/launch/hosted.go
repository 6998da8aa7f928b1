package launch

import (
	"context"
	"errors"
	"fmt"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// hostedProgram has the runtime's language host run the program.
func (l *Launcher) hostedProgram(ctx context.Context, r Run) (*Program, error) {
	host, err := l.languageHost(ctx, r.Context, r.Project.Runtime.Name)
	if err != nil {
		return nil, err
	}
	p := &Program{process: host.Process, stop: host.Kill, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer host.Close()
		client := pulumirpc.NewLanguageRuntimeClient(host.Conn)
		req := l.runRequest(r)
		// Older hosts lack the first two calls, and any real fault shows in Run.
		_, _ = client.Handshake(ctx, &pulumirpc.LanguageHandshakeRequest{EngineAddress: r.Engine, RootDirectory: &l.site.Dir, ProgramDirectory: &req.Pwd})
		if required, err := client.GetRequiredPackages(ctx, &pulumirpc.GetRequiredPackagesRequest{Info: req.Info}); err == nil {
			r.Requires(required)
		}
		resp, err := client.Run(ctx, req)
		p.err = runError("its language host", resp, err)
	}()
	return p, nil
}

// inlineProgram has the process that started the command run the program. That process
// is a language host which nobody has told the engine's address.
func (l *Launcher) inlineProgram(ctx context.Context, r Run) (*Program, error) {
	conn, err := Dial(r.Project.Client)
	if err != nil {
		return nil, fmt.Errorf("the address that -client gives cannot be dialled: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &Program{stop: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer conn.Close()
		req := l.runRequest(r)
		req.Args = []string{r.Engine}
		resp, err := pulumirpc.NewLanguageRuntimeClient(conn).Run(ctx, req)
		p.err = runError("the process at "+r.Project.Client, resp, err)
	}()
	return p, nil
}

func (l *Launcher) runRequest(r Run) *pulumirpc.RunRequest {
	project := r.Project
	dir, entry := l.Workdir(project)
	return &pulumirpc.RunRequest{
		Project: project.Name, Stack: project.Stack, Organization: project.Organization, Pwd: dir,
		Config: project.Config, ConfigSecretKeys: project.SecretKeys, DryRun: r.Preview, Parallel: Parallel,
		MonitorAddress: r.Monitor, LoaderTarget: r.Monitor,
		Info: &pulumirpc.ProgramInfo{RootDirectory: l.site.Dir, ProgramDirectory: dir, EntryPoint: entry, Options: value.ToStruct(project.Runtime.Options)},
	}
}

// runError gives the answer to Run as a Program's Err.
func runError(where string, resp *pulumirpc.RunResponse, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("failed in %s: %s", where, status.Convert(err).Message())
	case resp.Error != "":
		return errors.New("failed: " + resp.Error)
	case resp.Bail:
		return errors.New("failed")
	}
	return nil
}
