package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// callsPerTrace keeps a trace, at about six spans a call, to what Jaeger shows well.
const callsPerTrace = 600

// Run traces one owner's share of a run. A span's id follows from the run and the
// call's key, and the span is made only when it ends: so nothing is kept open for
// a waiting call, and a new owner can end the spans that the last one began.
// A nil Run, for when tracing is off, does nothing. It is for one goroutine.
type Run struct {
	tracer trace.Tracer
	run    RunInfo
	// command is the CLI's span, if it has one.
	command trace.SpanContext
	// parts are the roots of the linked traces; the first is the run's own span.
	parts []part
	calls int
	// sessions holds the spans that others may nest under, by key.
	sessions map[string]*Call
}

// RunInfo says which owner's share of which run is traced.
type RunInfo struct {
	ID, Stack string
	// Trace is the CLI's span as a traceparent, or empty.
	Trace   string
	Started time.Time
	Epoch   uint32
}

// Waits says when the last attempt at a call was ready, had its permit, and started.
type Waits struct {
	Ready, Permitted, Started time.Time
	// Limits names what the permit was for. It is empty if none was needed.
	Limits []string
}

type part struct {
	self    trace.SpanContext
	started time.Time
}

// Call is the span of a call, from when it is ready until it is committed.
type Call struct {
	self, parent    trace.SpanContext
	link            []trace.Link
	part            int
	address, action string
	started         time.Time
}

// NewRun returns nil if tracing is off.
func NewRun(run RunInfo) *Run {
	t := current.Load()
	if t == nil {
		return nil
	}
	r := &Run{tracer: t.coordinator, run: run, sessions: map[string]*Call{}}
	r.command = trace.SpanContextFromContext(under(context.Background(), run.Trace))
	if r.command.IsValid() && !r.command.IsSampled() {
		return nil
	}
	r.parts = []part{{self: r.derive(r.command.TraceID(), "run"), started: run.Started}}
	return r
}

// derive names a span in a trace, or in a trace of its own if that is zero.
func (r *Run) derive(in trace.TraceID, name string) trace.SpanContext {
	sum := sha256.Sum256([]byte(r.run.ID + " " + name))
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: cmp.Or(in, trace.TraceID(sum[8:24])), SpanID: trace.SpanID(sum[:8]), TraceFlags: trace.FlagsSampled,
	})
}

// Call names the span of a call. key is empty for a read; parent is the key of a session.
func (r *Run) Call(key, parent, address, action string, session bool) *Call {
	if r == nil {
		return nil
	}
	c := &Call{part: r.calls / callsPerTrace, address: address, action: action, started: time.Now()}
	if r.calls++; c.part == len(r.parts) {
		r.parts = append(r.parts, part{self: r.derive(trace.TraceID{}, fmt.Sprint("part ", c.part)), started: c.started})
	}
	c.parent = r.parts[c.part].self
	if p := r.sessions[parent]; p != nil && p.part >= c.part-1 {
		c.parent, c.part = p.self, p.part
	} else if p != nil {
		c.link = []trace.Link{{SpanContext: p.self}}
	}
	c.self = r.derive(c.parent.TraceID(), "call "+cmp.Or(key, fmt.Sprint(r.run.Epoch, " ", r.calls)))
	if session {
		c.action = cmp.Or(action, "construct")
		r.sessions[key] = c
	}
	return c
}

// Parent is the call's span as a traceparent, or empty.
func (c *Call) Parent() string {
	if c == nil {
		return ""
	}
	return format(c.self)
}

// EndCall makes a call's span, and those of its waits if waits is not nil.
func (r *Run) EndCall(c *Call, key string, waits *Waits, failed bool) {
	if r == nil {
		return
	}
	if _, open := r.sessions[key]; open {
		// Its children may still come, but its span is made.
		defer func() { c.started = time.Time{} }()
	}
	attrs := []attribute.KeyValue{keyAddress.String(c.address), keyAction.String(c.action)}
	if waits != nil {
		if waits.Ready.Before(c.started) {
			c.started = waits.Ready
		}
		if len(waits.Limits) > 0 {
			r.emit("wait for permit", trace.SpanContext{}, c.self, waits.Ready, waits.Permitted, false, nil, append(attrs, keyLimits.StringSlice(waits.Limits))...)
		}
		r.emit("wait in queue", trace.SpanContext{}, c.self, waits.Permitted, waits.Started, false, nil, attrs...)
	}
	name := strings.TrimSpace(cmp.Or(c.action, "plan") + " " + c.address)
	r.emit(name, c.self, c.parent, c.started, time.Now(), failed, c.link, attrs...)
}

// Barrier makes the span of a wait for a session's children.
func (r *Run) Barrier(session string, from time.Time, failed bool) {
	if r == nil {
		return
	}
	if c := r.sessions[session]; c != nil {
		r.emit("wait at barrier", trace.SpanContext{}, c.self, from, time.Now(), failed, nil, keyAddress.String(c.address))
	}
}

// End makes the run's own span, the roots of its linked traces, and the spans of
// the sessions that are still open.
func (r *Run) End(failed bool) {
	if r == nil {
		return
	}
	for key, c := range r.sessions {
		if !c.started.IsZero() {
			r.EndCall(c, key, nil, false)
		}
	}
	now, main := time.Now(), r.parts[0].self
	attrs := []attribute.KeyValue{keyRun.String(r.run.ID), keyStack.String(r.run.Stack)}
	for i, p := range r.parts[1:] {
		name := fmt.Sprintf("run, part %d", i+2)
		r.emit(name, p.self, trace.SpanContext{}, p.started, now, false, []trace.Link{{SpanContext: main}}, attrs...)
		r.emit(name, trace.SpanContext{}, main, p.started, now, false, []trace.Link{{SpanContext: p.self}}, attrs...)
	}
	r.emit("run", main, r.command, r.run.Started, now, failed, nil, attrs...)
}

func (r *Run) emit(name string, self, parent trace.SpanContext, from, to time.Time, failed bool, links []trace.Link, attrs ...attribute.KeyValue) {
	ctx := context.WithValue(trace.ContextWithSpanContext(context.Background(), parent), wantedIDs{}, self)
	_, span := r.tracer.Start(ctx, name, trace.WithTimestamp(from), trace.WithLinks(links...), trace.WithAttributes(attrs...))
	end(span, failed, trace.WithTimestamp(to))
}

type wantedIDs struct{}

// ids gives a span the ids that its context asks for, or random ones.
type ids struct{}

func (ids) NewIDs(ctx context.Context) (traceID trace.TraceID, spanID trace.SpanID) {
	if want, _ := ctx.Value(wantedIDs{}).(trace.SpanContext); want.IsValid() {
		return want.TraceID(), want.SpanID()
	}
	_, _ = rand.Read(traceID[:]) // never fails
	_, _ = rand.Read(spanID[:])
	return traceID, spanID
}

func (g ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
