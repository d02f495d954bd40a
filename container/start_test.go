package container_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func idle(name string) listener.Listener {
	return listener.Func(name, func(context.Context, int) error { return nil })
}

func TestMistakesInListenersAreAllReported(t *testing.T) {
	cfg := config.Default()
	cfg.Listener.Simple.Prefetch = config.PrefetchAuto
	cfg.Listener.Handlers = map[string]config.Handler{"orphan": {}}
	cfg.Topology.Queues = []config.Queue{{Name: "single", SingleActiveConsumer: true}}
	tp, err := template.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	_, err = container.New(cfg, tp, []listener.Listener{idle("twin"), idle("twin"), {}, listener.Func[int]("empty", nil), idle("single"), idle(strings.Repeat("q", 254))})
	wantError(t, err, `two handlers are named "twin"`, `entry "orphan"`, "needs a name", "function is nil", "single-active-consumer", "AMQP allows 255")
	if _, err := container.New(cfg, tp, nil); err != nil {
		t.Errorf("a sender that shares the file: %v", err)
	}
}

func TestEveryQueueIsCheckedBeforeAnyIsConsumed(t *testing.T) {
	w := newWorld(t, nil)
	missing, alsoMissing := rig.Name(t), rig.Name(t)
	w.send(1)
	err := w.tryStart([]listener.Listener{idle(w.queue), idle("z").Queues(missing, alsoMissing)})
	wantError(t, err, "topology:\n    queues:\n      - name: \""+missing, alsoMissing)
	if w.log.Has("consuming") || rig.Depth(t, w.queue) != 1 {
		t.Error("a queue was consumed")
	}
}

func TestAMissingQueueThatIsNotFatalIsAwaited(t *testing.T) {
	w := newWorld(t, nil)
	w.queue, w.settings.MissingQueuesFatal = rig.Name(t), false
	w.start(idle(w.queue))
	probe := func() (int, string) {
		rec := httptest.NewRecorder()
		w.c.ReadyHandler().ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/ready", nil))
		return rec.Code, rec.Body.String()
	}
	if code, body := probe(); code != http.StatusServiceUnavailable || !strings.Contains(body, w.queue) {
		t.Errorf("the probe gave %d: %s", code, body)
	}
	_, err := w.tp.Admin().DeclareQueue(t.Context(), config.Queue{Name: w.queue})
	w.must(err)
	w.await("readiness", func() bool { code, _ := probe(); return code == http.StatusOK })
	if n := w.log.Count("cannot consume"); n != 1 {
		t.Errorf("it was logged %d times", n)
	}
}

func TestAnExclusiveConsumerKeepsOthersOut(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.Exclusive = true
	w.start(idle(w.queue))
	wantError(t, w.tryStart([]listener.Listener{idle(w.queue)}), w.queue, "exclusive")
}

func TestRunStopsWithItsContext(t *testing.T) {
	w := newWorld(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	c, err := container.New(w.cfg, w.template(), []listener.Listener{listener.Func(w.queue, func(call context.Context, _ int) error {
		cancel()
		return call.Err()
	})})
	w.must(err)
	wantError(t, c.Ready(), "not started")
	w.send(1)
	w.must(c.Run(ctx))
	w.awaitDepth(w.queue, 0)
	wantError(t, c.Ready(), "stopped")
	wantError(t, c.Start(t.Context()), "only once")
}

func TestAShortDeadlineCutsTheStopShortAndSaysSo(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.ShutdownTimeout = time.Hour
	w.start(listener.Func(w.queue, func(ctx context.Context, _ int) error { return make(gate).pass(ctx) }))
	w.send(1)
	w.await("the call", func() bool { return w.stats().Running == 1 })
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	w.must(w.c.Stop(ctx))
	w.awaitDepth(w.queue, 1)
	if !w.log.Has("WARN", "fx.StopTimeout") {
		t.Error("no warning")
	}
}

func TestASecondStopKeepsItsOwnDeadline(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.ShutdownTimeout = time.Hour
	w.start(listener.Func(w.queue, func(ctx context.Context, _ int) error { return make(gate).pass(ctx) }))
	w.send(1)
	w.await("the call", func() bool { return w.stats().Running == 1 })
	first := make(chan error)
	go func() { first <- w.c.Stop(context.Background()) }()
	w.await("the first stop", func() bool { return !w.stats().Consuming })
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	w.must(w.c.Stop(ctx))
	w.must(<-first)
}

func TestAListenerAfterReceiveStartsClean(t *testing.T) {
	w := newWorld(t, nil)
	w.send(1, 2, 3)
	_, err := template.Receive(t.Context(), w.tp, w.queue, func(context.Context, int) error { return nil })
	w.must(err)
	w.start(idle(w.queue))
	w.awaitAcked(2)
	if w.stopWith(0); w.log.Has("consumer lost") {
		t.Error("the channel was closed")
	}
}
