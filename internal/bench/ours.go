package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

const (
	// defaultWindow is what a listener holds when prefetch is unset.
	defaultWindow = 250
	retryDelay    = 10 * time.Millisecond
)

func parkingQueue(queue string) string { return queue + ".dlq" }

func retryQueue(queue string) string {
	return fmt.Sprintf("%s.retry.%d", queue, retryDelay.Milliseconds())
}

// discardLog still formats its records, as that is part of a failure's cost.
func discardLog() *slog.Logger { return slog.New(slog.NewTextHandler(io.Discard, nil)) }

func (r *run) template() (*template.Template, error) {
	t, err := template.New(r.endpoint.Config(), template.WithLogger(discardLog()))
	if err == nil {
		r.later(func() { t.Close(context.Background()) })
	}
	return t, err
}

func (r *run) connectedTemplate() (*template.Template, error) {
	t, err := r.template()
	if err != nil {
		return nil, err
	}
	return t, t.Ping(context.Background())
}

// listen starts a container, and checks that it has the window that peers get.
func (r *run) listen(listeners []listener.Listener, adjust ...func(*config.Settings)) (*container.Container, error) {
	cfg := r.endpoint.Config()
	s := &cfg.Listener.Simple
	s.Concurrency = r.Workers
	switch r.Window {
	case 0, defaultWindow: // prefetch is per worker, so only unset gives 250 to any number of them
	case config.PrefetchAuto:
		s.Prefetch = config.PrefetchAuto
	default:
		s.Prefetch = r.Window / r.Workers
	}
	for _, fn := range adjust {
		fn(s)
	}
	t, err := r.template()
	if err != nil {
		return nil, err
	}
	c, err := container.New(cfg, t, listeners)
	if err != nil {
		return nil, err
	}
	if err := c.Start(context.Background()); err != nil {
		return nil, err
	}
	for name, stats := range c.Stats() {
		if r.Window > 0 && stats.Window != r.Window {
			return nil, fmt.Errorf("listener %s has a window of %d, not %d", name, stats.Window, r.Window)
		}
	}
	return c, nil
}

func stopper(c *container.Container) func() error {
	return func() error { return c.Stop(context.Background()) }
}

// listening gives each queue the listeners that build returns for it.
func listening(builds ...func(r *run, queue string) listener.Listener) consumer {
	return func(r *run) (func() error, error) {
		var listeners []listener.Listener
		for _, q := range r.Queues {
			for _, build := range builds {
				listeners = append(listeners, build(r, q))
			}
		}
		c, err := r.listen(listeners)
		return stopper(c), err
	}
}

func (r *run) handleOrder(_ context.Context, o order) error {
	time.Sleep(r.Sleep)
	r.mark(o.index())
	return nil
}

func funcKind(r *run, queue string) listener.Listener { return listener.Func(queue, r.handleOrder) }

// slowKind takes ten times as long as funcKind.
func slowKind(r *run, queue string) listener.Listener {
	return listener.Func("slow", func(ctx context.Context, o order) error {
		time.Sleep(9 * r.Sleep)
		return r.handleOrder(ctx, o)
	}).Queues(queue)
}

func manualKind(r *run, queue string) listener.Listener {
	return listener.Manual(queue, func(ctx context.Context, o order, a listener.Acker) error {
		r.ok(a.Ack())
		return r.handleOrder(ctx, o)
	})
}

func batchKind(r *run, queue string) listener.Listener {
	return listener.Batch(queue, func(_ context.Context, orders []order) error {
		for _, o := range orders {
			r.mark(o.index())
		}
		return nil
	})
}

func switchKind(r *run, queue string) listener.Listener {
	return listener.Switch(queue, listener.On(orderType, r.handleOrder))
}

// orderedKind also checks that each key's messages come in order.
func orderedKind(r *run, queue string) listener.Listener {
	const keys = 1000
	key := func(o order) string { return strconv.Itoa(o.index() % keys) }
	return listener.Ordered(queue, key, func(ctx context.Context, o order) error {
		if before := o.index() - keys; before >= 0 && !r.seen[before].Load() {
			r.fail(fmt.Errorf("message %d overtook %d", o.index(), before))
		}
		return r.handleOrder(ctx, o)
	})
}

var errRefused = errors.New("the order was refused")

// failingOnce fails each message's first attempt.
func failingOnce(adjust func(*config.Settings)) consumer {
	return func(r *run) (func() error, error) {
		tried := make([]atomic.Bool, r.Count)
		c, err := r.listen([]listener.Listener{listener.Func(r.Queues[0], func(ctx context.Context, o order) error {
			if !tried[o.index()].Swap(true) {
				return errRefused
			}
			return r.handleOrder(ctx, o)
		})}, adjust)
		return stopper(c), err
	}
}

func requeue(s *config.Settings) {
	s.RequeueDelay = config.RequeueDelay{Initial: retryDelay, Max: retryDelay}
}

func retry(mode config.RetryMode) func(*config.Settings) {
	return func(s *config.Settings) {
		s.Retry.Enabled, s.Retry.Mode, s.Retry.InitialInterval = true, mode, retryDelay
	}
}

func parking() task {
	t := draining(func(r *run) (func() error, error) {
		queue := r.Queues[0]
		c, err := r.listen([]listener.Listener{listener.Func(queue, func(_ context.Context, o order) error {
			r.mark(o.index())
			return listener.Permanent(errRefused)
		})})
		return stopper(c), err
	})
	t.parks = true
	return t
}

func convertAndSend(opts ...template.SendOption) sender {
	return func(r *run) (func(int, order) error, error) {
		t, err := r.connectedTemplate()
		return func(_ int, o order) error {
			return t.ConvertAndSend(context.Background(), "", r.Queues[0], o, opts...)
		}, err
	}
}

func sendAll(opts ...template.SendOption) bulkSender {
	return func(r *run) (func([]order) error, error) {
		t, err := r.connectedTemplate()
		return func(orders []order) error {
			return template.SendAll(context.Background(), t, "", r.Queues[0], orders, opts...)
		}, err
	}
}

func sendAsync(r *run) (func([]order) error, error) {
	t, err := r.connectedTemplate()
	return func(orders []order) error {
		ctx := context.Background()
		return pipeline(orders, func(o order) (func() error, error) {
			c := t.ConvertAndSendAsync(ctx, "", r.Queues[0], o)
			return func() error { return c.Wait(ctx) }, nil
		})
	}, err
}

func receiving() task {
	return task{filled: true, run: func(r *run) error {
		t, err := r.connectedTemplate()
		if err != nil {
			return err
		}
		return r.timedCalls(func(_, i int) error {
			got := -1
			_, err := template.Receive(context.Background(), t, r.Queues[0], func(_ context.Context, o order) error {
				got = o.index()
				return nil
			})
			return matches(got, i, err)
		})
	}}
}

func requesting() task {
	return task{run: func(r *run) error {
		echo := func(_ context.Context, o order) (order, error) { return o, nil }
		c, err := r.listen([]listener.Listener{listener.Reply(r.Queues[0], echo)})
		if err != nil {
			return err
		}
		t, err := r.connectedTemplate()
		if err != nil {
			return err
		}
		nth := orderMaker(r.Bytes)
		err = r.timedCalls(func(_, i int) error {
			var reply order
			err := t.ConvertSendAndReceive(context.Background(), "", r.Queues[0], nth(i), &reply)
			return matches(reply.index(), i, err)
		})
		return errors.Join(err, stopper(c)())
	}}
}

func matches(got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("got message %d, not %d", got, want)
	}
	return err
}
