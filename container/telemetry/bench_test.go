package telemetry_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/telemetry"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// eachSetup runs a benchmark on a real broker with telemetry off, then with the
// SDK's metrics and no span sampled, then with every span sampled. Nothing is
// exported.
func eachSetup(b *testing.B, run func(*testing.B, string, *template.Template, container.Option)) {
	for _, setup := range []struct {
		name    string
		sampler trace.Sampler
	}{{"off", nil}, {"unsampled", trace.NeverSample()}, {"sampled", trace.AlwaysSample()}} {
		b.Run(setup.name, func(b *testing.B) {
			sending, handling := []template.Option{template.WithLogger(slog.New(slog.DiscardHandler))}, container.Options()
			if setup.sampler != nil {
				opts := []telemetry.Option{
					telemetry.WithTracerProvider(trace.NewTracerProvider(trace.WithSampler(setup.sampler))),
					telemetry.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()))),
				}
				sending, handling = append(sending, telemetry.Template(opts...)), telemetry.Container(opts...)
			}
			sender, err := template.New(rig.Config(b), sending...)
			must(b, err)
			defer func() { must(b, sender.Close(b.Context())) }()
			must(b, sender.Ping(b.Context()))
			b.ReportAllocs()
			run(b, rig.Queue(b, nil), sender, handling)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
		})
	}
}

func bodies(n int) [][]byte { return slices.Repeat([][]byte{make([]byte, 100)}, n) }

// BenchmarkSend pipelines persistent, confirmed messages of 100 bytes.
func BenchmarkSend(b *testing.B) {
	eachSetup(b, func(b *testing.B, queue string, sender *template.Template, _ container.Option) {
		values := bodies(b.N)
		b.ResetTimer()
		must(b, template.SendAll(b.Context(), sender, "", queue, values))
		b.StopTimer()
	})
}

// BenchmarkHandle drains a full queue with one worker and an empty handler.
func BenchmarkHandle(b *testing.B) {
	eachSetup(b, func(b *testing.B, queue string, sender *template.Template, handling container.Option) {
		must(b, template.SendAll(b.Context(), sender, "", queue, bodies(b.N)))
		left, done := b.N, make(chan struct{})
		c, err := container.New(rig.Config(b), sender, []listener.Listener{listener.Func(queue, func(context.Context, []byte) error {
			if left--; left == 0 {
				close(done)
			}
			return nil
		})}, handling)
		must(b, err)
		b.ResetTimer()
		must(b, c.Start(b.Context()))
		<-done
		b.StopTimer()
		must(b, c.Stop(b.Context()))
	})
}
