package container_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
)

func TestTheWindow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ prefetch, concurrency, maxConcurrency, batch, window, running int }{
		{0, 1, 0, 0, 250, 1},
		{0, 200, 0, 0, 400, 200},
		{1, 8, 0, 0, 8, 8},
		{3, 2, 5, 0, 15, 5},
		{1, 2, 0, 10, 20, 2},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			w := newWorld(t, nil)
			s := w.settings
			s.Prefetch, s.Concurrency, s.MaxConcurrency, s.BatchSize, s.ShutdownTimeout = c.prefetch, c.concurrency, c.maxConcurrency, c.batch, 0
			w.send(numbers(500)...)
			w.start(listener.Func(w.queue, func(ctx context.Context, _ int) error { return make(gate).pass(ctx) }))
			w.await("a full window", func() bool { s := w.stats(); return s.Unacked == c.window && s.Running == c.running })
			w.awaitDepth(w.queue, 500-c.window)
			w.stopWith(500)
		})
	}
}

func TestAFinishedMessageIsAckedWhileItsNeighbourRuns(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.Concurrency, w.settings.Prefetch, w.settings.ShutdownTimeout = 2, 5, 0
	w.send(numbers(1000)...)
	w.start(listener.Func(w.queue, func(ctx context.Context, n int) error {
		if n == 0 || n == 999 {
			return make(gate).pass(ctx)
		}
		return nil
	}))
	// The window is ten, so the last can come only if the others were acked.
	w.await("the last call", func() bool { s := w.stats(); return s.Acked == 998 && s.Running == 2 })
	w.stopWith(2)
}

func TestSeveralQueuesShareAHandlersWorkers(t *testing.T) {
	w := newWorld(t, nil)
	other := rig.Queue(t, nil)
	w.cfg.Listener.Handlers = map[string]config.Handler{"both.queues": {Queues: []string{w.queue, other}}}
	var running atomic.Int32
	var from journal[string]
	w.start(listener.Func("both.queues", func(ctx context.Context, _ int) error {
		if running.Add(1) > 1 {
			t.Error("two calls at once with one worker")
		}
		defer running.Add(-1)
		d, _ := listener.DeliveryFrom(ctx)
		from.add(d.Queue)
		return nil
	}).Queues("overridden"))
	for i := range 50 {
		w.must(w.tp.ConvertAndSend(t.Context(), "", []string{w.queue, other}[i%2], i))
	}
	w.await("all calls", func() bool { return len(from.list()) == 50 })
	if from.add(other) != 26 {
		t.Errorf("saw %v", from.list())
	}
}

func TestAutoPrefetchFollowsTheHandlerAndKeepsOrder(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]amqp.Table{"classic": nil, "quorum": quorum} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, args)
			w.settings.Prefetch = config.PrefetchAuto
			var slow atomic.Bool
			next := 0
			w.start(listener.Func(w.queue, func(ctx context.Context, n int) error {
				if d, _ := listener.DeliveryFrom(ctx); n != next || d.Redelivered {
					t.Errorf("got %d (redelivered: %v), want %d", n, d.Redelivered, next)
				}
				if next = n + 1; slow.Load() {
					time.Sleep(100 * time.Millisecond)
				}
				return nil
			}))
			if got := w.stats().Window; got != 1 {
				t.Errorf("it starts with a window of %d", got)
			}
			sent := 0
			feed := func(n int) {
				w.send(numbers(sent + n)[sent:]...)
				sent += n
				w.awaitAcked(sent)
			}
			for range 2 {
				slow.Store(false)
				w.await("the window to grow", func() bool { feed(500); return w.stats().Window > 20 })
				slow.Store(true)
				w.await("the window to shrink", func() bool { feed(2); return w.stats().Window == 1 })
			}
			w.stopWith(0)
		})
	}
}

func TestAutoPrefetchKeepsAnAutoDeleteQueue(t *testing.T) {
	w := newWorld(t, nil)
	w.queue = rig.Name(t)
	w.cfg.Topology.Queues = []config.Queue{{Name: w.queue, AutoDelete: true}}
	w.settings.Prefetch = config.PrefetchAuto
	w.start(listener.Func(w.queue, func(context.Context, int) error { return nil }))
	w.send(numbers(1000)...)
	w.awaitAcked(1000)
	if w.stats().Window == 1 {
		t.Error("the window was never resized")
	}
	wantError(t, w.c.Pause(t.Context()), "auto-delete")
}

func TestABurstOfAcksAtStopReachesAQuorumQueue(t *testing.T) {
	w := newWorld(t, quorum)
	const n = 200
	w.settings.Concurrency, w.settings.Prefetch = n, 1
	for range 5 {
		w.send(numbers(n)...)
		open := make(gate)
		w.start(listener.Func(w.queue, func(ctx context.Context, i int) error {
			<-open
			time.Sleep(time.Duration(n-i) * 10 * time.Microsecond) // last first, so acked singly
			return ctx.Err()
		}))
		w.await("all calls", func() bool { return w.stats().Running == n })
		go func() {
			w.await("the stop to begin", func() bool { return !w.stats().Consuming })
			close(open)
		}()
		w.stop()
		if d, found, err := rig.Channel(t).Get(w.queue, true); found || err != nil {
			t.Fatalf("message %s came back: %v", d.Body, err)
		}
	}
}
