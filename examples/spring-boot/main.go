// Spring-boot connects with a Spring Boot application.yml as it stands, and runs
// a container without fx.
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
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	cfg, err := config.Load("examples/spring-boot/application.yml")
	if err != nil {
		return err
	}
	fmt.Printf("user %s, password %v, virtual host %s, prefetch %d\n", cfg.Username, cfg.Password, cfg.VirtualHost, cfg.Listener.Simple.Prefetch)

	t, err := template.New(cfg)
	if err != nil {
		return err
	}
	defer t.Close(ctx)

	// Boot's file declares no queues. One without a name is Spring's AnonymousQueue.
	queue, err := t.Admin().DeclareQueue(ctx, config.Queue{})
	if err != nil {
		return err
	}
	received := make(chan string, 1)
	greeter := listener.Func("greeter", func(_ context.Context, text string) error {
		received <- text
		return nil
	})
	c, err := container.New(cfg, t, []listener.Listener{greeter.Queues(queue.Name)})
	if err != nil {
		return err
	}
	if err := c.Start(ctx); err != nil {
		return err
	}
	if err = t.ConvertAndSend(ctx, "", queue.Name, "hello, spring amqp!"); err == nil {
		fmt.Println("received:", <-received)
	}
	return errors.Join(err, c.Stop(ctx))
}
