package memory_test

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// failing fails the first n attempts at a body of n x's.
func failing(queue string) listener.Listener {
	return listener.Func(queue, func(ctx context.Context, body string) error {
		if d, _ := listener.DeliveryFrom(ctx); d.Attempt <= len(body) {
			return errors.New("boom")
		}
		return nil
	})
}

// own puts a queue in the topology.
func (w *world) own(q config.Queue) string {
	q.Name = w.name()
	w.cfg.Topology.Queues = append(w.cfg.Topology.Queues, q)
	return q.Name
}

// parked checks that a dead-letter queue holds one message.
func (w *world) parked(a app, deadLetterQueue string, want ...any) {
	w.Helper()
	w.awaitDepth(deadLetterQueue, 1)
	list, err := a.Admin().Parked(w.Context(), deadLetterQueue, 0)
	w.ok(err)
	w.equal([]any{string(list[0].Body), list[0].Queue, list[0].Cause, list[0].Attempts}, want)
	w.awaitDepth(deadLetterQueue, 1)
}

func retries(mode config.RetryMode) func(*world) {
	return func(w *world) {
		q := w.own(config.Queue{})
		w.Cleanup(func() { w.ok(second(w.ch.DeleteQueue(q+".retry.20", false, false))) })
		retry := &w.cfg.Listener.Simple.Retry
		retry.Enabled, retry.Mode, retry.InitialInterval = true, mode, 20*time.Millisecond
		a := w.start(failing(q))
		w.fill(q, "x", "xxx")
		w.settles(a, "x:retried:1 x:acked:2 xxx:retried:1 xxx:retried:2 xxx:parked:3")
		w.parked(a, q+".dlq", "xxx", q, "boom", 3)
		w.ok(second(a.Admin().Replay(w.Context(), q+".dlq", template.ReplayOptions{})))
		w.settles(a, "xxx:retried:1 xxx:retried:2 xxx:parked:3")
	}
}

func parksBeforeLimit(w *world) {
	q := w.own(config.Queue{Type: config.Quorum})
	w.cfg.Listener.Simple.RequeueDelay = config.RequeueDelay{Initial: time.Millisecond, Max: time.Millisecond}
	a := w.start(failing(q))
	w.fill(q, "x")
	w.settles(a, strings.Repeat("x:requeued:1 ", 16)+"x:parked:1")
	w.parked(a, q+".dlq", "x", q, "boom", 1)
}

func rejects(w *world) {
	dead := w.queue(nil)
	q := w.own(config.Queue{DeadLetterExchange: new(""), DeadLetterRoutingKey: dead})
	w.cfg.Listener.Simple.DefaultRequeueRejected = false
	a := w.start(failing(q))
	w.fill(q, "x")
	w.settles(a, "x:rejected:1")
	w.parked(a, dead, "x", q, "rejected", 0)
}

func answers(w *world) {
	q := w.own(config.Queue{})
	w.cfg.Template.ReplyTimeout = 30 * time.Second
	a := w.start(listener.Reply(q, func(_ context.Context, n int) (int, error) {
		if n == 0 {
			return 0, errors.New("zero")
		}
		return 12 / n, nil
	}))
	var got int
	w.ok(a.ConvertSendAndReceive(w.Context(), "", q, 4, &got))
	w.equal(got, 3)
	w.equal(a.ConvertSendAndReceive(w.Context(), "", q, 0, &got), &template.RemoteError{Message: "zero"})
	w.equal(errors.Is(a.ConvertSendAndReceive(w.Context(), "", w.name(), 1, &got), template.ErrUnroutable), true)
	w.equal(errors.Is(a.ConvertAndSend(w.Context(), w.name(), "", 1), template.ErrNotSent), true)
}

// stops has a handler finish a while the container stops, and b and c wait.
func stops(w *world) { stopWithBacklog(w, w.own(config.Queue{Type: config.Quorum}), "b*1 c*1") }

func stopWithBacklog(w *world, q, left string) {
	w.cfg.Listener.Simple.Concurrency = 2 // one worker promises order, which a nack may not keep
	finish := make(chan struct{})
	a := w.start(listener.Func(q, func(context.Context, string) error { <-finish; return nil }))
	w.fill(q, "a", "a", "b", "c")
	rig.Eventually(w, "two calls and a backlog", func() bool { s := a.Stats()[q]; return s.Running == 2 && s.Unacked == 4 })
	stopped := make(chan error)
	go func() { stopped <- a.Stop(context.Background()) }()
	rig.Eventually(w, "the drain", func() bool { return !a.Stats()[q].Consuming })
	close(finish)
	w.ok(<-stopped)
	w.settles(a, "a:acked:1 a:acked:1")
	w.holds(q, left)
}
