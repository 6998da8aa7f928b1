package executor

import (
	"context"
	"errors"
	"slices"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/asset"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/monitor"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/provider"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

type providerSeat struct {
	*executor
	spec     *task.Spec
	engine   *monitor.Server
	plugin   *launch.Plugin
	provider *provider.Provider
	audience audience
	// identity tells one release or state of the plugin's code from another.
	identity func() string
}

func (e *executor) openProvider(ctx context.Context, spec *task.Spec) (engine.Seat, error) {
	s := &providerSeat{executor: e, spec: spec}
	if err := s.open(ctx); err != nil {
		s.Close()
		redact := value.Redactor(spec.Project.Secrets, spec.Provider.Inputs)
		return nil, diag.Errorf("The provider could not be started", "%s", redact(err.Error())).About(spec.Provider.URN).Err()
	}
	return s, nil
}

func (s *providerSeat) open(ctx context.Context) (err error) {
	project := &s.spec.Project
	s.engine, err = monitor.Serve(func(server *grpc.Server) {
		pulumirpc.RegisterEngineServer(server, monitor.NewEngine(project.Root(), s.audience.log))
	})
	if err != nil {
		return err
	}
	c := launch.Context{Project: project, Engine: s.engine.Address, Output: s.audience.print, Mappings: task.EnvMappings(s.spec.Provider)}
	s.plugin, err = s.launcher.Provider(ctx, c, launch.PluginOf(s.spec.Provider))
	if err != nil {
		return err
	}
	s.identity = sync.OnceValue(func() string {
		// A plugin that does not tell its version has none to change.
		info, _ := pulumirpc.NewResourceProviderClient(s.plugin.Conn).GetPluginInfo(context.Background(), &emptypb.Empty{})
		return info.GetVersion() + " " + s.launcher.Code(s.plugin)
	})
	dir, _ := s.launcher.Workdir(project)
	s.provider, err = provider.Open(ctx, s.plugin, s.spec, s.engine.Address, dir)
	return err
}

func (s *providerSeat) Alive() bool { return !s.plugin.Exited() }

func (s *providerSeat) Close() {
	if s.plugin != nil {
		s.plugin.Close()
	}
	if s.engine != nil {
		s.engine.Close()
	}
}

func (s *providerSeat) Run(ctx context.Context, j engine.Job) engine.Result {
	job, err := task.Decode[task.Job](j.Payload)
	if err != nil {
		return unknownJob(err)
	}
	if ctx.Err() != nil || !s.Alive() {
		return engine.Result{Status: engine.NotStarted, Diags: diag.Errorf("The provider has ended", "It ended before the call was sent.")}
	}
	if j.Interrupted() {
		return engine.Result{Status: engine.NotStarted}
	}
	calls, release := j.WindUp(ctx, s.provider.Cancel)
	defer release()
	subjects := subjectsOf(job)
	redact := sync.OnceValue(func() func(string) string {
		secrets := []any{s.spec.Project.Secrets, s.provider.Secrets()}
		for _, r := range subjects {
			secrets = append(secrets, r.Inputs, r.Outputs)
		}
		return value.Redactor(secrets...)
	})
	l := &listener{log: func(text string) { lines(j.Log, redact()(text)) }}
	if len(subjects) > 0 {
		l.urn = subjects[0].URN
	}
	if job.Session != nil {
		return redacted(s.session(ctx, j, job.Session, l, redact()), redact())
	}
	defer s.audience.join(l)()
	return redacted(s.run(calls, job, j.Unsure), redact())
}

// subjectsOf returns what a job is about.
func subjectsOf(job *task.Job) []*record.Resource {
	var all []*record.Resource
	switch {
	case job.Plan != nil:
		all = append(all, job.Plan.New, job.Plan.Old)
	case job.Apply != nil:
		all = append(all, job.Apply.New, job.Apply.Old)
	case job.Validate != nil:
		all = append(all, job.Validate.New)
	case job.Expect != nil:
		all = append(all, job.Expect.New, job.Expect.Old)
	case job.Probe != nil:
		all = append(all, job.Probe.Old)
	case job.Delete != nil:
		all = append(all, job.Delete.Old)
	case job.Read != nil:
		all = append(all, job.Read.Known)
	case job.Look != nil:
		all = append(all, &record.Resource{URN: job.Look.URN})
	case job.Invoke != nil:
		all = append(all, &record.Resource{Inputs: job.Invoke.Args})
	}
	return slices.DeleteFunc(all, func(r *record.Resource) bool { return r == nil })
}

func (s *providerSeat) run(ctx context.Context, job *task.Job, unsure bool) engine.Result {
	var summary string
	var data []byte
	var message any
	var err error
	switch {
	case job.Apply != nil:
		return s.provider.Apply(ctx, job.Apply, unsure)
	case job.Delete != nil:
		return s.provider.Delete(ctx, job.Delete, unsure)
	case job.Callback != nil:
		return s.callback(ctx, job.Callback)
	case job.Plan != nil:
		return s.plan(ctx, job.Plan)
	case job.Validate != nil:
		summary = "The inputs are not valid"
		err = s.provider.Validate(ctx, job.Validate)
	case job.Expect != nil:
		summary = "The change could not be previewed"
		plan := &task.Plan{}
		plan.Outputs, err = s.provider.Expect(ctx, job.Expect)
		message = plan
	case job.Probe != nil:
		summary = "The resource could not be compared"
		message, err = s.provider.Probe(ctx, job.Probe)
	case job.Read != nil:
		summary = "The resource could not be read"
		message, err = s.provider.Read(ctx, job.Read)
	case job.Look != nil:
		summary = "The object could not be looked for"
		message, err = s.provider.Look(ctx, job.Look)
	case job.Invoke != nil:
		summary = "The function " + job.Invoke.Token + " failed"
		data, err = s.provider.Invoke(ctx, job.Invoke)
	default:
		return unknownJob(nil)
	}
	if message != nil && err == nil {
		data = task.Encode(message)
	}
	return s.answer(summary, data, err)
}

// answer makes the result of a job that changes nothing, which another process may try if this one has died.
func (s *providerSeat) answer(summary string, data []byte, err error) engine.Result {
	result := answer(summary, data, err)
	if err != nil && !s.Alive() {
		result.Status = engine.NotStarted
	}
	return result
}

// plan decides a resource's step. In a preview it also asks for the outputs to expect.
func (s *providerSeat) plan(ctx context.Context, job *task.PlanJob) engine.Result {
	const summary = "The resource could not be planned"
	plan, err := s.provider.Plan(ctx, job)
	if err != nil {
		return s.answer(summary, nil, err)
	}
	if plan.Op == task.OpSame {
		return engine.Result{Data: task.Encode(plan)}
	}
	if refusal := s.checkAssets(ctx, job.New); refusal != nil {
		return engine.Result{Status: engine.Failed, Diags: refusal}
	}
	if s.spec.Preview && !job.New.IsProvider() {
		wanted := *job.New
		wanted.Inputs = plan.Inputs
		change := &task.ApplyJob{New: &wanted}
		if plan.Op == task.OpUpdate {
			change.Old = job.Old
		}
		plan.Outputs, err = s.provider.Expect(ctx, change)
	}
	result := s.answer(summary, nil, err)
	result.Data = task.Encode(plan)
	return result
}

// session runs a Construct or a Call. Its monitor stays open to the end of the
// run, since a child may be registered at any time.
func (s *providerSeat) session(ctx context.Context, j engine.Job, job *task.SessionJob, l *listener, redact func(string) string) engine.Result {
	summary, send, request := "The component could not be constructed", s.provider.Construct, job.Construct
	if job.Construct == nil {
		summary, send, request = "The method failed", s.provider.Call, job.Call
	}
	ctx, cancel := context.WithCancel(ctx)
	dir, _ := s.launcher.Workdir(&s.spec.Project)
	m := monitor.New(ctx, j.Ask, s.spec, dir)
	server, err := monitor.Serve(m.Register)
	if err != nil {
		cancel()
		return answer(summary, nil, err)
	}
	defer server.Close()
	defer cancel()
	s.sessions.Store(job.Key, nil)
	defer s.sessions.Delete(job.Key)
	l.fail = func(message string) { _, _ = m.Ask(task.AskFailing, []byte(redact(message))) }
	defer s.audience.join(l)()
	go func() {
		select {
		case <-s.plugin.Done():
			cancel()
		case <-ctx.Done():
		}
	}()

	var started task.Started
	if job.Construct != nil {
		started = task.Started{Plugin: s.identity(), TellsRest: s.plugin.TellsRest()}
	}
	var response []byte
	if _, err = m.Ask(task.AskStarted, task.Encode(started)); err == nil {
		response, err = send(ctx, request, &s.spec.Project, server.Address)
	}
	if err == nil && started.TellsRest {
		defer s.reportRest(ctx, m, cancel)()
	}
	if err == nil {
		_, err = m.Settle()
	}
	if err == nil {
		_, err = m.Ask(task.AskSettled, response)
	}
	if err != nil && !s.Alive() {
		err = errors.New("its provider " + s.plugin.Ending())
	}
	return answer(summary, nil, err)
}

// reportRest tells the coordinator when the plugin has nothing left to do. end
// ends the session, and is used by stop.
func (s *providerSeat) reportRest(ctx context.Context, m *monitor.Monitor, end func()) (stop func()) {
	var reporting sync.WaitGroup
	reporting.Go(func() {
		if s.plugin.AwaitRest(ctx) == nil {
			// A failed ask means that the run has ended.
			_, _ = m.Ask(task.AskRested, nil)
		}
	})
	return func() {
		end()
		reporting.Wait()
	}
}

// checkAssets refuses a resource whose assets have other content on this worker
// than where they were registered, as when the copy of the folder leaves files out.
func (s *providerSeat) checkAssets(ctx context.Context, r *record.Resource) diag.List {
	if s.onUsersMachine {
		return nil
	}
	dir, _ := s.launcher.Workdir(&s.spec.Project)
	for _, name := range value.Keys(r.Inputs) {
		if !asset.Same(ctx, r.Inputs[name], dir) {
			return diag.Errorf(task.AssetDiffers,
				"The files of the input %s are missing or differ there. A worker's copy lacks .git, state files and what .flotillaignore names, "+
					"and has a link's content in its place.\n\nKeep such files out of the asset; or, in the provider's block in flotilla.hcl, "+
					`set pool = "local" to run it on your machine.`, name)
		}
	}
	return nil
}
