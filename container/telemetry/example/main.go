// Command example sends itself five jobs a second, fails every tenth, and serves
// the metrics of both sides to Prometheus. Run it from its own folder.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/telemetry"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

const queue = "telemetry.jobs"

var addr = flag.String("listen", "127.0.0.1:9464", "where to serve /metrics and /ready")

func main() {
	flag.Parse()
	fx.New(
		fx.Provide(newMeterProvider),
		container.Configure(func(meters *metric.MeterProvider) ([]container.Option, error) {
			return []container.Option{telemetry.Enable(telemetry.WithMeterProvider(meters))}, nil
		}),
		container.Listen(listener.Func(queue, work)),
		container.Module("config.yaml"),
		fx.Invoke(serve, produce),
	).Run()
}

func work(_ context.Context, job int) error {
	if job%10 == 0 {
		return errors.New("every tenth job fails")
	}
	return nil
}

func newMeterProvider(lc fx.Lifecycle) (*metric.MeterProvider, error) {
	exporter, err := prometheus.New()
	if err != nil {
		return nil, err
	}
	meters := metric.NewMeterProvider(metric.WithReader(exporter))
	lc.Append(fx.StopHook(meters.Shutdown))
	return meters, nil
}

func serve(lc fx.Lifecycle, c *container.Container) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.Handle("GET /ready", c.ReadyHandler())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	lc.Append(fx.StartStopHook(func() error {
		socket, err := net.Listen("tcp", *addr)
		if err != nil {
			return err
		}
		slog.Info("serving metrics", "url", "http://"+socket.Addr().String()+"/metrics")
		go func() {
			if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
				slog.Error("cannot serve", "error", err)
			}
		}()
		return nil
	}, server.Shutdown))
}

func produce(lc fx.Lifecycle, sender template.Sender) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	run := func() {
		defer close(done)
		for job := 1; ; job++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(200 * time.Millisecond):
			}
			if err := sender.ConvertAndSend(ctx, "", queue, job); err != nil && ctx.Err() == nil {
				slog.Error("cannot send", "error", err)
			}
		}
	}
	lc.Append(fx.StartStopHook(func() { go run() }, func() { cancel(); <-done }))
}
