// Forgotten-ack runs a Manual handler that never settles. The log names it, and
// its messages go back to the queue when it stops.
package main

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

var invoices = []string{"invoice 1", "invoice 2", "invoice 3"}

func main() {
	fx.New(
		container.Listen(listener.Manual("forgetful", forget)),
		container.Module("examples/forgotten-ack/config.yaml"),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, t *template.Template, c *container.Container) {
			lc.Append(fx.StartHook(func(ctx context.Context) error { return run(ctx, t, c) }))
			lc.Append(fx.StartHook(func() error { return app.Shutdown() }))
		}),
	).Run()
}

func forget(_ context.Context, invoice string, _ listener.Acker) error {
	fmt.Println("handled, but not acked:", invoice)
	return nil
}

func run(ctx context.Context, t *template.Template, c *container.Container) error {
	if err := template.SendAll(ctx, t, "", "invoices", invoices); err != nil {
		return err
	}
	time.Sleep(2 * time.Second) // long enough for the warning

	fmt.Println("stopping with", c.Stats()["forgetful"].Unacked, "unacked")
	if err := c.Stop(ctx); err != nil {
		return err
	}
	for range invoices {
		_, err := template.Receive(ctx, t, "invoices", func(_ context.Context, invoice string) error {
			fmt.Println("back in the queue:", invoice)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
