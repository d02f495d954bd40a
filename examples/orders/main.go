// Orders is a service to copy: it takes each customer's orders in sequence,
// charges them with delayed retries, audits in batches, and answers requests for
// an order's status. README.md describes it.
package main

import (
	"flag"
	"log/slog"
	"os"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
)

func main() {
	path := flag.String("config", "examples/orders/config.yaml", "the configuration `file`")
	addr := flag.String("http", "127.0.0.1:8080", "the `address` of the readiness probe")
	flag.Parse()
	// Run stops gracefully on SIGTERM or Ctrl-C.
	fx.New(service(*path), readiness(*addr), demo).Run()
}

// service is what the tests run too.
func service(configPath string) fx.Option {
	return fx.Options(
		fx.Supply(slog.New(slog.NewTextHandler(os.Stderr, nil))),
		fx.Provide(
			fx.Annotate(newMemoryStore, fx.As(new(Store))),
			fx.Annotate(newFakeGateway, fx.As(new(Gateway))),
		),
		ordersModule,
		container.Module(configPath),
	)
}
