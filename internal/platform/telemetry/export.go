package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// queueSize holds the spans of a burst of the fastest calls.
const queueSize = 1 << 18

// lastWords is how long a process that is ending waits for a collector that has
// taken nothing. One that has proved alive gets up to six times as long.
var lastWords = 500 * time.Millisecond

func setting(getenv func(string) string, name string) string {
	return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
}

// jaegerBeside guesses that Jaeger's UI is on the collector's host.
func jaegerBeside(getenv func(string) string) string {
	host := "localhost"
	if u, err := url.Parse(setting(getenv, "ENDPOINT")); err == nil && u.Hostname() != "" {
		host = u.Hostname()
	}
	return "http://" + net.JoinHostPort(host, "16686")
}

// Setup turns tracing on if the standard OTEL variables ask for it. stop sends
// what is left, for as long as the collector keeps taking it.
func Setup(log *slog.Logger) (stop func(), err error) {
	kind := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || kind == "none" || kind == "" && setting(os.Getenv, "ENDPOINT") == "" {
		return func() {}, nil
	}
	if kind != "" && kind != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; Flotilla has only \"otlp\" and \"none\"", kind)
	}
	exporter, err := newExporter()
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Debug("spans were not exported", "error", err) }))
	processor := sdktrace.NewBatchSpanProcessor(exporter,
		sdktrace.WithMaxQueueSize(queueSize), sdktrace.WithMaxExportBatchSize(2048), sdktrace.WithBatchTimeout(250*time.Millisecond))
	tracer := func(service string) trace.Tracer {
		res := resource.NewSchemaless(append(resource.Environment().Attributes(), attribute.String("service.name", service))...)
		return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor), sdktrace.WithResource(res), sdktrace.WithIDGenerator(ids{})).Tracer("flotilla")
	}
	current.Store(&tracers{cli: tracer(CLI), coordinator: tracer(Coordinator), worker: tracer(Worker)})
	return func() {
		current.Store(nil)
		flushed := make(chan struct{})
		go func() {
			defer close(flushed)
			_ = processor.Shutdown(context.Background()) // its errors go to the handler above
		}()
		for taken := int64(-1); taken != exporter.taken.Load(); {
			taken = exporter.taken.Load()
			select {
			case <-flushed:
				return
			case <-time.After(lastWords * time.Duration(1+min(taken, 5))):
			}
		}
	}, nil
}

// countingExporter counts the batches that the collector has taken.
type countingExporter struct {
	sdktrace.SpanExporter
	taken atomic.Int64
}

func (e *countingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err == nil {
		e.taken.Add(1)
	}
	return err
}

func newExporter() (e *countingExporter, err error) {
	protocol := setting(os.Getenv, "PROTOCOL")
	if protocol == "" && strings.HasSuffix(strings.TrimSuffix(setting(os.Getenv, "ENDPOINT"), "/"), ":4317") {
		protocol = "grpc"
	}
	e = &countingExporter{}
	switch protocol {
	case "grpc":
		e.SpanExporter, err = otlptracegrpc.New(context.Background())
	case "", "http/protobuf":
		e.SpanExporter, err = otlptracehttp.New(context.Background())
	default:
		err = fmt.Errorf("the OTLP protocol is %q; Flotilla has \"grpc\" and \"http/protobuf\"", protocol)
	}
	return e, err
}
