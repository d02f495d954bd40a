// Crash kills a worker process while it holds messages, and another worker
// handles them. With no argument it plays the whole story. To play it by hand,
// give each of these a terminal, and kill -9 the slow one:
//
//	crash fast
//	crash slow
//	crash send
//
// The sender sends each line of its input. All three end when their input does.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

const configFile = "examples/crash/config.yaml"

func main() {
	var err error
	switch role := strings.Join(os.Args[1:], " "); role {
	case "":
		err = story()
	case "send":
		err = send(context.Background())
	case "fast":
		work(role, 50*time.Millisecond)
	case "slow":
		work(role, time.Minute)
	default:
		err = errors.New("usage: crash [fast | slow | send]")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func send(ctx context.Context) error {
	cfg, err := config.Load(configFile)
	if err != nil {
		return err
	}
	t, err := template.New(cfg)
	if err != nil {
		return err
	}
	defer t.Close(ctx)

	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if err := t.ConvertAndSend(ctx, "", "tasks", lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func work(name string, takes time.Duration) {
	handle := func(ctx context.Context, task string, acker listener.Acker) error {
		if d, _ := listener.DeliveryFrom(ctx); d.Redelivered {
			task += " (redelivered)"
		}
		fmt.Println(name, "holds", task)
		// A Manual handler may settle after it has returned, from any goroutine.
		time.AfterFunc(takes, func() {
			if err := acker.Ack(); err != nil {
				log.Print(err)
				return
			}
			fmt.Println(name, "acked", task)
		})
		return nil
	}
	fx.New(
		container.Listen(listener.Manual(name, handle).Queues("tasks")),
		container.Module(configFile),
		fx.Invoke(func(lc fx.Lifecycle, app fx.Shutdowner) {
			lc.Append(fx.StartHook(func() {
				fmt.Println(name, "is ready as process", os.Getpid())
				go func() {
					_, _ = io.Copy(io.Discard, os.Stdin)
					_ = app.Shutdown()
				}()
			}))
		}),
	).Run()
}
