package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
)

// readiness serves GET /ready: 200, or 503 with what is down. As a module it starts
// before the container and stops after it, so it answers 503 while that waits for
// the broker or drains.
func readiness(addr string) fx.Option {
	return fx.Module("readiness", fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, c *container.Container, log *slog.Logger) {
		mux := http.NewServeMux()
		mux.Handle("GET /ready", c.ReadyHandler())
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
		start := func(ctx context.Context) error {
			socket, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
			if err != nil {
				return err
			}
			log.Info("serving readiness", "url", "http://"+socket.Addr().String()+"/ready", "pid", os.Getpid())
			go func() {
				if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
					log.Error("the readiness server failed", "error", errors.Join(err, app.Shutdown(fx.ExitCode(1))))
				}
			}()
			return nil
		}
		lc.Append(fx.StartStopHook(start, server.Close))
	}))
}
