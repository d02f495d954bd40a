// Demo sends a burst of messages to a fast and a slow handler on one queue,
// first with config.yaml as it is and then with a prefetch of 1, and draws who
// handled what.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

const (
	queue = "work.queue"
	burst = 50
)

type worker struct {
	name   string
	takes  time.Duration
	colour string
}

var workers = [...]worker{
	{"fast", 20 * time.Millisecond, green},
	{"slow", 200 * time.Millisecond, magenta},
}

// round is the outcome of one burst.
type round struct {
	title   string
	handled [len(workers)][]int
	took    time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Println("\nInterrupted. What was not handled is back in the queue.")
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	first, err := play(ctx, "Round robin", "config.yaml as it is")
	if err != nil {
		return err
	}
	// Any key of the file can be set from the environment.
	if err := os.Setenv("SPRING_RABBITMQ_LISTENER_SIMPLE_PREFETCH", "1"); err != nil {
		return err
	}
	second, err := play(ctx, "Fair dispatch", "listener.simple.prefetch: 1")
	if err != nil {
		return err
	}
	chart(first, second)
	return nil
}

// play runs the application for one burst.
func play(ctx context.Context, name, setting string) (r round, err error) {
	r.title = fmt.Sprintf("%s (%s)", name, setting)
	fmt.Printf("\n%s\n", paint(bold, r.title))

	type event struct{ worker, number int }
	done := make(chan event, burst)
	var listeners []listener.Listener
	for i, w := range workers {
		listeners = append(listeners, listener.Func(w.name, func(_ context.Context, number int) error {
			time.Sleep(w.takes)
			done <- event{i, number}
			return nil
		}))
	}

	var t *template.Template
	app := fx.New(
		fx.Invoke(refuseBusyQueue),
		container.Listen(listeners...),
		container.Module("config.yaml"),
		fx.Populate(&t),
	)
	if err := app.Start(ctx); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, app.Stop(context.WithoutCancel(ctx))) }()

	numbers := make([]int, burst)
	for i := range numbers {
		numbers[i] = i + 1
	}
	began := time.Now()
	if err := template.SendAll(ctx, t, "", queue, numbers); err != nil {
		return r, err
	}
	for range burst {
		select {
		case e := <-done:
			r.took = time.Since(began)
			r.handled[e.worker] = append(r.handled[e.worker], e.number)
			progress(r.took, e.worker, e.number)
		case <-ctx.Done():
			return r, ctx.Err()
		}
	}
	return r, nil
}

// refuseBusyQueue keeps the demo from taking messages that are not its own.
func refuseBusyQueue(lc fx.Lifecycle, t *template.Template) {
	lc.Append(fx.StartHook(func(ctx context.Context) error {
		info, err := t.Admin().InspectQueue(ctx, queue)
		if err == nil && info.Messages > 0 {
			err = fmt.Errorf("%s already holds %d messages; the demo needs it empty", queue, info.Messages)
		}
		return err
	}))
}
