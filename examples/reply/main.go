// Reply answers requests with a Reply handler, and makes them with
// ConvertSendAndReceive.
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

type request struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

type quote struct {
	Cents int `json:"cents"`
}

func main() {
	fx.New(
		container.Listen(listener.Reply("quotes", price)),
		container.Module("examples/reply/config.yaml"),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner, t *template.Template) {
			lc.Append(fx.StartHook(func(ctx context.Context) error { return errors.Join(run(ctx, t), app.Shutdown()) }))
		}),
	).Run()
}

func price(_ context.Context, r request) (quote, error) {
	if r.Item != "carrot" {
		return quote{}, fmt.Errorf("we sell no %s", r.Item)
	}
	return quote{Cents: 40 * r.Count}, nil
}

func run(ctx context.Context, t *template.Template) error {
	for _, r := range []request{{"carrot", 3}, {"turnip", 1}} {
		var q quote
		err := t.ConvertSendAndReceive(ctx, "", "quotes", r, &q)
		if remote, ok := errors.AsType[*template.RemoteError](err); ok {
			fmt.Printf("%d × %s: the handler says %q\n", r.Count, r.Item, remote.Message)
			continue
		}
		if err != nil {
			return err
		}
		fmt.Printf("%d × %s: %d cents\n", r.Count, r.Item, q.Cents)
	}
	return nil
}
