package container_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func giveUp(queue string) listener.Listener {
	return listener.Func(queue, func(context.Context, []byte) error { return listener.Permanent(errFailure) })
}

func TestTheRequeuePauseGrowsAndHoldsNoWorker(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.RequeueDelay = config.RequeueDelay{Initial: 20 * time.Millisecond, Max: time.Hour}
	var times journal[time.Time]
	w.start(listener.Func(w.queue, func(_ context.Context, n int) error {
		if n == 0 {
			times.add(time.Now())
			return errFailure
		}
		return nil
	}))
	w.publish(amqp.Publishing{Body: []byte("0")}) // no message id
	w.await("five failures", func() bool { w.send(1); return len(times.list()) >= 5 })
	at := times.list()
	for i := range 4 {
		if gap := at[i+1].Sub(at[i]); gap < 20*time.Millisecond<<i {
			t.Errorf("pause %d was %v", i+1, gap)
		}
	}

	w.stop()
	w.settings.RequeueDelay.Initial = time.Hour
	_, err := w.tp.Admin().PurgeQueue(t.Context(), w.queue)
	w.must(err)
	w.start(listener.Func(w.queue, func(_ context.Context, n int) error { return []error{errFailure, nil}[n] }))
	w.send(0, 1, 1)
	w.awaitAcked(2)
	w.stopWith(1) // and Stop does not sit out the pause
}

func TestAQuorumQueueNeverDropsAFailingMessage(t *testing.T) {
	w := newWorld(t, quorum)
	var calls journal[int]
	w.start(listener.Func(w.queue, func(_ context.Context, n int) error { calls.add(n); return errFailure }))
	w.send(1)
	if p := w.awaitParked(1)[0]; len(calls.list()) != 17 || wire.Count(p.Headers["x-delivery-count"]) != 0 {
		t.Errorf("parked %+v after %d calls", p, len(calls.list()))
	}
	// A replay starts afresh.
	_, err := w.tp.Admin().Replay(t.Context(), w.queue+".dlq", template.ReplayOptions{})
	w.must(err)
	w.await("it to be parked again", func() bool { return w.stats().Parked == 2 })
	if n := len(calls.list()); n != 34 {
		t.Errorf("%d calls in all", n)
	}
}

func TestRetryQueue(t *testing.T) {
	w := newWorld(t, nil)
	w.retry(config.RetryQueue, 300*time.Millisecond)
	w.settings.Prefetch = 1
	ch, bystander, key := rig.Channel(t), rig.Queue(t, nil), w.queue+".key"
	w.must(errors.Join(ch.QueueBind(w.queue, key, "amq.direct", false, nil), ch.QueueBind(bystander, key, "amq.direct", false, nil)))
	type call struct {
		n, attempt    int
		exchange, key string
	}
	var calls journal[call]
	l := listener.Func(w.queue, func(ctx context.Context, n int) error {
		d, _ := listener.DeliveryFrom(ctx)
		calls.add(call{n, d.Attempt, d.Exchange, d.RoutingKey})
		return []error{errFailure, nil}[n]
	})
	w.must(ch.Publish("amq.direct", key, false, false, amqp.Publishing{Body: []byte("0"), Headers: amqp.Table{"CC": []any{key}}}))
	w.awaitDepth(w.queue, 1)
	w.send(1)
	w.start(l)
	w.awaitAcked(1) // with a window of one, so the broker held the first
	w.stop()
	w.start(l)
	if p := w.awaitParked(1)[0]; p.Attempts != 3 || p.Exchange != "amq.direct" || p.RoutingKey != key || p.Headers["x-death"] != nil {
		t.Errorf("parked %+v", p)
	}
	calls.want(t, call{0, 1, "amq.direct", key}, call{1, 1, "", w.queue}, call{0, 2, "amq.direct", key}, call{0, 3, "amq.direct", key})
	w.awaitDepth(bystander, 1)
}

func TestACopyIsTheSameMessage(t *testing.T) {
	w := newWorld(t, nil)
	w.retry(config.RetryQueue, 10*time.Millisecond)
	elsewhere, now := rig.Queue(t, nil), time.Unix(1_700_000_000, 0)
	everyType := amqp.Table{
		"bool": true, "byte": byte(1), "int8": int8(-1), "int16": int16(2), "uint16": uint16(3), "int32": int32(4), "uint32": uint32(5),
		"int64": int64(6), "float32": float32(1.5), "float64": 2.5, "decimal": amqp.Decimal{Scale: 2, Value: 314}, "string": "s",
		"bytes": []byte{0}, "time": now, "nil": nil, "array": []any{amqp.Table{"a": int32(1)}}, "table": amqp.Table{"empty": amqp.Table{}},
	}
	sent := amqp.Publishing{
		Body: []byte("body"), Headers: amqp.Table(wire.With(message.Headers(everyType), message.Headers{"CC": []any{elsewhere}})),
		ContentType: "a/b", ContentEncoding: "GBK", Priority: 3, CorrelationId: "c", ReplyTo: "r", MessageId: "m", Type: "t", AppId: "a",
		Timestamp: now, Expiration: "60000", UserId: w.cfg.Username,
	}
	w.start(listener.Func(w.queue, func(_ context.Context, m message.Message) error {
		if string(m.Body) != "body" || m.Headers["decimal"] != (message.Decimal{Scale: 2, Value: 314}) ||
			!reflect.DeepEqual(m.Headers["array"], []any{map[string]any{"a": int32(1)}}) {
			t.Errorf("the handler got %+v", m)
		}
		m.Body[0] = 'X'
		clear(m.Headers)
		return errors.New(strings.Repeat("long ", 100_000))
	}))
	w.publish(sent)
	w.awaitDepth(w.queue+".dlq", 1)
	d, _, err := rig.Channel(t).Get(w.queue+".dlq", true)
	w.must(err)
	for name, want := range everyType {
		if got, ok := d.Headers[name]; !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("the header %s is %#v", name, got)
		}
	}
	got := amqp.Publishing{Body: d.Body, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Priority: d.Priority, CorrelationId: d.CorrelationId,
		ReplyTo: d.ReplyTo, MessageId: d.MessageId, Type: d.Type, AppId: d.AppId, Timestamp: d.Timestamp, Expiration: d.Expiration, UserId: d.UserId}
	sent.Headers, sent.Expiration, sent.UserId = nil, "", ""
	if !reflect.DeepEqual(got, sent) || d.DeliveryMode != amqp.Persistent || d.Headers["x-original-expiration"] != "60000" {
		t.Errorf("parked %+v", d)
	}
	w.awaitDepth(elsewhere, 1)
}

func TestAMessageWhoseHeadersFillTheFrameIsParked(t *testing.T) {
	w := newWorld(t, nil)
	w.retry(config.RetryQueue, 10*time.Millisecond)
	w.start(listener.Func(w.queue, func(context.Context, []byte) error { return errFailure }))
	w.publish(amqp.Publishing{Headers: amqp.Table{"big": make([]byte, 130_000)}})
	if p := w.awaitParked(1)[0]; len(wire.Text(p.Headers["big"])) != 130_000 || p.Queue != w.queue || w.log.Has("connection lost") {
		t.Errorf("parked %d headers for %q", len(p.Headers), p.Queue)
	}
}

func TestWhatCannotBeReadIsParked(t *testing.T) {
	w := newWorld(t, nil)
	w.cfg.MaxInboundMessageBodySize = 1 << 20
	w.start(listener.Switch(w.queue, listener.On("", func(context.Context, string) error { return nil })))
	pack := amqp.Table{"springBatchFormat": "lengthHeader4"}
	causes := map[string]amqp.Publishing{
		"JSON converter":                {Body: []byte("\xac\xed\x00\x05"), ContentType: "application/x-java-serialized-object"},
		"batch is corrupt":              {Body: []byte("\x00\x00\x00\x01a\xff\xff\xff\xff"), Headers: pack},
		"gzip body is corrupt":          {Body: []byte("no gzip"), ContentEncoding: "gzip"},
		"max-inbound-message-body-size": {Body: wire.Gzip(message.Message{Body: make([]byte, 2<<20)}).Body, ContentEncoding: "gzip"},
		"com.example.Unknown":           {Headers: amqp.Table{"__TypeId__": "com.example.Unknown"}},
	}
	for cause, p := range causes {
		p.MessageId = cause
		w.publish(p)
	}
	for _, p := range w.awaitParked(len(causes)) {
		if !strings.Contains(p.Cause, p.MessageID) || !bytes.Equal(p.Body, causes[p.MessageID].Body) {
			t.Errorf("%s: parked with %q", p.MessageID, p.Cause)
		}
	}
	w.stopWith(0)
}

func TestARequeuedPartGoesBackAlone(t *testing.T) {
	w := newWorld(t, nil)
	var seen journal[int]
	w.start(listener.Func(w.queue, func(_ context.Context, n int) error {
		if seen.add(n) < 3 && n == 1 {
			return errFailure
		}
		return nil
	}))
	w.must(template.SendAll(t.Context(), w.tp, "", w.queue, []int{0, 1, 2}, template.Packed(3)))
	w.awaitAcked(3)
	w.stopWith(0)
	seen.want(t, 0, 1, 2, 1, 1)
}

func TestAPackIsNotAckedBeforeAllItsParts(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.ShutdownTimeout, w.settings.Concurrency = 0, 2
	w.start(listener.Func(w.queue, func(ctx context.Context, n int) error {
		if n == 0 {
			return make(gate).pass(ctx)
		}
		return nil
	}))
	w.must(template.SendAll(t.Context(), w.tp, "", w.queue, []int{0, 1, 2, 3, 4, 5}, template.Packed(3)))
	w.awaitAcked(5)
	w.stopWith(1)
}

func TestAutoRejectsToAKnownDeadLetterExchange(t *testing.T) {
	w := newWorld(t, nil)
	dead := w.queue
	w.queue = rig.Name(t)
	w.cfg.Topology.Queues = []config.Queue{{Name: w.queue, DeadLetterExchange: new(""), DeadLetterRoutingKey: dead}}
	w.start(giveUp(w.queue))
	w.send(1)
	w.awaitDepth(dead, 1)
	if rig.Depth(t, w.queue+".dlq") != -1 || w.log.Has("no dead-letter exchange") {
		t.Error("it made a dead-letter queue, or warned")
	}
}

func TestNoRequeueRejectsAndWarns(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.DefaultRequeueRejected = false
	w.start(listener.Func(w.queue, func(context.Context, int) error { return errFailure }))
	w.send(1)
	w.await("the reject", func() bool { return w.stats().Rejected == 1 })
	w.stopWith(0)
	if !w.log.Has("no dead-letter exchange is known", w.queue) {
		t.Error("no warning")
	}
}

func TestATemporaryQueueIsConsumedAndGetsNoDeadLetterQueue(t *testing.T) {
	w := newWorld(t, nil)
	w.queue = rig.Name(t)
	_, err := w.template().Admin().DeclareQueue(t.Context(), config.Queue{Name: w.queue, Exclusive: true})
	w.must(err)
	w.start(giveUp(w.queue))
	w.send(1)
	w.await("the reject", func() bool { return w.stats().Rejected == 1 })
	if rig.Depth(t, w.queue+".dlq") != -1 {
		t.Error("it has a dead-letter queue")
	}
}

func TestWhileParkingFailsTheMessageIsHeldAndReadySaysSo(t *testing.T) {
	w := newWorld(t, nil)
	full := rig.Queue(t, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	w.settings.DeadLetterQueue = full
	w.start(giveUp(w.queue))
	w.send(1, 2)
	w.await("Ready to fail", func() bool { return w.c.Ready() != nil && w.stats().Unacked == 1 })
	wantError(t, w.c.Ready(), w.queue, full, "refused")
	_, err := w.tp.Admin().PurgeQueue(t.Context(), full)
	w.must(err)
	w.await("Ready to pass", func() bool { return w.c.Ready() == nil && w.stats().Parked == 2 })
	w.send(3)
	w.await("Ready to fail again", func() bool { return w.c.Ready() != nil })
	w.stopWith(1)
}

func TestACopyReachesTheDeadLetterExchangeUnderItsFirstKey(t *testing.T) {
	w := newWorld(t, nil)
	dead, key := w.queue, w.queue+".key"
	w.queue = rig.Name(t)
	w.retry(config.RetryQueue, 10*time.Millisecond)
	w.must(rig.Channel(t).QueueBind(dead, key, "amq.topic", false, nil))
	w.cfg.Topology.Queues = []config.Queue{{Name: w.queue, DeadLetterExchange: new("amq.topic"),
		Bindings: []config.Binding{{Exchange: "amq.direct", Key: key}, {Exchange: "amq.direct", Key: key + ".unbound"}}}}
	w.start(listener.Func(w.queue, func(context.Context, int) error { return errFailure }))
	w.must(template.SendAll(t.Context(), w.tp, "amq.direct", key, []int{1, 2, 3}, template.Packed(2)))
	w.awaitDepth(dead, 3)
	if n, err := w.tp.Admin().Replay(t.Context(), dead, template.ReplayOptions{}); n != 3 || err != nil {
		t.Fatalf("replayed %d, %v", n, err)
	}
	w.await("them to be given up again", func() bool { return w.stats().Rejected == 6 })
	w.awaitDepth(dead, 3)
	// What the exchange would drop is parked.
	w.must(w.tp.ConvertAndSend(t.Context(), "amq.direct", key+".unbound", 4))
	w.awaitParked(1)
}

func TestAMessageThatOnlyArrivedTooOftenIsNeverDropped(t *testing.T) {
	w := newWorld(t, quorum)
	w.settings.DefaultRequeueRejected, w.settings.DeliveryLimit = false, 2
	w.send(1)
	ch := rig.Channel(t)
	for range 2 {
		w.await("the message", func() bool {
			d, found, _ := ch.Get(w.queue, false)
			return found && d.Reject(true) == nil
		})
	}
	w.start(idle(w.queue))
	if cause := w.awaitParked(1)[0].Cause; !strings.Contains(cause, "delivery-limit") {
		t.Errorf("parked with %q", cause)
	}
}

func TestATypedNilErrorIsAFailureAndNoCrash(t *testing.T) {
	w := newWorld(t, nil)
	var seen journal[int]
	w.start(listener.Func(w.queue, func(_ context.Context, n int) error {
		return []error{(*fs.PathError)(nil), errors.Join(errFailure, (*fs.PathError)(nil)), nil}[seen.add(n)-1]
	}))
	w.send(1)
	w.awaitAcked(1)
}

func TestAStopDoesNotMultiplyAFailingPart(t *testing.T) {
	w := newWorld(t, nil)
	w.settings.RequeueDelay = config.RequeueDelay{Initial: time.Hour, Max: time.Hour}
	w.start(listener.Func(w.queue, func(context.Context, int) error { return errFailure }))
	w.must(template.SendAll(t.Context(), w.tp, "", w.queue, []int{0, 1}, template.Packed(2)))
	w.await("both failures", func() bool { return w.log.Count("handler failed") == 2 })
	w.stopWith(1)
}
