package container_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func TestManualSettlesLaterAndOnce(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.HandlerTimeout, w.settings.UnsettledWarning = time.Hour, 10*time.Millisecond
	type held struct {
		ctx context.Context
		listener.Acker
	}
	calls := make(chan held, 10)
	w.start(listener.Manual(w.queue, func(ctx context.Context, _ int, a listener.Acker) error {
		calls <- held{ctx, a}
		return nil
	}))
	w.send(1, 2, 3)
	one, two, three := <-calls, <-calls, <-calls
	w.await("the warning", func() bool { return w.log.Has("unsettled", "listener="+w.queue, "count=3") })
	w.must(errors.Join(three.ctx.Err(), three.Ack(), two.Reject(errFailure), one.Requeue()))
	if three.Ack() == nil || two.Requeue() == nil || one.Reject(nil) == nil {
		t.Error("a second call counted")
	}
	if p := w.awaitParked(1)[0]; string(p.Body) != "2" || p.Cause != "failure" {
		t.Errorf("parked %+v", p)
	}
	again := <-calls
	go func() { // Stop waits for it
		w.await("the stop to wait", func() bool { return w.log.Has("waiting for the handler", "count=1") })
		w.must(again.Ack())
	}()
	w.stopWith(0)
}

func TestManualAckAfterStopIsAnError(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.ShutdownTimeout = 0
	ackers := make(chan listener.Acker, 1)
	w.start(listener.Manual(w.queue, func(_ context.Context, _ int, a listener.Acker) error { ackers <- a; return nil }))
	w.send(1)
	a := <-ackers
	w.stopWith(1)
	wantError(t, a.Ack(), "gone back")
}

type step struct {
	Key string
	N   int
}

func keyOf(s step) string { return s.Key }

func TestOrderedKeepsEachKeysOrderThroughFailures(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.Concurrency = 8
	const keys, n = 20, 1000
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(7, 8))
	next, busy := map[string]int{}, map[string]bool{}
	w.start(listener.Ordered(w.queue, keyOf, func(_ context.Context, s step) error {
		mu.Lock()
		if busy[s.Key] || next[s.Key] != s.N {
			t.Errorf("%+v ran while %d was due", s, next[s.Key])
		}
		busy[s.Key] = true
		fail, work := random.IntN(5) == 0, time.Duration(random.IntN(200))*time.Microsecond
		mu.Unlock()
		time.Sleep(work)
		mu.Lock()
		defer mu.Unlock()
		if busy[s.Key] = false; fail {
			return errFailure
		}
		next[s.Key]++
		return nil
	}))
	var steps []step
	for i := range n {
		steps = append(steps, step{fmt.Sprint(i % keys), i / keys})
	}
	w.must(template.SendAll(t.Context(), w.tp, "", w.queue, steps[:n/2]))
	w.must(template.SendAll(t.Context(), w.tp, "", w.queue, steps[n/2:], template.Packed(33)))
	w.awaitAcked(n)
	if s := w.stats(); s.Requeued > 0 || s.Retried == 0 {
		t.Errorf("the stats are %+v", s)
	}
}

func TestAFailingKeyHoldsNoWorkerAndGivingUpReleasesIt(t *testing.T) {
	w := newWorld(t, nil)
	var done journal[step]
	var giveUp atomic.Bool
	w.start(listener.Ordered(w.queue, func(s step) string { return s.Key[:1] }, func(_ context.Context, s step) error {
		switch {
		case s != step{"a", 0}:
			done.add(s)
			return nil
		case giveUp.Load():
			return listener.Permanent(errFailure)
		}
		return errFailure
	}))
	w.send(step{"a", 0}, step{"a", 1}, step{"", 0}, step{"b", 0}, step{"b", 1}, step{"c", 0}, step{"b", 2})
	w.awaitAcked(4)
	if cause := w.awaitParked(1)[0].Cause; !strings.Contains(cause, "panic") {
		t.Errorf("a key that panics was parked with %q", cause)
	}
	giveUp.Store(true)
	w.awaitAcked(5)
	done.want(t, step{"b", 0}, step{"b", 1}, step{"c", 0}, step{"b", 2}, step{"a", 1})
}

func TestBatchesFillOrTimeOut(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.BatchSize, w.settings.BatchWait, w.settings.Prefetch = 10, time.Hour, 1
	var sizes journal[int]
	l := listener.Batch(w.queue, func(_ context.Context, ns []int) error {
		if sizes.add(len(ns)) == 1 && len(ns) == 10 {
			return errFailure // fails all ten
		}
		return nil
	})
	w.start(l)
	w.send(numbers(23)...)
	w.awaitAcked(20)
	w.await("a part-filled batch", func() bool { return w.stats().Unacked == 3 })
	w.stopWith(3)
	w.settings.BatchWait = 500 * time.Millisecond
	w.start(l)
	w.awaitAcked(3)
	sizes.want(t, 10, 10, 10, 3)
}

func TestReply(t *testing.T) {
	w := newWorld(t, nil)
	w.cfg.Template.ReplyTimeout = time.Minute
	w.start(listener.Reply(w.queue, func(_ context.Context, n int) (any, error) {
		switch n {
		case -1:
			return nil, errors.New(strings.Repeat("no ", 100_000))
		case -2:
			return make([]byte, 17<<20), nil
		}
		return 2 * n, nil
	}))
	var got int
	if err := w.tp.ConvertSendAndReceive(t.Context(), "", w.queue, 21, &got, template.Gzip()); err != nil || got != 42 {
		t.Errorf("got %d, %v", got, err)
	}
	for request, want := range map[any]string{-1: "no no", -2: "max-message-size", "text": "cannot decode"} {
		err := w.tp.ConvertSendAndReceive(t.Context(), "", w.queue, request, &got)
		if remote, _ := errors.AsType[*template.RemoteError](err); remote == nil || !strings.Contains(remote.Message, want) {
			t.Errorf("%v: got %.100v", request, err)
		}
	}

	if n := w.log.Count("level=WARN", "its caller gets the error"); n != 2 {
		t.Errorf("%d answered errors were logged as such", n)
	}

	// Other callers.
	ch, answers := rig.Channel(t), rig.Queue(t, nil)
	w.must(ch.QueueBind(answers, answers, "amq.direct", false, nil))
	w.publish(
		amqp.Publishing{Body: []byte("1"), ReplyTo: answers, CorrelationId: "c", MessageId: "ignored"},
		amqp.Publishing{Body: []byte("2"), ReplyTo: "amq.direct/" + answers, MessageId: "m"},
		amqp.Publishing{Body: []byte("-1"), ReplyTo: answers},
		amqp.Publishing{Body: []byte("3")},
		amqp.Publishing{Body: []byte("4"), ReplyTo: rig.Name(t)},
		amqp.Publishing{Body: []byte("5"), ReplyTo: rig.Name(t) + "/key"},
	)
	w.awaitAcked(8)
	for _, p := range w.awaitParked(2) {
		if body := string(p.Body); body != "text" && body != "-1" || body == "-1" && p.ReplyTo != answers {
			t.Errorf("parked %q for %q", body, p.ReplyTo)
		}
	}
	w.stopWith(0)
	var replies []string
	for d, found, _ := ch.Get(answers, true); found; d, found, _ = ch.Get(answers, true) {
		replies = append(replies, d.CorrelationId+"="+string(d.Body))
	}
	if slices.Sort(replies); !slices.Equal(replies, []string{"c=2", "m=4"}) || w.log.Count("dropping the reply") != 3 {
		t.Errorf("the replies are %q", replies)
	}
}

func TestAReplyToACallerWhoHasGoneIsAcked(t *testing.T) {
	w := newWorld(t, nil)
	caller := rig.Channel(t)
	_, err := caller.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
	w.must(errors.Join(err, caller.Publish("", w.queue, false, false, amqp.Publishing{Body: []byte("1"), ReplyTo: "amq.rabbitmq.reply-to"}), caller.Close()))
	w.start(listener.Reply(w.queue, func(_ context.Context, n int) (int, error) { return n, nil }))
	w.awaitAcked(1)
	w.stopWith(0)
}

func TestAcknowledgeModeNone(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.AcknowledgeMode, w.settings.Prefetch, w.settings.ShutdownTimeout = config.AckNone, 5, 0
	wantError(t, w.tryStart([]listener.Listener{listener.Manual(w.queue, func(context.Context, int, listener.Acker) error { return nil })}), "acknowledge-mode: none")
	var seen journal[int]
	w.start(listener.Func(w.queue, func(ctx context.Context, n int) error {
		if seen.add(n); n == 0 {
			return errFailure
		}
		return make(gate).pass(ctx)
	}))
	w.send(numbers(100)...)
	w.awaitDepth(w.queue, 100-2-5) // the rest stays on the broker
	w.await("the second call", func() bool { return len(seen.list()) == 2 })
	w.stopWith(98)
	seen.want(t, 0, 1)
}

func TestAcknowledgeModeManualChangesNothingForFunc(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.AcknowledgeMode = config.AckManual
	w.start(listener.Func(w.queue, func(context.Context, int) error { return nil }))
	w.send(1)
	w.awaitAcked(1)
	w.stopWith(0)
}

func TestOrderedKeepsOrderAcrossPausesOfAQuorumQueue(t *testing.T) {
	w := newWorld(t, nil)
	w.queue = rig.Name(t)
	// Without a limit, which RabbitMQ 3 has none of by default, messages return to the back.
	w.cfg.Topology.Queues = []config.Queue{{Name: w.queue, Type: config.Quorum, Arguments: config.Arguments{"x-delivery-limit": 20}}}
	w.settings.Concurrency, w.settings.Prefetch = 2, config.PrefetchAuto
	var next atomic.Int64
	w.send(numbers(3000)...)
	w.start(listener.Ordered(w.queue, func(int64) string { return "" }, func(_ context.Context, n int64) error {
		if want := next.Swap(n + 1); n != want {
			t.Errorf("got %d, want %d", n, want)
		}
		time.Sleep(200 * time.Microsecond)
		return nil
	}))
	for round := range int64(6) {
		w.await("progress", func() bool { return next.Load() > 100*round })
		w.must(errors.Join(w.c.Pause(t.Context()), w.c.Resume(t.Context())))
	}
}

func TestAbandonedAckersFreeWhatTheyHeld(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.ShutdownTimeout = 0
	var calls atomic.Int64
	w.start(listener.Manual(w.queue, func(context.Context, []byte, listener.Acker) error { calls.Add(1); return nil }))
	w.must(w.tp.ConvertAndSend(t.Context(), "", w.queue, make([]byte, 15<<20), template.Gzip()))
	for round := range int64(5) { // more in all than a listener may hold inflated
		w.await("the call", func() bool { return calls.Load() > round && w.stats().Running == 0 })
		w.must(errors.Join(w.c.Pause(t.Context()), w.c.Resume(t.Context())))
	}
}

func TestMiddlewareThatHidesAManualHandlersErrorAcks(t *testing.T) {
	w := newWorld(t, nil)
	w.start(listener.Manual(w.queue, func(context.Context, int, listener.Acker) error { return errFailure }),
		container.WithMiddleware(func(next listener.Handler) listener.Handler {
			return func(ctx context.Context, ds []listener.Delivery) error { _ = next(ctx, ds); return nil }
		}))
	w.send(1)
	w.awaitAcked(1)
}
