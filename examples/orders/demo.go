package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare/template"
)

// demo plays the other services, so that there is something to watch.
var demo = fx.Invoke(func(lc fx.Lifecycle, t *template.Template, log *slog.Logger) {
	ctx, cancel := context.WithCancel(context.Background())
	var playing sync.WaitGroup
	lc.Append(fx.StartStopHook(func() {
		playing.Go(func() {
			if err := play(ctx, t, log); err != nil && ctx.Err() == nil {
				log.Error("the demo failed", "error", err)
			}
		})
	}, func() { cancel(); playing.Wait() }))
})

func play(ctx context.Context, t *template.Template, log *slog.Logger) error {
	orders := []Order{
		{ID: "o-1", Customer: "c-1", Cents: 25_00},
		{ID: "o-2", Customer: "c-1", Cents: 250_00},  // paid at the second attempt
		{ID: "o-3", Customer: "c-2", Cents: 2500_00}, // declined, and so parked
	}
	if err := template.SendAll(ctx, t, exchange, orderPlaced, orders); err != nil {
		return err
	}
	select {
	case <-time.After(2 * time.Second):
	case <-ctx.Done():
	}
	for _, o := range orders {
		var status Status
		if err := t.ConvertSendAndReceive(ctx, "", "orders.status", o.ID, &status); err != nil {
			return err
		}
		log.Info("demo: asked for the status", "order", o.ID, "status", status)
	}
	parked, err := t.Admin().Parked(ctx, "orders.payments.dlq", 10)
	if err != nil {
		return err
	}
	for _, p := range parked {
		log.Info("demo: found a parked payment", "cause", p.Cause, "attempts", p.Attempts)
	}
	log.Info("demo: done; stop the service with Ctrl-C or SIGTERM")
	return nil
}
