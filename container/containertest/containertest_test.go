package containertest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"
	"go.uber.org/goleak"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/containertest"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestExample(t *testing.T) { synctest.Test(t, testGreeter) }

var (
	errBoom = errors.New("boom")
	quiet   = template.WithLogger(slog.New(slog.DiscardHandler))
)

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func work() config.Config {
	cfg := config.Default()
	cfg.Topology.Queues = []config.Queue{{Name: "work"}}
	return cfg
}

// failing fails its first n calls.
func failing(n int) listener.Listener {
	return listener.Func("work", func(context.Context, string) error {
		if n--; n >= 0 {
			return errBoom
		}
		return nil
	})
}

func start(t testing.TB, cfg config.Config, listeners ...listener.Listener) *containertest.Broker {
	b := containertest.New(t)
	b.Start(b.Template(cfg, quiet), listeners)
	return b
}

func TestDeliver(t *testing.T) {
	retry := func(mode config.RetryMode, attempts int) func(*config.Config) {
		return func(c *config.Config) {
			c.Listener.Simple.Retry = config.Retry{Enabled: true, Mode: mode, MaxAttempts: attempts, InitialInterval: time.Minute, Multiplier: 1, MaxInterval: time.Minute}
		}
	}
	noPause := func(c *config.Config) { c.Listener.Simple.RequeueDelay.Initial = 0 }
	for name, c := range map[string]struct {
		change   func(*config.Config)
		failures int
		outcome  container.Outcome
		attempts int
		took     time.Duration
	}{
		"acked":             {noPause, 0, container.Acked, 1, 0},
		"requeued":          {func(*config.Config) {}, 2, container.Acked, 3, 300 * time.Millisecond},
		"requeued at once":  {noPause, 50, container.Acked, 51, 0},
		"retried in place":  {retry(config.RetryInPlace, 3), 2, container.Acked, 3, 2 * time.Minute},
		"retried in queues": {retry(config.RetryQueue, 3), 9, container.Parked, 3, 2 * time.Minute},
		"retried at length": {retry(config.RetryQueue, 200), 999, container.Parked, 200, 199 * time.Minute},
		"rejected":          {func(c *config.Config) { c.Listener.Simple.DefaultRequeueRejected = false }, 1, container.Rejected, 1, 0},
		"near the limit":    {func(c *config.Config) { noPause(c); c.Topology.Queues[0].Type = config.Quorum }, 99, container.Parked, 17, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg := work()
				c.change(&cfg)
				b, began := start(t, cfg, failing(c.failures)), time.Now()
				want := containertest.Result{Outcome: c.outcome, Attempts: c.attempts}
				if c.outcome != container.Acked {
					want.Err = errBoom
				}
				equal(t, b.Deliver("work", "a"), want)
				equal(t, time.Since(began), c.took)
				equal(t, len(b.Parked("work.dlq")) == 1, c.outcome == container.Parked)
			})
		})
	}
}

func TestWaitForOnTheRealClock(t *testing.T) {
	m := start(t, work(), failing(1e9)).Publish("", "work", "a")
	equal(t, m.WaitFor("work", container.Requeued), containertest.Result{Outcome: container.Requeued, Attempts: 1, Err: errBoom})
}

func TestEachQueueAndRepeatHasItsOwnResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := containertest.New(t)
		all := []config.Binding{{Exchange: "amq.fanout"}}
		b.Declare(config.Topology{Queues: []config.Queue{{Name: "work", Bindings: all}, {Name: "numbers", Bindings: all}}})
		b.Start(b.Template(config.Default()), []listener.Listener{
			failing(0), listener.Batch("numbers", func(context.Context, []int) error { return nil }),
		})
		number := b.Publish("amq.fanout", "", 1, template.MessageID("same"), template.Gzip())
		word := b.Publish("amq.fanout", "", "one", template.MessageID("same"))
		equal(t, word.Wait("numbers").Outcome, container.Parked)
		equal(t, word.Wait("work").Outcome, container.Acked)
		equal(t, number.Wait("numbers").Outcome, container.Acked)
	})
}

func TestSent(t *testing.T) {
	b := containertest.New(t)
	sender := b.Template(work())
	equal(t, template.SendAll(t.Context(), sender, "", "work", []int{1, 2, 3}, template.Packed(2), template.Gzip()), nil)
	equal(t, errors.Is(sender.ConvertAndSend(t.Context(), "", "nowhere", 4), template.ErrUnroutable), true)
	equal(t, sender.ConvertAndSend(t.Context(), "amq.topic", "work", 5, template.Mandatory(false), template.Header("h", "v")), nil)
	b.Publish("", "work", 6)
	equal(t, containertest.SentTo[int](b, "", "work"), []int{1, 2, 3})
	clear(b.Sent()[2].Headers)
	equal(t, len(b.Sent()), 3)
	equal(t, b.Sent()[2].Headers, message.Headers{"h": "v"})
}

// shouting is a converter that no default could stand in for.
type shouting struct{ message.DefaultConverter }

func (shouting) ToMessage(_ context.Context, v any) (message.Message, error) {
	return message.Message{Body: []byte(strings.ToUpper(v.(string)))}, nil
}

func TestModuleTakesTheInjectedConverter(t *testing.T) {
	b := containertest.New(t)
	converter := container.Configure(func(*template.Template) ([]container.Option, error) {
		return []container.Option{container.WithConverter(shouting{})}, nil
	})
	fxtest.New(t, b.Module(), application, converter).RequireStart() // the broker's end stops it
	b.Deliver("names", "world")
	equal(t, containertest.SentTo[string](b, "", "greetings"), []string{"HELLO, WORLD"})
}

func TestModuleCatchesASendBeforeTheStart(t *testing.T) {
	b := containertest.New(t)
	early := fx.Invoke(func(s template.Sender) error { return s.ConvertAndSend(t.Context(), "", "greetings", "early") })
	defer fxtest.New(t, early, application, b.Module()).RequireStart().RequireStop()
	equal(t, containertest.SentTo[string](b, "", "greetings"), []string{"early"})
}

// spy records failures in place of the test.
type spy struct {
	testing.TB
	said strings.Builder
}

func (s *spy) Error(args ...any)                 { fmt.Fprintln(&s.said, args...) }
func (s *spy) Fatalf(format string, args ...any) { s.Error(fmt.Sprintf(format, args...)); panic(s) }

func failureOf(t *testing.T, f func(testing.TB)) (said string) {
	s := &spy{TB: t}
	defer func() {
		if v := recover(); v != nil && v != any(s) {
			panic(v)
		}
		said = s.said.String()
	}()
	f(s)
	return ""
}

func TestFailsLoudly(t *testing.T) {
	queue := func(q config.Queue) config.Config {
		cfg := work()
		q.Name = "work"
		cfg.Topology.Queues[0] = q
		return cfg
	}
	exchange := func(e config.Exchange) func(testing.TB) {
		return func(t testing.TB) { containertest.New(t).Declare(config.Topology{Exchanges: []config.Exchange{e}}) }
	}
	for want, f := range map[string]func(testing.TB){
		"fails for ever": func(t testing.TB) { start(t, work(), failing(1e9)).Deliver("work", "a") },
		"Err:boom": func(t testing.TB) {
			cfg := work()
			cfg.Listener.Simple.RequeueDelay.Initial = 0 // so the bubble's clock stands still
			start(t, cfg, listener.Ordered("work", strings.ToLower, func(context.Context, string) error { return errBoom })).Deliver("work", "a")
		},
		"Patience of 1s has passed": func(t testing.TB) {
			b := start(t, work(), failing(1e9))
			b.Patience = time.Second
			b.Deliver("work", "a")
		},
		"last result: {Outcome:acked": func(t testing.TB) {
			start(t, work(), failing(0)).Publish("", "work", "a").WaitFor("work", container.Parked)
		},
		"no attempt ended in 24h": func(t testing.TB) { start(t, work()).Deliver("work", "a") },
		`only to ["work"]`:        func(t testing.TB) { start(t, work(), failing(0)).Publish("", "work", "a").Wait("wrok") },
		"(expired)":               func(t testing.TB) { start(t, work()).Deliver("work", "a", template.TTL(time.Minute)) },
		"unroutable":              func(t testing.TB) { start(t, work()).Deliver("wrok", "a") },
		"no queue 'wrok.dlq'":     func(t testing.TB) { start(t, work()).Parked("wrok.dlq") },
		"which does not exist":    func(t testing.TB) { start(t, config.Default(), failing(0)) },
		"same Broker's Template":  func(t testing.TB) { containertest.New(t).Start(containertest.New(t).Template(work()), nil) },

		`not model the argument "x-expires"`:     func(t testing.TB) { start(t, queue(config.Queue{Arguments: config.Arguments{"x-expires": 1000}})) },
		`not model the type "x-delayed-message"`: exchange(config.Exchange{Name: "x", Type: "x-delayed-message"}),
		`not model the argument "hash-header"`:   exchange(config.Exchange{Name: "x", Arguments: config.Arguments{"hash-header": "h"}}),
		"not model the order of priorities": func(t testing.TB) {
			cfg := queue(config.Queue{Type: config.Quorum})
			b := start(t, cfg)
			b.Publish("", "work", "a")
			b.Publish("", "work", "b", template.Priority(9))
			b.Start(b.Template(cfg), []listener.Listener{failing(0)})
		},
		"not model the overflow": func(t testing.TB) {
			b := start(t, queue(config.Queue{Type: config.Quorum, MaxLength: 1, Arguments: config.Arguments{"x-overflow": "reject-publish"}}))
			b.Publish("", "work", "a")
			b.Publish("", "work", "b")
		},
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if said := failureOf(t, f); !strings.Contains(said, want) {
					t.Errorf("the failure was %q", said)
				}
			})
		})
	}
}
