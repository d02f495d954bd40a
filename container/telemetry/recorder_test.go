package telemetry_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"
	"go.uber.org/goleak"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/telemetry"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recorder is the real SDK, kept in memory.
type recorder struct {
	ended   *tracetest.SpanRecorder
	reader  *metric.ManualReader
	tracers *trace.TracerProvider
	options []telemetry.Option
	log     *rig.Log
}

func newRecorder(t *testing.T) *recorder {
	r := &recorder{ended: tracetest.NewSpanRecorder(), reader: metric.NewManualReader(), log: rig.NewLog(t)}
	r.tracers = trace.NewTracerProvider(trace.WithSpanProcessor(r.ended))
	r.options = []telemetry.Option{telemetry.WithTracerProvider(r.tracers), telemetry.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(r.reader)))}
	return r
}

// start runs an application with the one option, and returns its template.
func (r *recorder) start(t *testing.T, cfg config.Config, listeners ...listener.Listener) (sender *template.Template) {
	app := fxtest.New(t, container.Listen(listeners...), fx.Replace(cfg), fx.Populate(&sender),
		container.Module("", telemetry.Enable(r.options...), container.WithLogger(r.log.Logger())))
	t.Cleanup(app.RequireStart().RequireStop)
	return sender
}

// spans waits until exactly n of this name have ended.
func (r *recorder) spans(t *testing.T, name string, n int) (found []trace.ReadOnlySpan) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(n, " spans ", name), func() bool {
		found = slices.DeleteFunc(r.ended.Ended(), func(s trace.ReadOnlySpan) bool { return s.Name() != name })
		return len(found) == n
	})
	return found
}

// series returns a counter's values, or a histogram's counts.
func (r *recorder) series(t *testing.T, name string) (points []metricdata.DataPoint[int64]) {
	var all metricdata.ResourceMetrics
	must(t, r.reader.Collect(context.Background(), &all))
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					points = append(points, metricdata.DataPoint[int64]{Attributes: p.Attributes, Value: int64(p.Count)})
				}
			}
		}
	}
	return points
}

// awaitCount waits until the series with these attributes add up to want.
func (r *recorder) awaitCount(t *testing.T, name string, want int64, pairs ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(name, pairs, " to be ", want), func() bool {
		var sum int64
		for _, p := range r.series(t, name) {
			if has(p.Attributes, pairs) {
				sum += p.Value
			}
		}
		return sum == want
	})
}

func has(set attribute.Set, pairs []string) bool {
	for pair := range slices.Chunk(pairs, 2) {
		if v, _ := set.Value(attribute.Key(pair[0])); v.String() != pair[1] {
			return false
		}
	}
	return true
}
