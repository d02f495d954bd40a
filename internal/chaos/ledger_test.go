package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// ledger records the fate of each numbered message of one queue.
type ledger struct {
	t     *testing.T
	queue string

	mu       sync.Mutex
	entries  []entry // by number
	finished int     // calls that returned nil
	panics   int
}

type entry struct {
	confirmed, notSent     bool
	calls, handled, parked int
}

func newLedger(t *testing.T, queue string) *ledger { return &ledger{t: t, queue: queue} }

func (l *ledger) update(n int, change func(*entry)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.entries[n])
}

func (l *ledger) number() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry{})
	return len(l.entries) - 1
}

// send sends the next number once, whatever the outcome.
func (l *ledger) send(ctx context.Context, s template.Sender) {
	n := l.number()
	err := s.ConvertAndSend(ctx, "", l.queue, n)
	l.update(n, func(e *entry) { e.confirmed, e.notSent = err == nil, errors.Is(err, template.ErrNotSent) })
	if err != nil && !errors.Is(err, template.ErrNotSent) && !errors.Is(err, template.ErrOutcomeUnknown) && !errors.Is(err, template.ErrNacked) {
		l.t.Errorf("sending %d: %v", n, err)
	}
}

// fill sends the next count numbers in order, and needs them all confirmed.
func (l *ledger) fill(s *service, count int) {
	l.t.Helper()
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = l.number()
		l.update(numbers[i], func(e *entry) { e.confirmed = true })
	}
	must(l.t, template.SendAll(l.t.Context(), s.Template, "", l.queue, numbers))
}

// load sends from several goroutines until stop is called.
func (l *ledger) load(s template.Sender, senders int) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var all sync.WaitGroup
	for range senders {
		all.Go(func() {
			for ctx.Err() == nil {
				l.send(ctx, s)
				time.Sleep(size(10*time.Millisecond, time.Millisecond))
			}
		})
	}
	stop = func() { cancel(); all.Wait() }
	l.t.Cleanup(stop)
	return stop
}

func (l *ledger) handle(_ context.Context, n int) error {
	l.update(n, func(e *entry) { e.handled++; l.finished++ })
	return nil
}

func (l *ledger) listener() listener.Listener { return listener.Func(l.queue, l.handle) }

// flakyListener fails 5% of its calls and panics in 0.2%. It can never handle one
// message in 500.
func (l *ledger) flakyListener() listener.Listener {
	return listener.Func(l.queue, func(ctx context.Context, n int) error {
		var call int
		l.update(n, func(e *entry) { e.calls++; call = e.calls })
		switch roll := rand.New(rand.NewPCG(*seed, uint64(n)<<16|uint64(call))).IntN(1000); {
		case n%500 == 250:
			return listener.Permanent(errors.New("hopeless"))
		case roll < 50:
			return errors.New("flaky")
		case roll < 52:
			l.update(n, func(*entry) { l.panics++ })
			panic("flaky")
		}
		return l.handle(ctx, n)
	})
}

func (l *ledger) progress() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.finished
}

// awaitMore waits until count more messages have been handled.
func (l *ledger) awaitMore(count int) {
	l.t.Helper()
	goal := l.progress() + count
	rig.Within(l.t, time.Minute, fmt.Sprintf("%d more messages on %s", count, l.queue), func() bool { return l.progress() >= goal })
}

// collectParked empties the dead-letter queue with a plain client, so that only
// what the broker really holds counts as parked.
func (l *ledger) collectParked(broker rig.Endpoint) {
	if broker.Depth(l.t, l.queue+".dlq") <= 0 {
		return
	}
	ch := broker.Channel(l.t)
	defer ch.Close()
	for {
		d, ok, err := ch.Get(l.queue+".dlq", true)
		must(l.t, err)
		if !ok {
			return
		}
		n, err := strconv.Atoi(string(d.Body))
		must(l.t, err)
		l.update(n, func(e *entry) { e.parked++ })
	}
}

// balance is a ledger's totals.
type balance struct {
	sent, confirmed, handled, parked, duplicates, panics int
	// lost were confirmed, and neither handled nor parked. phantoms arrived though
	// their error was ErrNotSent.
	lost, phantoms []int
}

func (b balance) String() string {
	return fmt.Sprintf("%d sent, %d confirmed, %d handled, %d parked, %d lost, %d duplicates", b.sent, b.confirmed, b.handled, b.parked, len(b.lost), b.duplicates)
}

func (l *ledger) balance() balance {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := balance{sent: len(l.entries), panics: l.panics}
	for n, e := range l.entries {
		arrivals := e.handled + e.parked
		b.handled += min(1, e.handled)
		b.parked += min(1, e.parked)
		b.duplicates += max(0, arrivals-1)
		if e.confirmed {
			b.confirmed++
		}
		if e.confirmed && arrivals == 0 {
			b.lost = append(b.lost, n)
		}
		if e.notSent && arrivals > 0 {
			b.phantoms = append(b.phantoms, n)
		}
	}
	return b
}

// audit waits for s to empty the queue, and fails the test unless every confirmed
// message was handled or parked.
func (l *ledger) audit(broker rig.Endpoint, s *service) balance {
	l.t.Helper()
	var b balance
	for patience := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		drained := broker.Depth(l.t, l.queue) == 0 && s.Stats()[l.queue].Unacked == 0
		l.collectParked(broker)
		if b = l.balance(); drained && len(b.lost) == 0 {
			break
		}
		if time.Now().After(patience) {
			l.t.Fatalf("%s (drained: %t): %v; the first lost are %v", l.queue, drained, b, b.lost[:min(10, len(b.lost))])
		}
	}
	if b.confirmed == 0 {
		l.t.Error("no message was confirmed")
	}
	if len(b.phantoms) > 0 {
		l.t.Errorf("these arrived after ErrNotSent: %v", b.phantoms)
	}
	return b
}
