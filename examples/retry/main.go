// Retry fails a message until it is parked in the dead-letter queue, reads the
// cause there, and replays it once the fault is mended.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

var (
	bankIsUp atomic.Bool
	// finished gets a value each time that the message leaves its queue.
	finished = make(chan struct{}, 2)
)

func main() {
	fx.New(
		container.Listen(listener.Func("payments", charge)),
		container.Module("examples/retry/config.yaml", container.WithSettleHook(settled)),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, t *template.Template) {
			lc.Append(fx.StartHook(func(ctx context.Context) error { return errors.Join(run(ctx, t), app.Shutdown()) }))
		}),
	).Run()
}

func charge(context.Context, string) error {
	if !bankIsUp.Load() {
		return errors.New("the bank is down") // listener.Permanent would skip the retries
	}
	return nil
}

func settled(s container.Settlement) {
	fmt.Printf("attempt %d: %s\n", s.Delivery.Attempt, s.Outcome)
	if s.Outcome == container.Parked || s.Outcome == container.Acked {
		finished <- struct{}{}
	}
}

func run(ctx context.Context, t *template.Template) error {
	if err := t.ConvertAndSend(ctx, "", "payments", "payment 42"); err != nil {
		return err
	}
	<-finished

	parked, err := t.Admin().Parked(ctx, "payments.dlq", 0)
	if err != nil {
		return err
	}
	for _, p := range parked {
		fmt.Printf("in payments.dlq: %q from %s, after %d attempts, because %s\n", p.Body, p.Queue, p.Attempts, p.Cause)
	}

	fmt.Println("the bank is back; replaying")
	bankIsUp.Store(true)
	moved, err := t.Admin().Replay(ctx, "payments.dlq", template.ReplayOptions{})
	if err != nil {
		return err
	}
	for range moved {
		<-finished
	}
	fmt.Println("replayed", moved)
	return nil
}
