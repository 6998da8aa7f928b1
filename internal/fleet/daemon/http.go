package daemon

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type health struct{ ready atomic.Pointer[func() bool] }

func newRegistry() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// ReadyWhen says what /readyz reports. Until it is called, that is "not ready".
func (d *Daemon) ReadyWhen(ready func() bool) { d.health.ready.Store(&ready) }

// Gauge adds flotilla_<daemon>_<name> to /metrics.
func (d *Daemon) Gauge(name, help string, value func() int) {
	d.registry.MustRegister(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Namespace: "flotilla", Subsystem: d.name, Name: name, Help: help},
		func() float64 { return float64(value()) }))
}

// Histogram adds flotilla_<daemon>_<name> to /metrics, and returns what feeds it.
func (d *Daemon) Histogram(name, help string) func(time.Duration) {
	h := prometheus.NewHistogram(prometheus.HistogramOpts{
		Namespace: "flotilla", Subsystem: d.name, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 4, 12),
	})
	d.registry.MustRegister(h)
	return func(took time.Duration) { h.Observe(took.Seconds()) }
}

func (d *Daemon) listen() error {
	if d.httpAddr == "" {
		return nil
	}
	listener, err := net.Listen("tcp", d.httpAddr)
	if err != nil {
		return fmt.Errorf("-http-addr: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(d.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ready := d.health.ready.Load(); ready == nil || !(*ready)() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { d.Log.Error("the HTTP server has stopped", "error", server.Serve(listener)) }()
	return nil
}
