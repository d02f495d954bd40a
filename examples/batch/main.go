// Batch handles several messages in one call, and fails one without the rest.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// pending lets the example end once every row is settled.
var pending sync.WaitGroup

func main() {
	fx.New(
		container.Listen(listener.Batch("rows", insert)),
		container.Module("examples/batch/config.yaml", container.WithSettleHook(settled)),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, t *template.Template) {
			lc.Append(fx.StartHook(func(ctx context.Context) error { return errors.Join(run(ctx, t), app.Shutdown()) }))
		}),
	).Run()
}

func insert(_ context.Context, amounts []int) error {
	fmt.Println("batch:", amounts)
	failed := map[int]error{}
	for i, amount := range amounts {
		if amount < 0 {
			failed[i] = listener.Permanent(errors.New("the amount is negative"))
		}
	}
	return listener.Failed(failed) // nil if the map is empty
}

func settled(s container.Settlement) {
	if s.Outcome != container.Acked {
		fmt.Printf("%s: %s, because %v\n", s.Outcome, s.Delivery.Body, s.Err)
	}
	pending.Done()
}

func run(ctx context.Context, t *template.Template) error {
	amounts := []int{10, 20, 30, 40, 50, -60, 70, 80, 90, 100}
	pending.Add(len(amounts))
	if err := template.SendAll(ctx, t, "", "rows", amounts); err != nil {
		return err
	}
	pending.Wait()
	return nil
}
