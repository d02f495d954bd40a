// Hello sends one message to a queue, and a listener prints it.
package main

import (
	"context"
	"fmt"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func main() {
	fx.New(
		container.Register(listeners),
		container.Module("examples/hello/config.yaml"),
		fx.Invoke(send),
	).Run()
}

func listeners(app fx.Shutdowner) []listener.Listener {
	// With no entry in the file, a handler listens on the queue that has its name.
	return []listener.Listener{listener.Func("hello", func(_ context.Context, text string) error {
		fmt.Println("received:", text)
		return app.Shutdown() // nil acks; a real worker would keep running
	})}
}

func send(lc fx.Lifecycle, sender template.Sender) {
	lc.Append(fx.StartHook(func(ctx context.Context) error {
		const text = "Hello, 世界！你好，RabbitMQ。"
		fmt.Println("sending: ", text)
		// On the default exchange, "", the key is a queue's name.
		return sender.ConvertAndSend(ctx, "", "hello", text)
	}))
}
