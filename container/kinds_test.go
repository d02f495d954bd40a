package container_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

type handle = func(context.Context, int) error

// kinds makes each kind of listener from the same function.
var kinds = map[string]func(name string, fn handle) listener.Listener{
	"Func": listener.Func[int],
	"Manual": func(name string, fn handle) listener.Listener {
		return listener.Manual(name, func(ctx context.Context, n int, a listener.Acker) error {
			if err := fn(ctx, n); err != nil {
				return err
			}
			return a.Ack()
		})
	},
	"Ordered": func(name string, fn handle) listener.Listener {
		return listener.Ordered(name, func(n int) string { return fmt.Sprint(n) }, fn)
	},
	"Batch": func(name string, fn handle) listener.Listener {
		return listener.Batch(name, func(ctx context.Context, ns []int) error {
			failed := map[int]error{}
			for i, d := range listener.DeliveriesFrom(ctx) {
				failed[i] = fn(listener.WithDelivery(ctx, d), ns[i])
			}
			return listener.Failed(failed)
		})
	},
	"Reply": func(name string, fn handle) listener.Listener {
		return listener.Reply(name, func(ctx context.Context, n int) (int, error) { return n, fn(ctx, n) })
	},
	"Switch": func(name string, fn handle) listener.Listener { return listener.Switch(name, listener.Otherwise(fn)) },
}

// promises hold for every kind.
var promises = map[string]func(w *world, kind string, as func(handle) listener.Listener){
	"nil acks, through middleware and hooks": func(w *world, _ string, as func(handle) listener.Listener) {
		var seen journal[string]
		tag := func(name string) listener.Middleware {
			return func(next listener.Handler) listener.Handler {
				return func(ctx context.Context, ds []listener.Delivery) error {
					seen.add(name)
					ds[0].Body = append([]byte("1"), ds[0].Body...)
					return next(ctx, ds)
				}
			}
		}
		w.start(as(func(ctx context.Context, n int) error {
			d, _ := listener.DeliveryFrom(ctx)
			seen.add(fmt.Sprint(n, d.Queue == w.queue, d.Attempt))
			return nil
		}), container.WithMiddleware(tag("outer"), tag("inner")), container.WithSettleHook(func(s container.Settlement) {
			seen.add(fmt.Sprintf("%v %s", s.Outcome, s.Delivery.Body))
		}))
		w.send(7)
		w.awaitAcked(1)
		w.stopWith(0)
		seen.want(w, "outer", "inner", "117 true 1", "acked 7")
	},
	"middleware may skip the handler": func(w *world, _ string, as func(handle) listener.Listener) {
		w.start(as(func(context.Context, int) error { return errFailure }), container.WithMiddleware(func(listener.Handler) listener.Handler {
			return func(context.Context, []listener.Delivery) error { return nil }
		}))
		w.send(1)
		w.awaitAcked(1)
		w.stopWith(0)
	},
	"an error, a panic, a timeout and Goexit are tried again": func(w *world, kind string, as func(handle) listener.Listener) {
		if kind == "Reply" { // which otherwise gives up at once
			w.retry(config.RetryInPlace, time.Millisecond)
			w.settings.Retry.MaxAttempts = 5
		}
		w.settings.HandlerTimeout = 50 * time.Millisecond
		var seen journal[int]
		w.start(as(func(ctx context.Context, n int) error {
			switch seen.add(n) {
			case 1:
				return errFailure
			case 2:
				panic("boom")
			case 3:
				<-ctx.Done()
				return context.Cause(ctx)
			case 4:
				runtime.Goexit()
			}
			return nil
		}))
		w.send(1)
		w.awaitAcked(1)
		w.stopWith(0)
		seen.want(w, 1, 1, 1, 1, 1)
		if !w.log.Has("panic: boom", "kinds_test.go") || !w.log.Has("handler-timeout", "listener=", "queue=", "message_id=", "attempt=") {
			w.Error("the log lacks the stack or the timeout")
		}
	},
	"permanent and undecodable are parked at once": func(w *world, _ string, as func(handle) listener.Listener) {
		w.retry(config.RetryInPlace, time.Millisecond)
		var seen journal[int]
		w.start(as(func(_ context.Context, n int) error {
			if seen.add(n); n == 1 {
				return fmt.Errorf("wrapped: %w", errors.Join(errFailure, listener.Permanent(errors.New("no use"))))
			}
			return nil
		}))
		w.send(1, "a secret body", 2)
		for _, p := range w.awaitParked(2) {
			if want := map[string]string{"1": "no use", "a secret body": "cannot decode"}[string(p.Body)]; !strings.Contains(p.Cause, want) || p.Attempts != 1 {
				w.Errorf("parked %+v", p)
			}
		}
		w.awaitAcked(1)
		w.stopWith(0)
		if seen.want(w, 1, 2); w.log.Has("secret") {
			w.Error("a body is in the log")
		}
	},
	"retries in place end in parking": func(w *world, _ string, as func(handle) listener.Listener) {
		spendRetries(w, config.RetryInPlace, as)
	},
	"retries in a queue end in parking": func(w *world, kind string, as func(handle) listener.Listener) {
		if kind != "Ordered" {
			spendRetries(w, config.RetryQueue, as)
			return
		}
		w.retry(config.RetryQueue, time.Second)
		wantError(w, w.tryStart([]listener.Listener{as(func(context.Context, int) error { return nil })}), "Ordered", "in-place")
	},
	"a failing part leaves the rest of its pack alone": func(w *world, _ string, as func(handle) listener.Listener) {
		w.retry(config.RetryInPlace, time.Millisecond)
		var good journal[int]
		w.start(as(func(_ context.Context, n int) error {
			if n == 2 {
				return errFailure
			}
			good.add(n)
			return nil
		}))
		w.must(template.SendAll(w.Context(), w.template(), "", w.queue, []any{1, 2, nil, 3}, template.Packed(4), template.Gzip()))
		if parked := w.awaitParked(2); len(parked[0].Body)+len(parked[1].Body) != len("2null") || parked[0].ContentEncoding != "UTF-8" {
			w.Errorf("parked %+v", parked)
		}
		w.awaitAcked(2)
		w.stopWith(0)
		good.want(w, 1, 3)
	},
	"stop lets the running call finish and send": func(w *world, _ string, as func(handle) listener.Listener) {
		w.settings.BatchSize = 1
		var seen journal[int]
		open, out := make(gate), rig.Queue(w, nil)
		w.start(as(func(ctx context.Context, n int) error {
			seen.add(n)
			return errors.Join(open.pass(ctx), w.tp.ConvertAndSend(ctx, "", out, n))
		}))
		w.send(numbers(5)...)
		w.await("a call, with all prefetched", func() bool { s := w.stats(); return s.Running == 1 && s.Unacked == 5 })
		go func() {
			w.await("the stop to begin", func() bool { return !w.stats().Consuming })
			close(open)
		}()
		w.stopWith(4)
		seen.want(w, 0)
		w.awaitDepth(out, 1)
	},
	"a call cancelled by the stop is no attempt": func(w *world, _ string, as func(handle) listener.Listener) {
		w.retry(config.RetryInPlace, time.Millisecond)
		w.settings.Retry.MaxAttempts, w.settings.ShutdownTimeout = 1, 20*time.Millisecond
		w.start(as(func(ctx context.Context, _ int) error { return make(gate).pass(ctx) }))
		w.send(1)
		w.await("the call", func() bool { return w.stats().Running == 1 })
		w.stopWith(1)
		if rig.Depth(w, w.queue+".dlq") != -1 || !w.log.Has("shutdown-timeout passed") {
			w.Error("it was parked, or the timeout was not logged")
		}
	},
	"a lost connection cancels the call and brings the message again": func(w *world, _ string, as func(handle) listener.Listener) {
		proxy := rig.StartProxy(w, rig.Broker(w).Addr())
		w.cfg.Addresses = []string{proxy.Addr()}
		var seen journal[int]
		w.start(as(func(ctx context.Context, n int) error {
			if seen.add(n) == 1 {
				return listener.Permanent(make(gate).pass(ctx))
			}
			return nil
		}))
		w.send(1)
		w.await("the call", func() bool { return w.stats().Running == 1 })
		proxy.Cut()
		w.awaitAcked(1)
		w.stopWith(0)
		if seen.want(w, 1, 1); rig.Depth(w, w.queue+".dlq") != -1 {
			w.Error("it was parked")
		}
	},
}

func spendRetries(w *world, mode config.RetryMode, as func(handle) listener.Listener) {
	const delay = 30 * time.Millisecond
	w.retry(mode, delay)
	var attempts journal[int]
	w.start(as(func(ctx context.Context, _ int) error {
		d, _ := listener.DeliveryFrom(ctx)
		attempts.add(d.Attempt)
		return errFailure
	}))
	began := time.Now()
	w.send(1)
	if p := w.awaitParked(1)[0]; p.Attempts != 3 || p.Cause != "failure" || time.Since(began) < 2*delay {
		w.Errorf("parked %+v after %v", p, time.Since(began))
	}
	w.stopWith(0)
	attempts.want(w, 1, 2, 3)
	if s := w.stats(); s.Retried != 2 || s.Parked != 1 || !errors.Is(s.LastError, errFailure) {
		w.Errorf("the stats are %+v", s)
	}
}

func TestEveryKindKeepsEveryPromise(t *testing.T) {
	t.Parallel()
	for kind, build := range kinds {
		for name, promise := range promises {
			t.Run(kind+"/"+name, func(t *testing.T) {
				w := newWorld(t, nil)
				w.settings.BatchWait = 5 * time.Millisecond
				promise(w, kind, func(fn handle) listener.Listener { return build(w.queue, fn) })
			})
		}
	}
}
