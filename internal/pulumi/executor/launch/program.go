package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// Parallel is what user code is told of the engine's parallelism. The core does
// the limiting; SDKs only size their thread pools by it.
const Parallel = 64

// Run says how a program is to run.
type Run struct {
	Context
	// Monitor is the address of the resource monitor and the schema loader.
	Monitor string
	Preview bool
	// Requires is told the packages that a language host finds the program to need.
	Requires func(*pulumirpc.GetRequiredPackagesResponse)
}

// Program is a running program.
type Program struct {
	// process is nil for an inline program, which runs in its caller's.
	process *proc.Process
	stop    func()
	done    chan struct{}
	err     error
}

// Done is closed when the program has ended.
func (p *Program) Done() <-chan struct{} { return p.done }

// Err waits for the end. Its text completes "the program ...".
func (p *Program) Err() error {
	<-p.done
	return p.err
}

// Kill ends the program and all that it started.
func (p *Program) Kill() {
	p.stop()
	<-p.done
}

// Memory returns the resident bytes of the program's processes, or 0 if the system does not tell.
func (p *Program) Memory() int64 {
	if p.process == nil {
		return 0
	}
	return p.process.Resident()
}

// Program starts a project's program.
func (l *Launcher) Program(ctx context.Context, r Run) (*Program, error) {
	if r.Project.Client != "" {
		return l.inlineProgram(ctx, r)
	}
	var cmd *exec.Cmd
	var err error
	switch r.Project.Runtime.Name {
	case "nodejs":
		cmd, err = l.nodeProgram(ctx, r)
	case "go":
		cmd, err = l.goProgram(ctx, r)
	default:
		return l.hostedProgram(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	output := &lineWriter{emit: r.Output}
	cmd.Stdout, cmd.Stderr = output, output
	process, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	p := &Program{process: process, stop: process.Kill, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		if err := process.Wait(); err != nil {
			p.err = errors.New(describeExit(err))
		}
		output.flush()
	}()
	return p, nil
}

func describeExit(err error) string {
	exit, ok := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return "exited"
	case !ok:
		return "failed: " + err.Error()
	case exit.Exited():
		return fmt.Sprintf("exited with status %d", exit.ExitCode())
	}
	return fmt.Sprintf("was killed (%s)", exit)
}

func (l *Launcher) nodeProgram(ctx context.Context, r Run) (*exec.Cmd, error) {
	p, options := r.Project, r.Project.Runtime.Options
	dir, entry := l.Workdir(p)
	argv, sdk, err := l.node(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	argv = append(argv, filepath.Join(sdk, "cmd", "run"))
	if r.Preview {
		argv = append(argv, "--dry-run")
	}
	argv = append(argv, "--monitor", r.Monitor, "--engine", r.Engine, "--organization", p.Organization, "--project", p.Name,
		"--root-directory", l.site.Dir, "--stack", p.Stack, "--pwd", dir, "--parallel", strconv.Itoa(Parallel), entry)
	env := configEnv(p)
	if fmt.Sprint(options["typescript"]) != "false" {
		env = append(env, "PULUMI_NODEJS_TYPESCRIPT=true")
	}
	if tsconfig := value.Text(options, "tsconfig"); tsconfig != "" {
		env = append(env, "PULUMI_NODEJS_TSCONFIG_PATH="+tsconfig)
	}
	return l.command(dir, env, argv), nil
}

func (l *Launcher) goProgram(ctx context.Context, r Run) (*exec.Cmd, error) {
	p := r.Project
	dir, _ := l.Workdir(p)
	binary, err := l.goBinary(ctx, r, dir)
	if err != nil {
		return nil, err
	}
	env := append(configEnv(p), "PULUMI_MONITOR="+r.Monitor, "PULUMI_ENGINE="+r.Engine, "PULUMI_STACK="+p.Stack,
		"PULUMI_ORGANIZATION="+p.Organization, "PULUMI_ROOT_DIRECTORY="+l.site.Dir,
		"PULUMI_PARALLEL="+strconv.Itoa(Parallel), "PULUMI_DRY_RUN="+strconv.FormatBool(r.Preview))
	return l.command(dir, env, []string{binary}), nil
}

func (l *Launcher) goBinary(ctx context.Context, r Run, dir string) (string, error) {
	name := value.Text(r.Project.Runtime.Options, "binary")
	if name == "" {
		return l.buildGo(ctx, r.Project, dir)
	}
	if path := cmp.Or(executable(l.abs(name), ""), executable(dir, name), l.onPath(name)); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("there is no executable %s, which Pulumi.yaml names as the program's binary", name)
}
