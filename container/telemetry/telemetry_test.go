package telemetry_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/telemetry"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

const (
	springTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	springSpan   = "00f067aa0ba902b7"
	springParent = "00-" + springTrace + "-" + springSpan + "-01"
)

func TestTraceSurvivesRetryParkingAndReplay(t *testing.T) {
	for _, mode := range []config.RetryMode{config.RetryInPlace, config.RetryQueue} {
		t.Run(string(mode), func(t *testing.T) {
			queue, cfg, seen := rig.Queue(t, nil), rig.Config(t), newRecorder(t)
			t.Cleanup(func() { _, _ = rig.Channel(t).QueueDelete(queue+".retry.20", false, false, false) })
			cfg.Listener.Simple.Retry = config.Retry{Enabled: true, MaxAttempts: 2, InitialInterval: 20 * time.Millisecond, Multiplier: 1, MaxInterval: time.Second, Mode: mode}
			var calls atomic.Int32
			sender := seen.start(t, cfg, listener.Func(queue, func(ctx context.Context, _ string) error {
				if got := baggage.FromContext(ctx).Member("tenant").Value(); got != "acme" || !trace.SpanFromContext(ctx).IsRecording() {
					t.Errorf("the handler's context has the baggage %q, or no span", got)
				}
				if calls.Add(1) <= 2 {
					return errors.New("not yet")
				}
				return nil
			}))
			bag, _ := baggage.Parse("tenant=acme")
			ctx, root := seen.tracers.Tracer("test").Start(baggage.ContextWithBaggage(t.Context(), bag), "root")
			defer root.End()
			must(t, sender.ConvertAndSend(ctx, "", queue, "x", template.MessageID("m1")))
			seen.awaitCount(t, "springhare.settled.messages", 1, "springhare.outcome", "parked")
			if n, err := sender.Admin().Replay(t.Context(), queue+".dlq", template.ReplayOptions{}); n != 1 {
				t.Fatal(n, err)
			}
			seen.awaitCount(t, "springhare.settled.messages", 1, "springhare.outcome", "acked")

			send := seen.spans(t, "send "+queue, 1)[0]
			if send.Parent().SpanID() != root.SpanContext().SpanID() || send.SpanKind() != trace.SpanKindProducer {
				t.Errorf("the send has the parent %v and the kind %v", send.Parent(), send.SpanKind())
			}
			for i, span := range seen.spans(t, "process "+queue, 3) {
				if !span.Parent().Equal(send.SpanContext().WithRemote(true)) || span.SpanKind() != trace.SpanKindConsumer || (span.Status().Code == codes.Error) != (i < 2) {
					t.Errorf("call %d: parent %v, kind %v, status %v", i, span.Parent(), span.SpanKind(), span.Status())
				}
				expect(t, span.Attributes(), "springhare.attempt", []string{"1", "2", "1"}[i], "messaging.message.id", "m1",
					"messaging.destination.name", queue, "messaging.system.name", "rabbitmq", "messaging.operation.type", "process")
			}
			seen.awaitCount(t, "springhare.settled.messages", 1, "springhare.outcome", "retried", "springhare.listener", queue)
			seen.awaitCount(t, "messaging.client.sent.messages", 1)
			seen.awaitCount(t, "messaging.client.consumed.messages", 3, "messaging.destination.name", queue)
			seen.awaitCount(t, "messaging.process.duration", 2, "error.type", "*errors.errorString")
		})
	}
}

func TestHeadersOnTheWire(t *testing.T) {
	queue, seen, ch := rig.Queue(t, nil), newRecorder(t), rig.Channel(t)
	sent := func(ctx context.Context, option template.Option, opts ...template.SendOption) amqp.Table {
		t.Helper()
		sender, err := template.New(rig.Config(t), option, template.WithLogger(rig.NewLog(t).Logger()))
		must(t, err)
		must(t, sender.ConvertAndSend(ctx, "", queue, "x", opts...))
		must(t, sender.Close(ctx))
		d, _, err := ch.Get(queue, true)
		must(t, err)
		return d.Headers
	}
	stored := []template.SendOption{template.Header("traceparent", springParent), template.Header("tracestate", "a=b")}

	ctx, root := seen.tracers.Tracer("test").Start(t.Context(), "root")
	defer root.End()
	got := sent(ctx, telemetry.Template(seen.options...), stored...)
	want := "00-" + root.SpanContext().TraceID().String() + "-" + seen.spans(t, "send "+queue, 1)[0].SpanContext().SpanID().String() + "-01"
	if !maps.Equal(got, amqp.Table{"traceparent": want}) {
		t.Errorf("within a span: %v, want only %s", got, want)
	}
	if got := sent(t.Context(), telemetry.Template(), stored...); !maps.Equal(got, amqp.Table{"traceparent": springParent, "tracestate": "a=b"}) {
		t.Errorf("a stored context, with no provider set: %v", got)
	}
	if got := sent(ctx, telemetry.Template(telemetry.WithPropagator(propagation.Baggage{}))); len(got) > 0 {
		t.Errorf("with another propagator: %v", got)
	}
}

func TestForeignSendersWithoutFx(t *testing.T) {
	queue, seen, ch := rig.Queue(t, nil), newRecorder(t), rig.Channel(t)
	must(t, ch.QueueBind(queue, queue+".key", "amq.direct", false, nil))
	sender, err := template.New(rig.Config(t), template.WithLogger(seen.log.Logger()))
	must(t, err)
	defer sender.Close(t.Context())
	idle := listener.Func(queue, func(context.Context, string) error { return nil })
	c, err := container.New(rig.Config(t), sender, []listener.Listener{idle}, telemetry.Container(seen.options...))
	must(t, err)
	must(t, c.Start(t.Context()))
	defer func() { must(t, c.Stop(t.Context())) }()
	parents := []any{springParent, []byte(springParent), "00-nonsense", int32(7), nil}
	for _, parent := range parents {
		must(t, ch.PublishWithContext(t.Context(), "amq.direct", queue+".key", false, false, amqp.Publishing{MessageId: "a\xff", Headers: amqp.Table{"traceparent": parent}}))
	}
	for i, span := range seen.spans(t, "process "+queue, len(parents)) {
		continued := span.SpanContext().TraceID().String() == springTrace && span.Parent().SpanID().String() == springSpan
		if continued != (i < 2) || span.Parent().IsValid() != continued {
			t.Errorf("the header %v gave the parent %v", parents[i], span.Parent())
		}
		expect(t, span.Attributes(), "messaging.message.id", "a\uFFFD", "messaging.destination.name", "amq.direct:"+queue+".key:"+queue)
	}
}

func TestBatchLinksToItsMessages(t *testing.T) {
	queue, cfg, seen := rig.Queue(t, nil), rig.Config(t), newRecorder(t)
	cfg.Listener.Simple.BatchSize, cfg.Listener.Simple.BatchWait = 3, time.Minute
	sender := seen.start(t, cfg, listener.Batch(queue, func(context.Context, []int) error { return nil }))
	must(t, template.SendAll(t.Context(), sender, "", queue, []int{1, 2, 3}))
	batch := seen.spans(t, "process "+queue, 1)[0]
	var want, got []string
	for _, span := range seen.spans(t, "send "+queue, 3) {
		want = append(want, span.SpanContext().SpanID().String())
	}
	for _, link := range batch.Links() {
		got = append(got, link.SpanContext.SpanID().String())
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) || batch.Parent().IsValid() {
		t.Errorf("links %v, want %v; parent %v", got, want, batch.Parent())
	}
	expect(t, batch.Attributes(), "messaging.batch.message_count", "3")
	seen.awaitCount(t, "messaging.client.consumed.messages", 3)
	seen.awaitCount(t, "messaging.process.duration", 1)
}

func explode() { panic([]string{"boom"}) }

func TestPanicEndsTheSpanAndKeepsItsStack(t *testing.T) {
	queue, seen := rig.Queue(t, nil), newRecorder(t)
	var calls atomic.Int32
	sender := seen.start(t, rig.Config(t), listener.Func(queue, func(context.Context, string) error {
		if calls.Add(1) == 1 {
			explode()
		}
		return nil
	}))
	must(t, sender.ConvertAndSend(t.Context(), "", queue, "x"))
	span := seen.spans(t, "process "+queue, 2)[0]
	if status := span.Status(); status.Code != codes.Error || status.Description != "panic: [boom]" || !seen.log.Has("handler panicked", "explode") {
		t.Errorf("status %v, or the log lacks the stack", status)
	}
	expect(t, span.Attributes(), "error.type", "panic")
	seen.awaitCount(t, "springhare.settled.messages", 1, "springhare.outcome", "requeued")
}

func TestFailedSendsMakeFewSeries(t *testing.T) {
	seen := newRecorder(t)
	sender := seen.start(t, rig.Config(t))
	for _, id := range []string{"1", "2", "3"} {
		for exchange, key := range map[string]string{"amq.direct": "order." + id, "": "amq.gen-" + id} {
			if err := sender.ConvertAndSendAsync(t.Context(), exchange, key, "x").Wait(t.Context()); !errors.Is(err, template.ErrUnroutable) {
				t.Fatal(err)
			}
		}
	}
	expect(t, seen.spans(t, "send amq.direct", 3)[0].Attributes(),
		"error.type", "unroutable", "messaging.destination.name", "amq.direct:order.1", "rabbitmq.destination.routing_key", "order.1")
	for _, name := range []string{"amq.direct", "(temporary)"} {
		seen.awaitCount(t, "messaging.client.operation.duration", 3, "messaging.destination.name", name, "error.type", "unroutable")
	}
	if series := seen.series(t, "messaging.client.sent.messages"); len(series) != 2 {
		t.Errorf("%d series, want 2", len(series))
	}
}

// expect checks attributes against pairs of a name and a value.
func expect(t *testing.T, attrs []attribute.KeyValue, pairs ...string) {
	t.Helper()
	if !has(attribute.NewSet(attrs...), pairs) {
		t.Errorf("got %v, want %q", attrs, pairs)
	}
}
