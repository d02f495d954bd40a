// Switch handles several types of message from one queue, by their __TypeId__.
package main

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

type opened struct {
	Owner string `json:"owner"`
}

type credited struct {
	Cents int `json:"cents"`
}

// done lets the example end after the last message.
var done = make(chan struct{})

var accounts = listener.Switch("accounts",
	listener.On("opened", func(_ context.Context, e opened) error {
		fmt.Println("opened for", e.Owner)
		return nil
	}),
	listener.On("credited", func(_ context.Context, e credited) error {
		fmt.Println("credited with", e.Cents, "cents")
		return nil
	}),
	// Without this case, a message of any other type is parked in accounts.dlq.
	listener.Otherwise(func(ctx context.Context, body string) error {
		d, _ := listener.DeliveryFrom(ctx)
		fmt.Printf("no case for %s: %s\n", d.Headers["__TypeId__"], body)
		done <- struct{}{}
		return nil
	}),
)

func main() {
	fx.New(
		container.Listen(accounts),
		container.Module("examples/switch/config.yaml"),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, t *template.Template) {
			lc.Append(fx.StartHook(func(ctx context.Context) error { return errors.Join(run(ctx, t), app.Shutdown()) }))
		}),
	).Run()
}

func run(ctx context.Context, t *template.Template) error {
	err := errors.Join(
		t.ConvertAndSend(ctx, "", "accounts", opened{Owner: "the shop"}, template.TypeID("opened")),
		t.ConvertAndSend(ctx, "", "accounts", credited{Cents: 250}, template.TypeID("credited")),
		t.ConvertAndSend(ctx, "", "accounts", map[string]int{"days": 7}, template.TypeID("frozen")),
	)
	if err == nil {
		<-done
	}
	return err
}
