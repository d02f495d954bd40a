// Ordered handles each parcel's events in order, through a failure too, while
// other parcels go ahead.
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

type event struct {
	Parcel string `json:"parcel"`
	Step   string `json:"step"`
}

// pending lets the example end once every event is handled.
var pending sync.WaitGroup

func main() {
	fx.New(
		container.Listen(listener.Ordered("parcels", func(e event) string { return e.Parcel }, track)),
		container.Module("examples/ordered/config.yaml"),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, t *template.Template) {
			lc.Append(fx.StartHook(func(ctx context.Context) error { return errors.Join(run(ctx, t), app.Shutdown()) }))
		}),
	).Run()
}

func track(ctx context.Context, e event) error {
	if d, _ := listener.DeliveryFrom(ctx); e == (event{"A", "shipped"}) && d.Attempt == 1 {
		fmt.Println("parcel A: the carrier is down, so its later events wait")
		return errors.New("the carrier is down")
	}
	fmt.Printf("parcel %s: %s\n", e.Parcel, e.Step)
	pending.Done()
	return nil
}

func run(ctx context.Context, t *template.Template) error {
	var events []event
	for _, step := range []string{"packed", "shipped", "delivered"} {
		events = append(events, event{"A", step}, event{"B", step})
	}
	pending.Add(len(events))
	if err := template.SendAll(ctx, t, "", "parcels", events); err != nil {
		return err
	}
	pending.Wait()
	return nil
}
