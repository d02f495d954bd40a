package telemetry_test

import (
	"context"
	"log"

	"go.uber.org/fx"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/telemetry"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// With no options, spans and metrics go to OpenTelemetry's global providers.
func ExampleEnable() {
	fx.New(
		container.Listen(listener.Func("work.queue", func(_ context.Context, msg string) error {
			log.Print(msg) // The context holds the span.
			return nil
		})),
		container.Module("config.yaml", telemetry.Enable()),
	).Run()
}

// Without fx, the template takes this option, and container.New takes Container.
func ExampleTemplate() {
	ctx := context.Background()
	t, err := template.New(config.Default(), telemetry.Template())
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close(ctx)
	if err := t.ConvertAndSend(ctx, "", "work.queue", "hello"); err != nil {
		log.Print(err)
	}
}
