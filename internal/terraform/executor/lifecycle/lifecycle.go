// Package lifecycle takes a resource through one step with its provider: the
// calls in their order, the checks on their answers, and the records to write.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// capabilities is what providers are told of us.
var capabilities = &pb.ClientCapabilities{WriteOnlyAttributesAllowed: true}

// Provider runs steps. It is safe for concurrent use.
type Provider struct {
	// Source names the provider in errors.
	Source  string
	Plugin  plugin.Provider
	Catalog *plugin.Catalog
	// settings is what Configure was given.
	settings configured
	leases   leases
}

// Run does what a request asks.
func (p *Provider) Run(ctx context.Context, r *step.Request, job engine.Job) engine.Result {
	return p.task(ctx, func(t *task) {
		t.job = job
		switch {
		case r.Schemas != nil:
			t.schemas(r.Schemas)
		case r.Validate != nil:
			t.validateAll(r.Validate)
		case r.Function != nil:
			t.function(r.Function)
		case r.Plan != nil:
			t.resource(&r.Plan.Target).with(r.Plan.Config).plan(r.Plan)
		case r.Read != nil:
			t.resource(&r.Read.Target).readData(r.Read)
		case r.Open != nil:
			t.resource(&r.Open.Target).with(r.Open.Config).open(r.Open)
		case r.Close != nil:
			t.close(p.leases.take(r.Close.Address))
		case r.Look != nil:
			t.resource(&r.Look.Target).look(r.Look)
		case r.Replan != nil:
			t.resource(&r.Replan.Target).with(r.Replan.Config).replanOnly(r.Replan)
		case r.Apply != nil:
			t.resource(&r.Apply.Target).with(r.Apply.Config).apply(r.Apply, job.Unsure)
		default:
			t.fail("Unsupported call", "This worker does not know what it is asked of provider %s. It may be older than the coordinator.", p.Source)
		}
	})
}

// task gathers the result of one step.
type task struct {
	*Provider
	ctx    context.Context
	job    engine.Job
	result engine.Result
	answer step.Answer
	// subject is the configuration of the resource that the step is about.
	subject configured
	// place is given to the diagnostics that are added.
	place step.Place
	// unrecorded is true from when a change is sent until its outcome is in the
	// result. A task that ends meanwhile has an unknown outcome.
	unrecorded bool
	// interrupted says that the plugin died, or that the user stopped the run,
	// before any change was sent.
	interrupted bool
}

// halt is the panic that ends a task once an error is in its result. Nearly
// every line of a step can fail, and none of them can be recovered from.
type halt struct{}

func (p *Provider) task(ctx context.Context, run func(*task)) (result engine.Result) {
	t := &task{Provider: p, ctx: ctx}
	defer func() {
		if r := recover(); r != nil && r != (halt{}) {
			// The panic's own value could quote a secret.
			t.errorf(nil, "Internal error", "A %T stopped the step. This is a bug in Flotilla.\n\n%s", r, debug.Stack())
		}
		result = t.finish()
	}()
	run(t)
	return result
}

func (t *task) finish() engine.Result {
	switch {
	case t.unrecorded:
		t.result.Status, t.result.Writes, t.answer.Value = engine.Unknown, nil, schema.Value{}
	case t.interrupted:
		t.result.Status, t.result.Writes, t.answer.Value = engine.NotStarted, nil, schema.Value{}
	case t.failed():
		t.result.Status = engine.Failed
	}
	t.redact()
	t.result.Data = t.answer.Encode()
	return t.result
}

// newer ends the task unless the provider is a plugin.
func (t *task) newer() plugin.Newer {
	newer, ok := t.Plugin.(plugin.Newer)
	if !ok {
		t.fail("Unsupported call", "Provider %s has neither identities nor ephemeral resources.", t.Source)
	}
	return newer
}

func (t *task) failed() bool { return t.result.Diags.HasErrors() }

func (t *task) add(path schema.Path, d diag.Diagnostic) {
	place := t.place
	place.Path = path
	t.result.Diags, t.answer.Places = append(t.result.Diags, d), append(t.answer.Places, place)
}

func (t *task) errorf(path schema.Path, summary, detail string, args ...any) {
	t.add(path, diag.Diagnostic{Summary: summary, Detail: fmt.Sprintf(detail, args...)})
}

// fail ends the task with an error.
func (t *task) fail(summary, detail string, args ...any) {
	t.errorf(nil, summary, detail, args...)
	panic(halt{})
}

// haltIfFailed ends the task if it has an error.
func (t *task) haltIfFailed() {
	if t.failed() {
		panic(halt{})
	}
}

// answered ends the task if a call got no answer.
func (t *task) answered(err error) {
	if err == nil {
		return
	}
	t.interrupted = errors.Is(err, plugin.ErrCrashed) || t.ctx.Err() != nil || t.job.Interrupted()
	t.fail("Plugin did not respond", "Provider %s: %s", t.Source, err)
}

func (t *task) report(diagnostics []*pb.Diagnostic) {
	for _, d := range diagnostics {
		t.add(plugin.Path(d.Attribute), diag.Diagnostic{Warning: d.Severity == pb.Diagnostic_WARNING, Summary: d.Summary, Detail: d.Detail})
	}
}

type response interface{ GetDiagnostics() []*pb.Diagnostic }

// ask makes a call that has no effect, and ends the task unless it succeeds.
func ask[Request any, Response response](t *task, call func(context.Context, Request) (Response, error), request Request) Response {
	answer, err := call(t.ctx, request)
	t.answered(err)
	t.report(answer.GetDiagnostics())
	// A read that was told to stop has failed for that reason, which is no news.
	t.interrupted = t.failed() && t.job.Interrupted()
	t.haltIfFailed()
	if d, ok := any(answer).(interface{ GetDeferred() *pb.Deferred }); ok && d.GetDeferred() != nil {
		t.fail("Provider deferred the change", "Provider %s wants to put this off (%s), and deferred changes are not supported. Apply what it depends on first, with -target.",
			t.Source, strings.ToLower(strings.ReplaceAll(d.GetDeferred().Reason.String(), "_", " ")))
	}
	return answer
}

// blame reports a fault of the provider's own making.
func (t *task) blame(summary, detail string, args ...any) {
	t.errorf(nil, summary, "Provider %q %s.\n\nThis is a bug in the provider, which should be reported in the provider's own issue tracker.",
		t.Source, fmt.Sprintf(detail, args...))
}
