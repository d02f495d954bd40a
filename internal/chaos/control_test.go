package chaos

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
)

func TestStartup(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T, mode config.Startup) (*rig.Proxy, *service, *sink) {
		t.Parallel()
		proxy, cfg := proxied(t)
		proxy.Refuse()
		k := &sink{queue: rig.Name(t)}
		cfg.Startup, cfg.Topology = mode, boundQueue(k.queue)
		return proxy, build(t, cfg, k.listener()), k
	}
	t.Run("wait outlasts an outage", func(t *testing.T) {
		proxy, s, k := setUp(t, config.StartupWait)
		time.AfterFunc(300*time.Millisecond, proxy.Accept)
		must(t, s.Start(t.Context()))
		must(t, s.Ready())
		s.flowsVia(k.queue, "", k)
	})
	t.Run("wait names the address at its deadline", func(t *testing.T) {
		proxy, s, _ := setUp(t, config.StartupWait)
		if _, err := byDeadline(t, "Start", 500*time.Millisecond, s.Start); !mentions(err, proxy.Addr()) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("background", func(t *testing.T) {
		proxy, s, k := setUp(t, config.StartupBackground)
		ctx, cancel := context.WithCancel(t.Context())
		must(t, s.Start(ctx))
		cancel() // as fx does
		s.awaitDown(proxy.Addr(), k.queue)
		proxy.Accept()
		s.awaitReady()
		s.flowsVia(k.queue, "", k)
	})
	t.Run("background stops without ever connecting", func(t *testing.T) {
		_, s, _ := setUp(t, config.StartupBackground)
		must(t, s.Start(t.Context()))
		_, err := byDeadline(t, "Stop", time.Second, s.Stop)
		must(t, err)
	})
}

func TestSenderIsSeenDownWithoutSending(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	sends := tally(proxy, rig.BasicPublish)
	s := start(t, cfg)
	probe := func() int {
		w := httptest.NewRecorder()
		s.ReadyHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		return w.Code
	}
	must(t, s.Ping(t.Context()))
	if code := probe(); code != http.StatusOK || proxy.Connections() != 1 {
		t.Errorf("got %d with %d connections", code, proxy.Connections())
	}
	unplug(proxy)
	s.awaitDown("publisher connection", proxy.Addr())
	if err := s.Ping(t.Context()); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Ping should report the outage at once: %v", err)
	}
	if code := probe(); code != http.StatusServiceUnavailable {
		t.Errorf("got %d", code)
	}
	proxy.Accept()
	s.awaitReady()
	must(t, s.Ping(t.Context()))
	if sends.Load() != 0 {
		t.Errorf("%d messages were sent", sends.Load())
	}
}

func TestPausedListenersStayPausedThroughAnOutage(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	running, paused, late := &sink{queue: rig.Queue(t, nil)}, &sink{queue: rig.Queue(t, nil)}, &sink{queue: rig.Queue(t, nil)}
	manual := cfg.Listener.Simple
	manual.AutoStartup = false
	cfg.Listener.Handlers = map[string]config.Handler{late.queue: {Settings: &manual}}
	s := start(t, cfg, running.listener(), paused.listener(), late.listener())

	unplug(proxy)
	s.awaitDown("publisher connection", running.queue, paused.queue)
	must(t, s.Pause(t.Context(), paused.queue))
	proxy.Accept()
	s.awaitReady()
	s.flows(running)
	for _, k := range []*sink{paused, late} {
		must(t, s.ConvertAndSend(t.Context(), "", k.queue, "waits"))
		info, err := s.Admin().InspectQueue(t.Context(), k.queue)
		must(t, err)
		if stats := s.Stats()[k.queue]; info.Consumers != 0 || info.Messages != 1 || !stats.Paused || stats.Consuming {
			t.Errorf("got %+v and %+v", info, stats)
		}
	}

	// A Resume that times out keeps trying.
	unplug(proxy)
	s.awaitDown(running.queue)
	if _, err := byDeadline(t, "Resume", 300*time.Millisecond, func(ctx context.Context) error { return s.Resume(ctx) }); err == nil {
		t.Error("Resume succeeded during an outage")
	}
	proxy.Accept()
	rig.Eventually(t, "the waiting messages", func() bool { return paused.count.Load() == 1 && late.count.Load() == 1 })
	s.awaitReady()
}

func TestPauseAndResumeUnderLoad(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	cfg.Listener.Simple.Concurrency = 4
	l := newLedger(t, rig.Queue(t, nil))
	s := start(t, cfg, l.listener())
	stopLoad := l.load(s, 4)
	for range size(10, 100) {
		l.awaitMore(5)
		must(t, s.Pause(t.Context()))
		must(t, s.Ready())
		must(t, s.Resume(t.Context()))
	}
	stopLoad()
	if b := l.audit(rig.Broker(t), s); b.duplicates != 0 {
		t.Error(b)
	}
}
