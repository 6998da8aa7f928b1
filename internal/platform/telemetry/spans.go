// Package telemetry makes a run's traces and exports them over OTLP. Spans carry
// addresses and actions, and never a value or an error's text.
package telemetry

import (
	"context"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
)

// The services of a fleet.
const (
	CLI         = "flotilla"
	Coordinator = "flotilla-coordinator"
	Worker      = "flotilla-worker"
)

const (
	keyRun     = attribute.Key("flotilla.run")
	keyStack   = attribute.Key("flotilla.stack")
	keyAddress = attribute.Key("flotilla.address")
	keyAction  = attribute.Key("flotilla.action")
	keyWorker  = attribute.Key("flotilla.worker")
	keyLimits  = attribute.Key("flotilla.limits")
)

// tracers has one tracer for each service, since an embedded fleet is all three.
type tracers struct{ cli, coordinator, worker trace.Tracer }

// current is nil while tracing is off.
var current atomic.Pointer[tracers]

// Span is a span under way. The zero value, for when tracing is off, does nothing.
type Span struct{ span trace.Span }

// End ends the span.
func (s Span) End(failed bool) {
	if s.span != nil {
		end(s.span, failed)
	}
}

func end(span trace.Span, failed bool, opts ...trace.SpanEndOption) {
	if failed {
		span.SetStatus(codes.Error, "")
	}
	span.End(opts...)
}

// Parent is the span as a traceparent, or empty.
func (s Span) Parent() string {
	if s.span == nil {
		return ""
	}
	return format(s.span.SpanContext())
}

func format(sc trace.SpanContext) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), sc), carrier)
	return carrier["traceparent"]
}

func under(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent})
}

// StartCommand starts the root of a run's trace.
func StartCommand(command, stack, run string) Span {
	t := current.Load()
	if t == nil {
		return Span{}
	}
	_, span := t.cli.Start(context.Background(), "flotilla "+command, trace.WithAttributes(keyRun.String(run), keyStack.String(stack)))
	return Span{span}
}

// StartTask starts the span of a task on a worker, if its run is traced.
func StartTask(ctx context.Context, parent, address, action, worker string) (context.Context, Span) {
	t := current.Load()
	if t == nil || parent == "" {
		return ctx, Span{}
	}
	ctx, span := t.worker.Start(under(ctx, parent), "task",
		trace.WithAttributes(keyAddress.String(address), keyAction.String(action), keyWorker.String(worker)))
	return ctx, Span{span}
}

// ProviderCall is a gRPC interceptor that gives a span to each call that a traced
// task makes of a plugin.
func ProviderCall(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	var span Span
	if t := current.Load(); t != nil && trace.SpanContextFromContext(ctx).IsValid() {
		_, span.span = t.worker.Start(ctx, method[strings.LastIndex(method, "/")+1:], trace.WithSpanKind(trace.SpanKindClient))
	}
	err := invoke(ctx, method, request, reply, conn, opts...)
	span.End(err != nil)
	return err
}

// ID returns the trace's id in a traceparent, or "".
func ID(parent string) string {
	if sc := trace.SpanContextFromContext(under(context.Background(), parent)); sc.IsValid() {
		return sc.TraceID().String()
	}
	return ""
}

// Link returns where a person can see a trace, or "" if there is none.
func Link(parent string, getenv func(string) string) string {
	id := ID(parent)
	if id == "" {
		return ""
	}
	base := getenv("FLOTILLA_TRACE_URL")
	if base == "" {
		base = jaegerBeside(getenv)
	}
	if strings.Contains(base, "{trace_id}") {
		return strings.ReplaceAll(base, "{trace_id}", id)
	}
	return strings.TrimSuffix(strings.TrimSuffix(base, "/"), "/trace") + "/trace/" + id
}
