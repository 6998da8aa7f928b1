package telemetry

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collect gives the spans that work exports over HTTP, by id.
func collect(t *testing.T, work func()) map[string]*tracepb.Span {
	var mu sync.Mutex
	spans := map[string]*tracepb.Span{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &request); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, service := range request.ResourceSpans {
			for _, span := range service.ScopeSpans[0].Spans {
				spans[string(span.SpanId)] = span
			}
		}
	}))
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	lastWords = time.Minute
	stop, err := Setup(slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	work()
	stop()
	server.Close()
	return spans
}

func TestALargeRunIsLinkedTracesWithNoOrphanAcrossATakeover(t *testing.T) {
	const calls = 3 * callsPerTrace
	spans := collect(t, func() {
		command := StartCommand("apply", "stack", "run")
		info := RunInfo{Epoch: 1, ID: "run", Trace: command.Parent(), Started: time.Now()}
		// The first owner dies with every call under way, and the second ends them.
		first := NewRun(info)
		info.Epoch++
		second := NewRun(info)
		for i := range calls {
			key := fmt.Sprint("thing", i)
			_, task := StartTask(t.Context(), first.Call(key, "", key, "create", false).Parent(), key, "create", "worker")
			task.End(false)
			waits := &Waits{Limits: []string{"gateway"}, Ready: time.Now(), Permitted: time.Now(), Started: time.Now()}
			second.EndCall(second.Call(key, "", key, "create", false), key, waits, false)
		}
		second.End(false)
		command.End(false)
	})
	sizes, names := map[string]int{}, map[string]int{}
	for _, span := range spans {
		sizes[string(span.TraceId)]++
		names[span.Name]++
		switch parent := spans[string(span.ParentSpanId)]; {
		case len(span.ParentSpanId) > 0 && (parent == nil || string(parent.TraceId) != string(span.TraceId)):
			t.Fatalf("%q is an orphan", span.Name)
		case len(span.ParentSpanId) == 0 && span.Name != "flotilla apply" && spans[string(span.Links[0].SpanId)].GetName() != "run":
			t.Errorf("%q is not linked to the run", span.Name)
		}
	}
	for _, size := range sizes {
		if len(sizes) != 3 || size > 5000 {
			t.Errorf("one of %d traces has %d spans", len(sizes), size)
		}
	}
	for _, name := range []string{"task", "wait for permit", "wait in queue"} {
		if names[name] != calls {
			t.Errorf("%d spans are named %q, want %d", names[name], name, calls)
		}
	}
}
