package container_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; the command line still overrides it
	goleak.VerifyTestMain(m)
}

var (
	errFailure = errors.New("failure")
	quorum     = amqp.Table{"x-queue-type": "quorum"}
)

// world is a container on the real broker, with a queue that another service
// has declared.
type world struct {
	*testing.T
	cfg      config.Config
	settings *config.Settings
	queue    string
	log      *rig.Log
	tp       *template.Template
	c        *container.Container
}

func newWorld(t *testing.T, queueArgs amqp.Table) *world {
	t.Parallel()
	w := &world{T: t, cfg: rig.Config(t), queue: rig.Queue(t, queueArgs), log: rig.NewLog(t)}
	w.settings = &w.cfg.Listener.Simple
	w.settings.RequeueDelay = config.RequeueDelay{Initial: time.Millisecond, Max: 4 * time.Millisecond}
	return w
}

// retry turns on three attempts, and deletes the retry queue afterwards.
func (w *world) retry(mode config.RetryMode, delay time.Duration) {
	w.settings.Retry = config.Retry{Enabled: true, MaxAttempts: 3, InitialInterval: delay, Multiplier: 1, MaxInterval: delay, Mode: mode}
	ch := rig.Channel(w)
	w.Cleanup(func() {
		_, _ = ch.QueueDelete(fmt.Sprintf("%s.retry.%d", w.queue, delay.Milliseconds()), false, false, false)
	})
}

func (w *world) template() *template.Template {
	if w.tp == nil {
		tp, err := template.New(w.cfg, template.WithLogger(w.log.Logger()))
		w.must(err)
		w.Cleanup(func() { w.must(tp.Close(context.Background())) })
		w.tp = tp
	}
	return w.tp
}

func (w *world) tryStart(listeners []listener.Listener, opts ...container.Option) error {
	c, err := container.New(w.cfg, w.template(), listeners, opts...)
	if err != nil {
		return err
	}
	w.c = c
	w.Cleanup(func() { w.must(c.Stop(context.Background())) })
	return c.Start(w.Context())
}

func (w *world) start(l listener.Listener, opts ...container.Option) {
	w.Helper()
	w.must(w.tryStart([]listener.Listener{l}, opts...))
}

func (w *world) stop() { w.must(w.c.Stop(w.Context())) }

func (w *world) send(values ...any) {
	w.Helper()
	w.must(template.SendAll(w.Context(), w.template(), "", w.queue, values))
}

// publish sends with a plain client.
func (w *world) publish(all ...amqp.Publishing) {
	ch := rig.Channel(w)
	for _, p := range all {
		w.must(ch.Publish("", w.queue, false, false, p))
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) stats() container.Stats { return w.c.Stats()[w.queue] }

func (w *world) await(what string, cond func() bool) {
	w.Helper()
	rig.Eventually(w, what, cond)
}

func (w *world) awaitAcked(n int) {
	w.Helper()
	w.await(fmt.Sprint(n, " acks"), func() bool { return w.stats().Acked == uint64(n) })
}

func (w *world) awaitDepth(queue string, n int) {
	w.Helper()
	w.await(fmt.Sprint(n, " messages in ", queue), func() bool { return rig.Depth(w, queue) == n })
}

// awaitParked returns the n messages that end up in the dead-letter queue.
func (w *world) awaitParked(n int) []template.Parked {
	w.Helper()
	w.awaitDepth(w.queue+".dlq", n)
	list, err := w.template().Admin().Parked(w.Context(), w.queue+".dlq", 0)
	w.must(err)
	return list
}

// stopWith stops the container, and checks how many messages are left.
func (w *world) stopWith(left int) {
	w.Helper()
	w.stop()
	w.awaitDepth(w.queue, left)
}

func wantError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

func numbers(n int) (all []any) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

// journal records what handlers saw.
type journal[T comparable] struct {
	mu    sync.Mutex
	items []T
}

// add returns how often v has now been seen.
func (j *journal[T]) add(v T) (times int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, v)
	for _, item := range j.items {
		if item == v {
			times++
		}
	}
	return times
}

func (j *journal[T]) list() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

func (j *journal[T]) want(t testing.TB, want ...T) {
	t.Helper()
	if got := j.list(); !slices.Equal(got, want) {
		t.Errorf("saw %v, want %v", got, want)
	}
}

// gate holds handlers until it opens, or their context ends.
type gate chan struct{}

func (g gate) pass(ctx context.Context) error {
	select {
	case <-g:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
