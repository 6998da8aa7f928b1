package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	codegenrpc "github.com/pulumi/pulumi/sdk/v3/proto/go/codegen"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/monitor"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// programSeat has no process of its own: the program lives as long as its session.
type programSeat struct {
	*executor
	spec *task.Spec
}

func (s *programSeat) Alive() bool { return true }
func (s *programSeat) Close()      {}

func (s *programSeat) Run(ctx context.Context, j engine.Job) engine.Result {
	redact := value.Redactor(s.spec.Project.Secrets)
	switch job, err := task.Decode[task.Job](j.Payload); {
	case job.Callback != nil:
		return redacted(s.callback(ctx, job.Callback), redact)
	case job.Session != nil:
		s.sessions.Store(job.Session.Key, nil)
		defer s.sessions.Delete(job.Session.Key)
		requests, err := s.run(ctx, j, redact)
		return redacted(answer(task.ProgramFailed, task.Encode(requests), err), redact)
	default:
		return unknownJob(err)
	}
}

func (s *programSeat) run(ctx context.Context, j engine.Job, redact func(string) string) (requests int, err error) {
	project := &s.spec.Project
	if project.Client != "" && !s.onUsersMachine {
		return 0, errors.New("it is inline, and so can run only on your machine, but the policy gives pulumi-program a pool")
	}
	ctx, cancel := context.WithCancel(ctx)
	dir, _ := s.launcher.Workdir(project)
	m := monitor.New(ctx, j.Ask, s.spec, dir)
	show := func(text string) { lines(j.Log, redact(text)) }
	run := launch.Run{Context: launch.Context{Project: project, Output: show}, Preview: s.spec.Preview}
	run.Requires = func(required *pulumirpc.GetRequiredPackagesResponse) {
		// The message has just been decoded, and a failed ask means that the run has ended.
		body, _ := proto.Marshal(required)
		_, _ = m.Ask(task.AskRequires, body)
	}
	schemas := &loader{launcher: s.launcher}
	server, err := monitor.Serve(func(server *grpc.Server) {
		m.Register(server)
		codegenrpc.RegisterLoaderServer(server, schemas)
		pulumirpc.RegisterEngineServer(server, monitor.NewEngine("", func(req *pulumirpc.LogRequest) {
			if req.Severity == pulumirpc.LogSeverity_ERROR {
				_, _ = m.Ask(task.AskFailing, []byte(redact(req.Message)))
			} else {
				show(logLine(req))
			}
		}))
	})
	if err != nil {
		cancel()
		return 0, err
	}
	defer server.Close()
	defer cancel()
	run.Engine, run.Monitor = server.Address, server.Address
	schemas.context.Store(&run.Context)
	program, err := s.launcher.Program(ctx, run)
	if err != nil {
		return 0, err
	}
	defer program.Kill()
	return (&watch{program: program, monitor: m, cap: project.MemoryCap, show: show}).run(ctx)
}

// watch follows a program to its end.
type watch struct {
	program *launch.Program
	monitor *monitor.Monitor
	cap     int64
	show    func(string)
	// resting is the program's memory when it last had a request in flight.
	resting int64
	warned  bool
}

const (
	watchEvery = 200 * time.Millisecond
	stallAfter = 15 * time.Second
	// swelling is more than a program grows by while it merely waits.
	swelling    = 512 << 20
	likelyCause = "The likely cause is a cyclic input: an object that contains itself, passed to a resource or exported. " +
		"The Pulumi SDK serializes it for ever."
)

func (w *watch) run(ctx context.Context) (requests int, err error) {
	if err := w.until(ctx, w.monitor.Finished()); err != nil {
		return 0, err
	}
	if requests, err = w.monitor.Settle(); err != nil {
		return 0, err
	}
	if err := w.monitor.Release(requests); err != nil {
		return 0, err
	}
	return requests, w.until(ctx, nil)
}

// until returns when the program ends or the channel is closed.
func (w *watch) until(ctx context.Context, finished <-chan struct{}) error {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for {
		select {
		case <-finished:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-w.program.Done():
			if err := w.program.Err(); err != nil {
				_, last := w.monitor.Silence()
				return fmt.Errorf("it %w; %s", err, lastRegistration(last))
			}
			return nil
		case <-ticker.C:
			if err := w.check(finished != nil); err != nil {
				return err
			}
		}
	}
}

func (w *watch) check(working bool) error {
	used := w.program.Memory()
	silence, last := w.monitor.Silence()
	if w.cap > 0 && used > w.cap {
		return fmt.Errorf("it was stopped at its memory cap of %d MiB; %s.\n%s", w.cap>>20, lastRegistration(last), capAdvice(last))
	}
	if silence <= watchEvery {
		w.resting = used
	}
	stalled := working && silence >= stallAfter
	if stalled && !w.warned {
		w.show(stallNotice(last, used, used-w.resting))
	}
	w.warned = stalled
	return nil
}

func lastRegistration(last string) string {
	if last == "" {
		return "it has registered nothing"
	}
	return "its last registration was " + last
}

// starting reports whether a program with this last registration may still be
// compiling or loading. An SDK registers the stack's own resource before that.
func starting(last string) bool { return last == "" || strings.HasPrefix(last, "pulumi:pulumi:Stack ") }

func capAdvice(last string) string {
	if starting(last) {
		return "If it needs that much memory to compile or start, raise -program-memory. " +
			"If it grows without end, look for a cyclic input: an object that contains itself"
	}
	return likelyCause + "\nIf it needs that much memory, raise -program-memory"
}

// stallNotice names a cause only where there is a sign of one. Silence alone is none.
func stallNotice(last string, used, grown int64) string {
	if starting(last) {
		return fmt.Sprintf("Still waiting for the program to compile or start; it uses %d MiB.", used>>20)
	}
	notice := fmt.Sprintf("the program has asked for nothing in %s and uses %d MiB; %s.", stallAfter, used>>20, lastRegistration(last))
	if grown < swelling {
		return "Still waiting: " + notice
	}
	return "warning: " + notice + "\nIts memory keeps growing. " + likelyCause
}
