package memory_test

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/memory"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestScenarios holds the in-memory broker and RabbitMQ to the same expectations.
func TestScenarios(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			t.Run("memory", func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { s.run(inMemory(t, func(memory.Event) {})) })
			})
			t.Run("RabbitMQ", func(t *testing.T) {
				if slices.Contains(since4, s.name) && strings.HasPrefix(rig.Broker(t).Version(t), "3.") {
					t.Skip("the double models RabbitMQ 4")
				}
				s.run(newWorld(t, rig.Config(t), broker.Dial, func() string { return rig.Name(t) }))
			})
		})
	}
}

// world is a broker as a scenario sees it.
type world struct {
	*testing.T
	cfg  config.Config
	dial broker.Dialer
	name func() string
	conn broker.Conn
	// ch confirms, and is never refused anything.
	ch broker.Channel
}

type args = map[string]any

func inMemory(t *testing.T, observe func(memory.Event)) *world {
	return newWorld(t, config.Default(), memory.New(t, observe).Dial, broker.NewID)
}

func newWorld(t *testing.T, cfg config.Config, dial broker.Dialer, name func() string) *world {
	w := &world{T: t, cfg: cfg, dial: dial, name: name}
	w.conn = w.connect()
	w.ch = w.channel()
	return w
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func (w *world) connect() broker.Conn {
	w.Helper()
	conn, err := w.dial(context.Background(), &w.cfg, w.cfg.Endpoints()[0], "test")
	w.ok(err)
	w.Cleanup(func() { conn.Close(); conn.Abort() })
	return conn
}

func (w *world) channel() broker.Channel {
	w.Helper()
	ch, err := w.conn.Channel()
	w.ok(err)
	w.ok(ch.Confirm(16))
	return ch
}

// refused checks that f is refused with code, and that this closes its channel.
func (w *world) refused(code int, f func(broker.Channel) error) {
	w.Helper()
	ch := w.channel()
	err := f(ch)
	rig.Eventually(w, "the channel to close", func() bool { return ch.Err() != nil })
	w.equal(broker.Code(cmp.Or(err, ch.Err())), code)
}

func second[T any](_ T, err error) error { return err }

func (w *world) queue(a args, bodies ...string) string {
	w.Helper()
	name := w.name()
	w.ok(second(w.ch.DeclareQueue(config.Queue{Name: name}, a)))
	w.fill(name, bodies...)
	return name
}

func (w *world) exchange(kind string, a args) string {
	w.Helper()
	name := w.name()
	w.ok(w.ch.DeclareExchange(config.Exchange{Name: name, Type: kind}, a))
	return name
}

// bound returns a new queue with one binding.
func (w *world) bound(exchange, key string, a args) string {
	w.Helper()
	q := w.queue(nil)
	w.ok(w.ch.Bind(broker.Binding{Source: exchange, Destination: q, Key: key, Arguments: a}))
	return q
}

// send returns "routed", "returned" or "nacked".
func (w *world) send(exchange, key string, m message.Message) string {
	w.Helper()
	confirm, err := w.ch.Publish(&broker.Publishing{Message: m, Exchange: exchange, RoutingKey: key, Mandatory: true})
	w.ok(err)
	<-confirm.Done()
	if _, returned := w.ch.NextReturn(); returned {
		return "returned"
	}
	if !confirm.Acked() {
		return "nacked"
	}
	return "routed"
}

func text(body string) message.Message { return message.Message{Body: []byte(body)} }

func (w *world) fill(queue string, bodies ...string) {
	w.Helper()
	for _, body := range bodies {
		w.equal(w.send("", queue, text(body)), "routed")
	}
}

func (w *world) awaitDepth(queue string, n int) {
	w.Helper()
	rig.Eventually(w, fmt.Sprintf("a depth of %d", n), func() bool {
		info, err := w.ch.InspectQueue(queue)
		w.ok(err)
		return info.Messages == n
	})
}

func (w *world) get(queue string) (d broker.Delivery) {
	w.Helper()
	rig.Eventually(w, "a message", func() (found bool) {
		var err error
		d, found, err = w.ch.Get(queue)
		w.ok(err)
		return found
	})
	return d
}

// show marks a redelivery with *, followed by any x-delivery-count.
func show(d broker.Delivery) string {
	if !d.Redelivered {
		return string(d.Body)
	}
	return fmt.Sprint(string(d.Body), "*", cmp.Or(d.Headers["x-delivery-count"], ""))
}

// holds checks a queue's messages, as show spells them, and takes them out.
func (w *world) holds(queue, want string) {
	w.Helper()
	n := len(strings.Fields(want))
	w.awaitDepth(queue, n)
	var got []string
	for range n {
		d := w.get(queue)
		w.ok(w.ch.Ack(d.Tag, false))
		got = append(got, show(d))
	}
	w.equal(strings.Join(got, " "), want)
}

type subscriber struct {
	broker.Channel
	w      *world
	stream broker.Stream
}

func (w *world) consume(queue string, prefetch int) subscriber {
	w.Helper()
	ch := w.channel()
	stream, err := ch.Consume(broker.Consumer{Queue: queue, Tag: "tag", Prefetch: prefetch})
	w.ok(err)
	return subscriber{ch, w, stream}
}

// gets checks the next deliveries, and returns the last.
func (s subscriber) gets(want string) (d broker.Delivery) {
	s.w.Helper()
	defer time.AfterFunc(30*time.Second, s.Close).Stop()
	var got []string
	for len(got) < len(strings.Fields(want)) && s.stream(&d) {
		got = append(got, show(d))
	}
	s.w.equal(strings.Join(got, " "), want)
	return d
}

// app is a running container, with every attempt's outcome.
type app struct {
	*container.Container
	*template.Template
	outcomes chan string
}

func (w *world) start(listeners ...listener.Listener) app {
	w.Helper()
	t, err := template.New(w.cfg, template.WithLogger(rig.NewLog(w).Logger()), func(o *broker.Options) { o.Dial = w.dial })
	w.ok(err)
	w.Cleanup(func() { w.ok(t.Close(context.Background())) })
	outcomes := make(chan string, 100)
	c, err := container.New(w.cfg, t, listeners, container.WithSettleHook(func(s container.Settlement) {
		outcomes <- fmt.Sprintf("%s:%v:%d", s.Delivery.Body, s.Outcome, s.Delivery.Attempt)
	}))
	w.ok(err)
	w.ok(c.Start(context.Background()))
	w.Cleanup(func() { w.ok(c.Stop(context.Background())) })
	return app{c, t, outcomes}
}

// settles checks the next outcomes, each body:outcome:attempt, in any order.
func (w *world) settles(a app, want string) {
	w.Helper()
	got, wanted := map[string]int{}, map[string]int{}
	for outcome := range strings.FieldsSeq(want) {
		wanted[outcome]++
		rig.Eventually(w, want, func() bool { return len(a.outcomes) > 0 })
		got[<-a.outcomes]++
	}
	w.equal(got, wanted)
}
