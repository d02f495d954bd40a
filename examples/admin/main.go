// Admin declares, inspects, binds, purges and deletes a queue, and shows what
// the broker refuses. A refusal fails only its own call.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func main() {
	cfg, err := config.Load("examples/admin/config.yaml")
	if err != nil {
		log.Fatal(err)
	}
	t, err := template.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	if err := errors.Join(run(ctx, cfg, t), t.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, cfg config.Config, t *template.Template) error {
	admin := t.Admin()
	const queue, exchange = "reports", "reporting"

	if err := admin.DeclareExchange(ctx, config.Exchange{Name: exchange, Type: "topic"}); err != nil {
		return err
	}
	info, err := admin.DeclareQueue(ctx, config.Queue{Name: queue, MaxLength: 100})
	if err != nil {
		return err
	}
	fmt.Printf("declared:  %+v\n", info)
	if err := admin.Bind(ctx, queue, config.Binding{Exchange: exchange, Key: "report.*"}); err != nil {
		return err
	}
	if err := template.SendAll(ctx, t, exchange, "report.daily", []string{"Monday", "Tuesday", "Wednesday"}); err != nil {
		return err
	}
	if info, err = admin.InspectQueue(ctx, queue); err != nil {
		return err
	}
	fmt.Printf("inspected: %+v\n", info)

	_, err = admin.DeclareQueue(ctx, config.Queue{Name: queue, MaxLength: 5})
	refused("declare it with other arguments", err)
	_, err = admin.DeclareQueue(ctx, config.Queue{Name: "amq.reports"})
	refused("declare a reserved name", err)
	_, err = admin.DeleteQueue(ctx, queue, template.IfEmpty)
	refused("delete it if empty", err)
	refused("delete its exchange if unused", admin.DeleteExchange(ctx, exchange, template.IfUnused))
	refused("bind it to a missing exchange", admin.Bind(ctx, queue, config.Binding{Exchange: "nowhere"}))

	purged, err := admin.PurgeQueue(ctx, queue)
	if err != nil {
		return err
	}
	fmt.Println("purged:   ", purged, "messages")

	reader := listener.Func(queue, func(context.Context, string) error { return nil })
	c, err := container.New(cfg, t, []listener.Listener{reader})
	if err != nil {
		return err
	}
	if err := c.Start(ctx); err != nil {
		return err
	}
	_, err = admin.DeleteQueue(ctx, queue, template.IfUnused)
	refused("delete it if unused, while it has a consumer", err)
	if err := c.Stop(ctx); err != nil {
		return err
	}

	if _, err := admin.DeleteQueue(ctx, queue, template.IfEmpty, template.IfUnused); err != nil {
		return err
	}
	fmt.Println("deleted:  ", queue)

	_, err = admin.PurgeQueue(ctx, queue)
	refused("purge it now", err)
	_, err = admin.InspectQueue(ctx, queue)
	refused("inspect it now", err)
	fmt.Println("that is ErrNotFound:", errors.Is(err, template.ErrNotFound))
	return admin.DeleteExchange(ctx, exchange, template.IfUnused)
}

func refused(attempt string, err error) {
	fmt.Printf("try to %s:\n    %v\n", attempt, err)
}
