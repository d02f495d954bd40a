package container_test

import (
	"context"
	"database/sql"
	"log"
	"os"
	"os/signal"

	"go.uber.org/fx"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func ExampleModule() {
	fx.New(
		container.Listen(listener.Func("work.queue", func(_ context.Context, msg string) error {
			log.Println(msg)
			return nil // nil acks; an error requeues
		})),
		container.Module("config.yaml"),
	).Run()
}

func ExampleRegister() {
	fx.New(
		fx.Provide(func() (*sql.DB, error) { return sql.Open("postgres", os.Getenv("DATABASE_URL")) }),
		container.Register(func(db *sql.DB) []listener.Listener {
			return []listener.Listener{listener.Func("visits", func(ctx context.Context, page string) error {
				_, err := db.ExecContext(ctx, "INSERT INTO visits (page) VALUES ($1)", page)
				return err
			})}
		}),
		container.Module("config.yaml"),
	).Run()
}

// A container runs without fx too.
func ExampleNew() {
	run := func(ctx context.Context) error {
		cfg, err := config.Load("config.yaml")
		if err != nil {
			return err
		}
		t, err := template.New(cfg)
		if err != nil {
			return err
		}
		defer t.Close(context.WithoutCancel(ctx))
		c, err := container.New(cfg, t, []listener.Listener{
			listener.Func("work.queue", func(_ context.Context, msg string) error { log.Println(msg); return nil }),
		})
		if err != nil {
			return err
		}
		return c.Run(ctx)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx); err != nil {
		log.Print(err)
	}
}
