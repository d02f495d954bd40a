package chaos

import (
	"context"
	"strings"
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

var queueTypes = []string{"classic", "quorum"}

func ofType(kind string) amqp.Table { return amqp.Table{"x-queue-type": kind} }

// service is a program under test: a template and its container.
type service struct {
	*template.Template
	*container.Container
	t   *testing.T
	log *rig.Log
}

// build makes a service that is stopped at cleanup.
func build(t *testing.T, cfg config.Config, listeners ...listener.Listener) *service {
	t.Helper()
	s := &service{t: t, log: new(rig.Log)}
	var err error
	s.Template, err = template.New(cfg, template.WithLogger(s.log.Logger()))
	must(t, err)
	s.Container, err = container.New(cfg, s.Template, listeners)
	must(t, err)
	t.Cleanup(func() {
		if text := s.log.String(); t.Failed() {
			t.Logf("Ready: %v\nthe end of the log:\n%s", s.Ready(), text[max(0, len(text)-3000):])
		}
		s.shutDown()
	})
	return s
}

func start(t *testing.T, cfg config.Config, listeners ...listener.Listener) *service {
	t.Helper()
	s := build(t, cfg, listeners...)
	must(t, s.Start(t.Context()))
	return s
}

func (s *service) shutDown() {
	_, _ = byDeadline(s.t, "Stop", 5*time.Second, s.Stop)
	_, _ = byDeadline(s.t, "Close", 5*time.Second, s.Close)
}

func (s *service) awaitReady() {
	s.t.Helper()
	rig.Eventually(s.t, "Ready to return nil", func() bool { return s.Ready() == nil })
}

// awaitDown waits for an error from Ready that has every one of parts.
func (s *service) awaitDown(parts ...string) {
	s.t.Helper()
	rig.Eventually(s.t, "Ready to fail with "+strings.Join(parts, " and "), func() bool { return mentions(s.Ready(), parts...) })
}

func mentions(err error, parts ...string) bool {
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			return false
		}
	}
	return err != nil
}

// sink is a listener that counts its messages.
type sink struct {
	queue string
	count atomic.Int64
}

func (k *sink) listener() listener.Listener {
	return listener.Func(k.queue, func(context.Context, []byte) error { k.count.Add(1); return nil })
}

// flows checks that a message sent to the queue reaches its handler.
func (s *service) flows(k *sink) {
	s.t.Helper()
	s.flowsVia("", k.queue, k)
}

func (s *service) flowsVia(exchange, key string, k *sink) {
	s.t.Helper()
	before := k.count.Load()
	must(s.t, s.ConvertAndSend(s.t.Context(), exchange, key, "probe"))
	rig.Eventually(s.t, "a message on "+k.queue, func() bool { return k.count.Load() > before })
}

// proxied returns a proxy to the shared broker, and a Config that uses it.
func proxied(t *testing.T) (*rig.Proxy, config.Config) {
	t.Helper()
	broker := rig.Broker(t)
	proxy := rig.StartProxy(t, broker.Addr())
	return proxy, broker.Via(proxy).Config()
}

// unplug begins an outage, which Accept ends.
func unplug(proxy *rig.Proxy) {
	proxy.Refuse()
	proxy.Cut()
}

// tally counts a method from now on.
func tally(proxy *rig.Proxy, method rig.Method) *atomic.Int64 {
	count := new(atomic.Int64)
	proxy.Watch(func(m rig.Method, _ []byte) {
		if m == method {
			count.Add(1)
		}
	})
	return count
}

// trip does fault just before the broker would next get a method.
func trip(proxy *rig.Proxy, method rig.Method, fault func()) (tripped *atomic.Bool) {
	tripped = new(atomic.Bool)
	proxy.Watch(func(m rig.Method, _ []byte) {
		if m == method && !tripped.Swap(true) {
			fault()
		}
	})
	return tripped
}

// boundQueue is a topology of one queue, bound to a fanout exchange of its name.
func boundQueue(name string) config.Topology {
	return config.Topology{
		Exchanges: []config.Exchange{{Name: name, Type: "fanout"}},
		Queues:    []config.Queue{{Name: name, Bindings: []config.Binding{{Exchange: name}}}},
	}
}

func deleteQueue(t *testing.T, name string) {
	t.Helper()
	_, err := rig.Channel(t).QueueDelete(name, false, false, false)
	must(t, err)
}

// gate holds handlers until it is opened, which cleanup does too.
func gate(t *testing.T) (opened <-chan struct{}, open func()) {
	ctx, cancel := context.WithCancel(t.Context())
	return ctx.Done(), cancel
}
