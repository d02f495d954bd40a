package template_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func TestNewRefusesABareConfig(t *testing.T) {
	_, err := template.New(config.Config{})
	wantError(t, err, nil, "Default")
}

func TestWhatGoesOnTheWire(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	mine := message.Message{Body: []byte("raw"), Headers: message.Headers{"a": "b"}}
	must(t, tp.ConvertAndSend(t.Context(), "", q, map[string]int{"n": 1}))
	must(t, tp.ConvertAndSend(t.Context(), "", q, mine, template.MessageID("id"), template.CorrelationID("c"), template.Priority(4),
		template.TTL(time.Hour+1), template.TypeID("order"), template.Transient(),
		template.Header("month", 30*24*3600*1000), template.Header("nested", map[string]any{"list": []string{"x"}})))
	must(t, tp.ConvertAndSend(t.Context(), "", q, "你好", template.Gzip()))
	got := take(t, q, 3)
	if d := got[0]; string(d.Body) != `{"n":1}` || d.ContentType != "application/json" || d.DeliveryMode != amqp.Persistent || d.MessageId == "" || d.Headers != nil {
		t.Errorf("by default: %+v", d)
	}
	headers := amqp.Table{"a": "b", "__TypeId__": "order", "month": int64(2592000000), "nested": amqp.Table{"list": []any{"x"}}}
	if d := got[1]; d.MessageId != "id" || d.CorrelationId != "c" || d.Priority != 4 || d.Expiration != "3600001" ||
		d.DeliveryMode != amqp.Transient || !reflect.DeepEqual(d.Headers, headers) || len(mine.Headers) != 1 {
		t.Errorf("with options: %+v", d)
	}
	r, err := gzip.NewReader(bytes.NewReader(got[2].Body))
	must(t, err)
	if text, _ := io.ReadAll(r); string(text) != "你好" || got[2].ContentEncoding != "gzip, UTF-8" {
		t.Errorf("gzipped: %q in %q", text, got[2].ContentEncoding)
	}
}

func TestABadSendFailsAlone(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	long := strings.Repeat("x", 256)
	header := func(v any) message.Message { return message.Message{Headers: message.Headers{"h": v}} }
	var deep any = 1
	for range 40 {
		deep = []any{deep}
	}
	bad := []struct {
		exchange, key string
		value         any
		want          error
		text          string
	}{
		{"", rig.Name(t), "", template.ErrUnroutable, "no queue"},
		{"", rig.Queue(t, full), "", template.ErrNacked, "full"},
		{rig.Name(t), q, "", template.ErrNotSent, "does not exist"},
		{long, q, "", template.ErrNotSent, "exchange name"},
		{"", long, "", template.ErrNotSent, "routing key"},
		{"", q, message.Message{MessageID: long}, template.ErrNotSent, "message id"},
		{"", q, message.Message{Headers: message.Headers{long: 1}}, template.ErrNotSent, "255"},
		{"", q, header(make([]byte, 200_000)), template.ErrNotSent, "headers"},
		{"", q, header(math.NaN()), template.ErrNotSent, "NaN"},
		{"", q, header(make([]bool, 9000)), template.ErrNotSent, "8192"},
		{"", q, header(deep), template.ErrNotSent, "deep"},
		{"", q, make([]byte, 16<<20+1), template.ErrNotSent, "max-message-size"},
		{"", q, message.Message{Expiration: "-1"}, template.ErrNotSent, "expiration"},
		{"", q, message.Message{UserID: "someone"}, template.ErrNotSent, "user id"},
		{"", q, message.Message{Headers: message.Headers{"CC": "q"}}, template.ErrNotSent, "CC"},
		{"", q, message.Message{ReplyTo: "amq.rabbitmq.reply-to"}, template.ErrNotSent, "ConvertSendAndReceive"},
		{"", q, func() {}, template.ErrNotSent, "cannot convert"},
	}
	const rounds = 10
	var all sync.WaitGroup
	for _, b := range bad {
		all.Go(func() {
			for range rounds {
				good := tp.ConvertAndSendAsync(t.Context(), "", q, "good")
				wantError(t, tp.ConvertAndSend(t.Context(), b.exchange, b.key, b.value), b.want, b.text)
				if err := good.Wait(t.Context()); err != nil {
					t.Errorf("beside %s: %v", b.text, err)
				}
			}
		})
	}
	all.Wait()
	awaitDepth(t, q, rounds*len(bad))
	must(t, tp.ConvertAndSend(t.Context(), "", rig.Name(t), "", template.Mandatory(false)))
}

func TestOutcomesAreExactWhenMessageIDsRepeat(t *testing.T) {
	t.Parallel()
	tp := open(t, rig.Config(t))
	keys := []string{rig.Queue(t, nil), rig.Name(t), rig.Queue(t, full)}
	wants := []error{nil, template.ErrUnroutable, template.ErrNacked}
	var sent []*template.Confirmation
	for i := range 3000 { // more than may be in flight, and nobody is waiting
		sent = append(sent, tp.ConvertAndSendAsync(t.Context(), "", keys[i%3], "same", template.MessageID("same")))
	}
	for i, c := range slices.Backward(sent) {
		if err := c.Wait(t.Context()); !errors.Is(err, wants[i%3]) {
			t.Fatalf("send %d: got %v, want %v", i, err, wants[i%3])
		}
	}
}

func TestAnExchangeThatComesAndGoes(t *testing.T) {
	t.Parallel()
	tp, x := open(t, rig.Config(t)), rig.Name(t)
	send := func() error { return tp.ConvertAndSend(t.Context(), x, "", "", template.Mandatory(false)) }
	for range 2 {
		wantError(t, send(), template.ErrNotSent, x)
		must(t, tp.Admin().DeclareExchange(t.Context(), config.Exchange{Name: x}))
		must(t, send())
		must(t, tp.Admin().DeleteExchange(t.Context(), x))
	}
}

func TestManyExchangesShareFewChannels(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	cfg.RequestedChannelMax = 100
	tp, prefix := open(t, cfg), rig.Name(t)
	for i := range 150 {
		x := fmt.Sprint(prefix, i)
		must(t, tp.Admin().DeclareExchange(t.Context(), config.Exchange{Name: x, Transient: true}))
		wantError(t, tp.ConvertAndSend(t.Context(), x, "", ""), template.ErrUnroutable)
		must(t, tp.Admin().DeleteExchange(t.Context(), x))
	}
}

func TestOrderIsKept(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	counting := template.WithMiddleware(func(next template.SendFunc) template.SendFunc {
		return func(ctx context.Context, out *template.Outgoing) error {
			out.Headers["n"] = calls.Add(1)
			return next(ctx, out)
		}
	})
	const n = 1200
	for _, opts := range [][]template.Option{nil, {counting}} {
		tp, q := open(t, rig.Config(t), opts...), rig.Queue(t, nil)
		var rest []int
		for i := range n {
			ctx, cancel := context.WithCancel(t.Context())
			c := tp.ConvertAndSendAsync(ctx, "", q, i)
			cancel() // it bounds only the write
			defer func() { must(t, c.Wait(t.Context())) }()
			rest = append(rest, n+i)
		}
		must(t, template.SendAll(t.Context(), tp, "", q, rest))
		deliveries, err := rig.Channel(t).Consume(q, "", true, false, false, false, nil)
		must(t, err)
		for i := range 2 * n {
			if d := <-deliveries; string(d.Body) != strconv.Itoa(i) || opts != nil && d.Headers["n"] != int64(i+1) {
				t.Fatalf("message %d is %s with %v", i, d.Body, d.Headers)
			}
		}
	}
}

func TestSendAllSaysWhichFailed(t *testing.T) {
	t.Parallel()
	tp := open(t, rig.Config(t))
	failed := func(err error) []int {
		e, _ := errors.AsType[*template.SendAllError](err)
		if e == nil {
			t.Fatalf("got %v", err)
		}
		return slices.Sorted(maps.Keys(e.Failed))
	}
	q := rig.Queue(t, nil)
	err := template.SendAll(t.Context(), tp, "", q, []any{1, 2, math.NaN(), 3, "text", "more", 4}, template.Packed(3))
	if got := failed(err); !slices.Equal(got, []int{2}) || !errors.Is(err, template.ErrNotSent) {
		t.Errorf("failed: %v", err)
	}
	var bodies []string
	for _, d := range take(t, q, 4) {
		bodies = append(bodies, string(d.Body))
	}
	if want := []string{"\x00\x00\x00\x011\x00\x00\x00\x012", "3", "\x00\x00\x00\x04text\x00\x00\x00\x04more", "4"}; !slices.Equal(bodies, want) {
		t.Errorf("sent %q", bodies)
	}
	small := rig.Queue(t, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	err = template.SendAll(t.Context(), tp, "", small, []int{0, 1, 2, 3, 4}, template.Packed(2))
	if got := failed(err); !slices.Equal(got, []int{2, 3, 4}) || !errors.Is(err, template.ErrNacked) {
		t.Errorf("failed: %v", err)
	}
	if got := failed(template.SendAll(t.Context(), tp, rig.Name(t), "", make([]int, 5000))); len(got) != 5000 {
		t.Errorf("%d failed on a missing exchange", len(got))
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	err = template.SendAll(ended, tp, "", q, []float64{math.NaN(), 1}) // not even converted
	if len(failed(err)) != 2 || strings.Contains(err.Error(), "convert") || !errors.Is(err, context.Canceled) {
		t.Errorf("after the context's end: %v", err)
	}
}

func TestAPackStaysWithinTheSizeLimit(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	cfg.Template.MaxMessageSize = 1000
	q := rig.Queue(t, nil)
	must(t, template.SendAll(t.Context(), open(t, cfg), "", q, slices.Repeat([]string{strings.Repeat("x", 496)}, 6), template.Packed(100)))
	awaitDepth(t, q, 3)
}

func TestCloseWaitsForConfirms(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	var last *template.Confirmation
	for i := range 500 {
		last = tp.ConvertAndSendAsync(t.Context(), "", q, i)
	}
	must(t, tp.Close(t.Context()))
	must(t, last.Wait(t.Context()))
	awaitDepth(t, q, 500)
	wantError(t, tp.ConvertAndSend(t.Context(), "", q, ""), template.ErrNotSent, "closed")
	wantError(t, tp.Ping(t.Context()), nil, "closed")
}

func TestFirstUseDeclaresTheTopology(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	front, back, q := rig.Name(t), rig.Name(t), rig.Name(t)
	cfg.Topology = config.Topology{
		Exchanges: []config.Exchange{{Name: back, Type: "headers", Bindings: []config.Binding{{Exchange: front, Key: "a.*"}}}, {Name: front, Type: "topic"}},
		Queues: []config.Queue{{Name: q, Type: config.Quorum, MessageTTL: 30 * 24 * time.Hour, Arguments: config.Arguments{"x-max-length": "10"},
			Bindings: []config.Binding{{Exchange: back, Arguments: config.Arguments{"x-match": "all", "colour": "red"}}}}},
	}
	cfg.Template.Exchange, cfg.Template.RoutingKey = front, "a.b"
	cfg.Dynamic = false
	wantError(t, open(t, cfg).ConvertAndSend(t.Context(), "", "", ""), template.ErrNotSent, "does not exist")
	cfg.Dynamic = true
	tp := open(t, cfg)
	must(t, tp.ConvertAndSend(t.Context(), "", "", "", template.Header("colour", "red")))
	wantError(t, tp.ConvertAndSend(t.Context(), front, "a.b", "", template.Header("colour", "blue")), template.ErrUnroutable)
	// A Spring service must be able to declare the same queue, so we add nothing.
	_, err := rig.Channel(t).QueueDeclare(q, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-message-ttl": int64(2592000000), "x-max-length": 10})
	must(t, err)
}

func TestOrderAndOutcomesHoldWhileNacksReplaceTheChannel(t *testing.T) {
	t.Parallel()
	tp, q, refusing := open(t, rig.Config(t)), rig.Queue(t, nil), rig.Queue(t, full)
	deliveries, err := rig.Channel(t).Consume(q, "", true, false, false, false, nil)
	must(t, err)
	for i, end := 0, time.Now().Add(2500*time.Millisecond); time.Now().Before(end); i += 100 { // a channel lasts a second
		refused := tp.ConvertAndSendAsync(t.Context(), "", refusing, "")
		var sent []*template.Confirmation
		for n := range 100 {
			if sent = append(sent, tp.ConvertAndSendAsync(t.Context(), "", q, i+n)); n == 50 {
				wantError(t, refused.Wait(t.Context()), template.ErrNacked)
			}
		}
		for n, c := range sent {
			if must(t, c.Wait(t.Context())); string((<-deliveries).Body) != strconv.Itoa(i+n) {
				t.Fatalf("message %d is out of order", i+n)
			}
		}
	}
}
