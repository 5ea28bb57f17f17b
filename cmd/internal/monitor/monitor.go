// Package monitor serves a daemon's health, readiness and Prometheus metrics.
//
// Its port takes no certificate, so it changes nothing and shows no user's
// text: every label's value comes from a fixed list in this package.
//
// It encodes with expfmt and leaves out the Prometheus client library, whose
// start-up every task process and every `raftmr run` would pay for.
package monitor

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"runtime/metrics"
	"time"

	model "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/raftmr/raftmr/internal/certs"
)

// timeout bounds each request, since anyone may make one.
const timeout = 10 * time.Second

// Subject is a daemon as the port shows it.
type Subject interface {
	// ready returns nil if the daemon can do its work now, or else the reason.
	ready() error
	measure(*sheet)
}

// Serve answers on the listener until stop is called.
func Serve(listener net.Listener, subject Subject, identity *certs.Identity) (stop func()) {
	started := time.Now()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := subject.ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		var s sheet
		s.flag("raftmr_ready", "Whether /readyz answers 200.", subject.ready() == nil)
		s.gauge("raftmr_certificate_expiry_timestamp_seconds", "When this process's certificate, or an authority behind it, expires.").is(float64(identity.Expiry().Unix()))
		subject.measure(&s)
		measureProcess(&s, started)
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		for _, f := range s {
			if _, err := expfmt.MetricFamilyToText(w, f.MetricFamily); err != nil {
				return
			}
		}
	})
	server := &http.Server{Handler: mux, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: 16 << 10}
	go func() { _ = server.Serve(listener) }() // a probe of the port shows any failure
	return func() { _ = server.Close() }
}

func measureProcess(s *sheet, started time.Time) {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	s.gauge("raftmr_memory_bytes", "Memory that this process's Go runtime holds.").is(float64(memory[0].Value.Uint64() - memory[1].Value.Uint64()))
	s.gauge("go_goroutines", "Goroutines that exist.").is(float64(runtime.NumGoroutine()))
	s.gauge("process_start_time_seconds", "When this process started.").is(float64(started.Unix()))
}

// sheet is the answer to one scrape.
type sheet []family

type family struct{ *model.MetricFamily }

func (s *sheet) add(name, help string, kind model.MetricType) family {
	f := family{&model.MetricFamily{Name: &name, Help: &help, Type: &kind}}
	*s = append(*s, f)
	return f
}

func (s *sheet) gauge(name, help string) family   { return s.add(name, help, model.MetricType_GAUGE) }
func (s *sheet) counter(name, help string) family { return s.add(name, help, model.MetricType_COUNTER) }

func (s *sheet) flag(name, help string, set bool) {
	if f := s.gauge(name, help); set {
		f.is(1)
	} else {
		f.is(0)
	}
}

func (f family) is(value float64, labels ...*model.LabelPair) {
	sample := &model.Metric{Label: labels}
	if f.GetType() == model.MetricType_COUNTER {
		sample.Counter = &model.Counter{Value: &value}
	} else {
		sample.Gauge = &model.Gauge{Value: &value}
	}
	f.Metric = append(f.Metric, sample)
}

func label(name, value string) *model.LabelPair { return &model.LabelPair{Name: &name, Value: &value} }
