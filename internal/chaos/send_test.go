package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// fullQueue returns a queue that nacks every send until it is purged.
func fullQueue(t *testing.T, s *service) string {
	queue := rig.Queue(t, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	must(t, s.ConvertAndSend(t.Context(), "", queue, "fills it"))
	return queue
}

func TestOnlyBadSendsFail(t *testing.T) {
	measured(t)
	const senders = 32
	each := size(40, 1000)
	cfg := rig.Config(t)
	l, missing := newLedger(t, rig.Queue(t, nil)), rig.Name(t)
	s := start(t, cfg, l.listener())
	kinds := []struct {
		name, exchange, key string
		body                []byte
		want                error
	}{
		{"unroutable", "", missing, nil, template.ErrUnroutable},
		{"missing exchange", missing, l.queue, nil, template.ErrNotSent},
		{"oversize", "", l.queue, make([]byte, cfg.Template.MaxMessageSize+1), template.ErrNotSent},
		{"full queue", "", fullQueue(t, s), nil, template.ErrNacked},
	}
	var all sync.WaitGroup
	var bad atomic.Int64
	for sender := range uint64(senders) {
		all.Go(func() {
			r := rand.New(rand.NewPCG(*seed, sender))
			for range each {
				pick := r.IntN(2 * len(kinds))
				if pick >= len(kinds) {
					l.send(t.Context(), s)
					continue
				}
				bad.Add(1)
				kind := kinds[pick]
				// One id for all, as a return carries nothing else to know it by.
				err := s.ConvertAndSend(t.Context(), kind.exchange, kind.key, kind.body, template.MessageID("same"))
				for _, outcome := range []error{template.ErrNotSent, template.ErrUnroutable, template.ErrNacked, template.ErrOutcomeUnknown} {
					if errors.Is(err, outcome) != errors.Is(kind.want, outcome) {
						t.Errorf("%s: got %v, want %v", kind.name, err, kind.want)
						return
					}
				}
			}
		})
	}
	all.Wait()
	b := l.audit(rig.Broker(t), s)
	if b.confirmed != b.sent || b.duplicates+b.parked > 0 {
		t.Errorf("the good sends: %v", b)
	}
	result(t, "%d bad sends, each with its own error; the good ones: %v", bad.Load(), b)
}

func TestSendWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	queue := rig.Queue(t, nil)
	s := start(t, cfg)
	unplug(proxy)
	s.awaitDown()
	_, err := byDeadline(t, "a send", 100*time.Millisecond, func(ctx context.Context) error { return s.ConvertAndSend(ctx, "", queue, "hasty") })
	if !errors.Is(err, template.ErrNotSent) || !mentions(err, proxy.Addr()) {
		t.Errorf("got %v, want ErrNotSent with the address", err)
	}
	time.AfterFunc(300*time.Millisecond, proxy.Accept)
	must(t, s.ConvertAndSend(t.Context(), "", queue, "patient"))
	if depth := rig.Depth(t, queue); depth != 1 {
		t.Errorf("the queue holds %d messages, want only the patient one", depth)
	}
}

func TestTemplateRetry(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T, enabled bool) (*rig.Proxy, *service) {
		t.Parallel()
		proxy, cfg := proxied(t)
		cfg.Template.Retry.Enabled, cfg.Template.Retry.InitialInterval = enabled, 10*time.Millisecond
		return proxy, start(t, cfg)
	}
	t.Run("off, a cut is an unknown outcome", func(t *testing.T) {
		proxy, s := setUp(t, false)
		queue := rig.Queue(t, nil)
		trip(proxy, rig.BasicPublish, proxy.Cut)
		if err := s.ConvertAndSend(t.Context(), "", queue, "x"); !errors.Is(err, template.ErrOutcomeUnknown) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("resends after a cut", func(t *testing.T) {
		proxy, s := setUp(t, true)
		queue := rig.Queue(t, nil)
		cut := trip(proxy, rig.BasicPublish, proxy.Cut)
		must(t, s.ConvertAndSend(t.Context(), "", queue, "x"))
		asyncCut := trip(proxy, rig.BasicPublish, proxy.Cut)
		must(t, s.ConvertAndSendAsync(t.Context(), "", queue, "x").Wait(t.Context()))
		if depth := rig.Depth(t, queue); depth != 2 || !cut.Load() || !asyncCut.Load() {
			t.Errorf("the queue holds %d messages", depth)
		}
	})
	t.Run("resends a nack, but nothing unroutable", func(t *testing.T) {
		proxy, s := setUp(t, true)
		for _, c := range []struct {
			queue    string
			want     error
			attempts int64
		}{{fullQueue(t, s), template.ErrNacked, 3}, {rig.Name(t), template.ErrUnroutable, 1}} {
			sends := tally(proxy, rig.BasicPublish)
			if err := s.ConvertAndSend(t.Context(), "", c.queue, "x"); !errors.Is(err, c.want) || sends.Load() != c.attempts {
				t.Errorf("got %v after %d attempts, want %v after %d", err, sends.Load(), c.want, c.attempts)
			}
		}
	})
	t.Run("an unknown outcome stays unknown", func(t *testing.T) {
		proxy, s := setUp(t, true)
		queue := rig.Queue(t, nil)
		must(t, s.ConvertAndSend(t.Context(), "", queue, "opens the channel"))
		trip(proxy, rig.BasicPublish, func() { unplug(proxy) })
		_, err := byDeadline(t, "a send", time.Second, func(ctx context.Context) error { return s.ConvertAndSend(ctx, "", queue, "x") })
		if !errors.Is(err, template.ErrOutcomeUnknown) || errors.Is(err, template.ErrNotSent) {
			t.Errorf("got %v", err)
		}
	})
}

func TestRequestsWorkAfterAnOutage(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	cfg.Template.ReplyTimeout = 30 * time.Second
	queue := rig.Queue(t, nil)
	var cut sync.Once
	s := start(t, cfg, listener.Reply(queue, func(_ context.Context, n int) (int, error) {
		if n == 2 {
			cut.Do(proxy.Cut)
		}
		return -n, nil
	}))
	for n := 1; n <= 4; n++ {
		var reply int
		err := s.ConvertSendAndReceive(t.Context(), "", queue, n, &reply)
		if n == 2 {
			if !errors.Is(err, template.ErrOutcomeUnknown) || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the request that was cut: got %v, want ErrOutcomeUnknown at once", err)
			}
		} else if err != nil || reply != -n {
			t.Errorf("request %d: got %d, %v", n, reply, err)
		}
	}
}
