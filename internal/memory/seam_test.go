package memory_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/memory"
	"github.com/springhare/springhare/listener"
)

// From RabbitMQ 4.3 a basic.reject counts toward a quorum queue's delivery limit,
// and a basic.nack does not.
func TestWhichMethodSettles(t *testing.T) {
	for name, c := range map[string]struct {
		run  func(*world)
		want string
	}{
		"a failure is rejected": {func(w *world) {
			q := w.own(config.Queue{Type: config.Quorum})
			a := w.start(listener.Func(q, func(ctx context.Context, _ string) error {
				if d, _ := listener.DeliveryFrom(ctx); !d.Redelivered {
					return errors.New("boom")
				}
				return nil
			}))
			w.fill(q, "a")
			w.settles(a, "a:requeued:1 a:acked:1")
			w.ok(a.Stop(w.Context()))
		}, "a:basic.reject a:basic.ack"},
		"the untouched are nacked at stop": {stops, "a:basic.ack a:basic.ack b:basic.nack c:basic.nack b:basic.ack c:basic.ack"},
		// Giving up the consumer first could let a standby overtake.
		"those of another's queue go back with the channel": {func(w *world) {
			stopWithBacklog(w, w.queue(nil), "b* c*")
		}, "a:basic.ack a:basic.ack b:channel.close c:channel.close b:basic.ack c:basic.ack"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []string
				w := inMemory(t, func(e memory.Event) {
					if e.Kind != memory.Published && e.Kind != memory.Enqueued {
						got = append(got, string(e.Body)+":"+string(e.Kind))
					}
				})
				c.run(w)
				w.equal(strings.Join(got, " "), c.want)
			})
		})
	}
}

// A bubble whose goroutines all wait is a deadlock only if no timer is pending.
// With a recurring one, its clock runs on until the test's timeout. The deadlock
// is fatal, and so is left to a child process.
func TestIdleContainerHasNoTimers(t *testing.T) {
	const child = "SPRINGHARE_TEST_IDLE"
	if os.Getenv(child) != "" {
		synctest.Test(t, idle)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), child+"=1")
	out, _ := cmd.CombinedOutput()
	if !strings.Contains(string(out), "now idle") || !strings.Contains(string(out), "deadlock: all goroutines in bubble are blocked") {
		t.Fatalf("the container never came to rest:\n%s", out)
	}
}

// idle gives each kind of handler some work, and then waits for ever.
func idle(t *testing.T) {
	w := inMemory(t, func(memory.Event) {})
	s := &w.cfg.Listener.Simple
	s.Prefetch, s.HandlerTimeout, s.Retry.Enabled = config.PrefetchAuto, time.Minute, true
	listeners := []listener.Listener{
		failing(w.own(config.Queue{})),
		listener.Batch(w.own(config.Queue{}), func(context.Context, []string) error { return nil }),
		listener.Reply(w.own(config.Queue{}), func(_ context.Context, s string) (string, error) { return s, nil }),
		listener.Ordered(w.own(config.Queue{}), strings.ToLower, func(context.Context, string) error { return nil }),
		listener.Manual(w.own(config.Queue{}), func(_ context.Context, _ string, a listener.Acker) error {
			time.AfterFunc(time.Second, func() { _ = a.Ack() })
			return nil
		}),
	}
	a := w.start(listeners...)
	for _, l := range listeners {
		w.ok(a.ConvertAndSend(t.Context(), "", l.Name(), "xxx"))
	}
	w.ok(a.ConvertSendAndReceive(t.Context(), "", listeners[2].Name(), "xxx", nil))
	w.settles(a, "xxx:retried:1 xxx:retried:2 xxx:parked:3"+strings.Repeat(" xxx:acked:1", 5))
	if !t.Failed() {
		println("now idle")
		select {}
	}
}
