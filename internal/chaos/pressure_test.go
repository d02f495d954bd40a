package chaos

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// sendInVain makes waves of 1 MiB sends that cannot succeed. They must end by
// their deadline, and leave neither memory nor goroutines behind.
func sendInVain(t *testing.T, s *service, queue string) {
	const deadline, senders = 100 * time.Millisecond, 32
	waves := size(8, 50)
	heap, goroutines := liveHeap(), runtime.NumGoroutine()
	var mu sync.Mutex
	var slowest time.Duration
	for range waves {
		var all sync.WaitGroup
		for i := range senders {
			all.Go(func() {
				body := make([]byte, mib)
				took, err := byDeadline(t, "a send", deadline, func(ctx context.Context) error {
					if i%2 == 0 {
						return s.ConvertAndSendAsync(ctx, "", queue, body).Wait(ctx)
					}
					return s.ConvertAndSend(ctx, "", queue, body)
				})
				if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, template.ErrNotSent) == errors.Is(err, template.ErrOutcomeUnknown) {
					t.Errorf("got %v, want a deadline with ErrNotSent or ErrOutcomeUnknown", err)
				}
				mu.Lock()
				defer mu.Unlock()
				slowest = max(slowest, took)
			})
		}
		all.Wait()
	}
	heap, goroutines = liveHeap()-heap, runtime.NumGoroutine()-goroutines
	if heap > 48 || goroutines > senders {
		t.Errorf("the sends left %.1f MiB and %d goroutines", heap, goroutines)
	}
	result(t, "%d sends of 1 MiB, slowest %v with a deadline of %v; heap %+.1f MiB, goroutines %+d", waves*senders, ms(slowest), deadline, heap, goroutines)
}

func TestSendsDuringAnOutageAreBounded(t *testing.T) {
	for name, fault := range map[string]func(*rig.Proxy){"refused": unplug, "stuck write": (*rig.Proxy).Stall} {
		t.Run(name, func(t *testing.T) {
			proxy, cfg := proxied(t)
			queue := rig.Queue(t, nil)
			others := goleak.IgnoreCurrent()
			s := start(t, cfg)
			must(t, s.ConvertAndSend(t.Context(), "", queue, "opens the channel"))
			if fault(proxy); name == "refused" {
				s.awaitDown()
			}
			sendInVain(t, s, queue)
			_, _ = byDeadline(t, "Close", 300*time.Millisecond, s.Close)
			// The proxy stays as it is, so only closing the socket can free a write.
			const proxyType = "github.com/springhare/springhare/internal/rig.(*Proxy)"
			goleak.VerifyNone(t, others, goleak.IgnoreAnyFunction(proxyType+".link"), goleak.IgnoreAnyFunction(proxyType+".pump"))
		})
	}
}

func TestMemoryAlarm(t *testing.T) {
	node := rig.StartNode(t)
	cfg := node.Config()
	cfg.Listener.Simple.AutoStartup = false
	l, target, hopeless := newLedger(t, node.Queue(t, nil)), node.Queue(t, nil), node.Queue(t, nil)
	s := start(t, cfg, l.listener(), listener.Func(hopeless, func(context.Context, string) error {
		return listener.Permanent(errors.New("hopeless"))
	}))
	l.fill(s, size(1000, 20_000))
	must(t, s.ConvertAndSend(t.Context(), "", hopeless, "cannot be parked during the alarm"))

	must(t, node.MemoryAlarm(true))
	sendInVain(t, s, target)
	s.awaitDown("publisher connection", "blocked")
	if _, err := byDeadline(t, "Ping", time.Second, s.Ping); !mentions(err, "blocked") {
		t.Errorf("Ping: %v", err)
	}

	// The backlog is many windows, so it ends only if the acks get through.
	must(t, s.Resume(t.Context()))
	b := l.audit(node.Endpoint, s)
	const deadline = 2 * time.Second
	took, err := byDeadline(t, "Stop", deadline, s.Stop)
	must(t, err)
	rig.Eventually(t, "the message that was not parked to go back", func() bool { return node.Depth(t, hopeless) == 1 })
	if depth := node.Depth(t, l.queue); depth != 0 {
		t.Errorf("%d handled messages were not acked", depth)
	}

	blocked := start(t, node.Config())
	waiting := blocked.ConvertAndSendAsync(t.Context(), "", target, "never confirmed")
	blocked.awaitDown("blocked")
	if _, err := byDeadline(t, "Close", 300*time.Millisecond, blocked.Close); !errors.Is(err, template.ErrOutcomeUnknown) {
		t.Errorf("Close: %v", err)
	}
	if err := waiting.Wait(t.Context()); !errors.Is(err, template.ErrOutcomeUnknown) {
		t.Errorf("the send that Close cut off: %v", err)
	}

	patient := make(chan error, 1)
	go func() { patient <- s.ConvertAndSend(t.Context(), "", target, "waits out the alarm") }()
	must(t, node.MemoryAlarm(false))
	must(t, <-patient)
	result(t, "backlog acked during the alarm: %v; Stop took %v with a deadline of %v", b, ms(took), deadline)
}

func TestBacklogLeavesMemoryFlat(t *testing.T) {
	const window, samples = 250, 10
	total, padding := size(10_000, 1_000_000), size(2048, 256)
	queue := rig.Queue(t, nil)
	type numbered struct {
		N       int
		Padding []byte
	}
	sender, chunk, pad := build(t, rig.Config(t)), make([]numbered, 5000), make([]byte, padding)
	for from := 0; from < total; from += len(chunk) {
		for i := range chunk {
			chunk[i] = numbered{from + i, pad}
		}
		must(t, template.SendAll(t.Context(), sender.Template, "", queue, chunk))
	}
	sender.shutDown()

	opened, open := gate(t)
	next, before, peak := 0, liveHeap(), 0.0
	s := start(t, rig.Config(t), listener.Func(queue, func(_ context.Context, m numbered) error {
		<-opened
		if m.N != next {
			t.Errorf("got %d, want %d", m.N, next)
		}
		if next = m.N + 1; m.N%(total/samples) == 0 {
			peak = max(peak, liveHeap()-before)
		}
		return nil
	}))
	rig.Eventually(t, "a full window", func() bool { return s.Stats()[queue].Unacked >= window })
	if depth := rig.Depth(t, queue); depth != total-window {
		t.Errorf("%d messages left the queue, with a window of %d", total-depth, window)
	}
	open()
	began := time.Now()
	rig.Within(t, 5*time.Minute, "the backlog to end", func() bool { return s.Stats()[queue].Acked >= uint64(total) })
	took := time.Since(began)
	s.shutDown()
	if peak > 8 {
		t.Errorf("the heap grew by %.1f MiB", peak)
	}
	result(t, "%d messages in order in %v; heap at most %+.1f MiB in %d samples", total, ms(took), peak, samples)
}
