package chaos

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/template"
)

func TestConnectionCuts(t *testing.T) {
	measured(t)
	cuts, burst := size(4, 100), size(500, 1000)
	for _, kind := range queueTypes {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			proxy, cfg := proxied(t)
			cfg.Listener.Simple.Concurrency = 8
			l := newLedger(t, rig.Queue(t, ofType(kind)))
			s := start(t, cfg, l.flakyListener())
			r, began := random(t), time.Now()
			for round := range cuts {
				s.awaitReady()
				if round%5 == 4 { // else the back-off would stay at its ceiling
					time.Sleep(broker.Steady)
				}
				cutAt := 1 + r.Int64N(int64(burst))
				var taken atomic.Int64
				var senders sync.WaitGroup
				for range 32 {
					senders.Go(func() {
						for i := taken.Add(1); i <= int64(burst); i = taken.Add(1) {
							if i == cutAt {
								proxy.Cut()
							}
							l.send(t.Context(), s)
						}
					})
				}
				senders.Wait()
			}
			b := l.audit(rig.Broker(t), s)
			if b.parked == 0 || b.confirmed < b.sent*3/4 || !s.log.Has("connection lost") {
				t.Errorf("the faults did not bite as planned: %v", b)
			}
			result(t, "%d cuts, %d panics: %v, in %v", cuts, b.panics, b, ms(time.Since(began)))
		})
	}
}

// blockingCalls are all the kinds of call that need an answer from the broker.
func blockingCalls(s *service, queue string) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"ConvertAndSend":        func(ctx context.Context) error { return s.ConvertAndSend(ctx, "", queue, "x") },
		"a new channel's send":  func(ctx context.Context) error { return s.ConvertAndSend(ctx, "amq.direct", queue, "x") },
		"ConvertAndSendAsync":   func(ctx context.Context) error { return s.ConvertAndSendAsync(ctx, "", queue, "x").Wait(ctx) },
		"SendAll":               func(ctx context.Context) error { return template.SendAll(ctx, s.Template, "", queue, []int{1, 2}) },
		"ConvertSendAndReceive": func(ctx context.Context) error { return s.ConvertSendAndReceive(ctx, "", queue, "x", nil) },
		"Ping":                  s.Ping,
		"InspectQueue":          func(ctx context.Context) error { _, err := s.Admin().InspectQueue(ctx, queue); return err },
		"Parked":                func(ctx context.Context) error { _, err := s.Admin().Parked(ctx, queue, 1); return err },
		"Receive": func(ctx context.Context) error {
			_, err := template.Receive(ctx, s.Template, queue, func(context.Context, []byte) error { return nil })
			return err
		},
	}
}

func TestSilentStall(t *testing.T) {
	measured(t)
	const deadline = 500 * time.Millisecond
	proxy, cfg := proxied(t)
	cfg.RequestedHeartbeat = size(3*time.Second, cfg.RequestedHeartbeat)
	l, other := newLedger(t, rig.Queue(t, nil)), rig.Queue(t, nil)
	s := start(t, cfg, l.listener())
	stopLoad := l.load(s, 4)
	l.awaitMore(50)

	var mu sync.Mutex
	var slowest time.Duration
	callAll := func() {
		var all sync.WaitGroup
		for name, call := range blockingCalls(s, other) {
			all.Go(func() {
				took, err := byDeadline(t, name, deadline, call)
				if err == nil {
					t.Errorf("%s succeeded during the stall", name)
				}
				mu.Lock()
				defer mu.Unlock()
				slowest = max(slowest, took)
			})
		}
		all.Wait()
	}
	proxy.Stall()
	began := time.Now()
	callAll()
	s.awaitDown("publisher connection", "consumer connection", "silent")
	noticed := time.Since(began)
	if noticed > 2*cfg.RequestedHeartbeat {
		t.Errorf("noticed after %v, with a heartbeat of %v", noticed, cfg.RequestedHeartbeat)
	}
	callAll()

	proxy.Resume()
	s.awaitReady()
	l.awaitMore(50)
	stopLoad()
	b := l.audit(rig.Broker(t), s)

	proxy.Stall()
	_, err := byDeadline(t, "Pause", deadline, func(ctx context.Context) error { return s.Pause(ctx) })
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Pause: %v", err)
	}
	_, _ = byDeadline(t, "Stop", deadline, s.Stop)
	_, _ = byDeadline(t, "Close", deadline, s.Close)
	result(t, "heartbeat %v, noticed after %v; slowest call %v with a deadline of %v; %v", cfg.RequestedHeartbeat, ms(noticed), ms(slowest), deadline, b)
}
