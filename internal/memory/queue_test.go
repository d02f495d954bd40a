package memory_test

import (
	"fmt"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// deadTo adds to a the arguments that dead-letter to a queue.
func deadTo(queue string, a args) args {
	return wire.With(a, args{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
}

func prefetchAndRoundRobin(w *world) {
	for _, kind := range []string{"classic", "quorum"} {
		q := w.queue(args{"x-queue-type": kind})
		one, two := w.consume(q, 2), w.consume(q, 3)
		w.fill(q, "a", "b", "c", "d", "e", "f", "g", "h")
		last := one.gets("a c")
		two.gets("b d e")
		w.awaitDepth(q, 3)
		w.ok(one.Ack(last.Tag, true))
		one.gets("f g")
		w.holds(q, "h")
	}
}

func singleActive(w *world) {
	q := w.queue(args{"x-single-active-consumer": true})
	active, standby := w.consume(q, 2), w.consume(q, 9)
	w.fill(q, "a", "b", "c")
	active.gets("a b")
	w.awaitDepth(q, 1)
	active.Close()
	standby.gets("a* b* c")
}

// requeueOrder rejects b, nacks a and closes the channel on c, while d waits.
func requeueOrder(a args, want string) func(*world) {
	return func(w *world) {
		q := w.queue(a, "a", "b", "c", "d")
		s := w.consume(q, 3)
		s.gets("a b c")
		w.ok(s.Cancel("tag"))
		w.ok(s.Reject(2, true))
		w.awaitDepth(q, 2)
		w.ok(s.Nack(1, false))
		w.awaitDepth(q, 3)
		s.Close()
		w.holds(q, want)
	}
}

func deliveryLimit(w *world) {
	for limit, a := range map[int]args{2: {"x-delivery-limit": int64(2)}, 20: nil} {
		dead := w.queue(nil)
		s := w.consume(w.queue(deadTo(dead, wire.With(a, args{"x-queue-type": "quorum"})), "a"), 1)
		first := s.gets("a")
		w.equal(first.Headers, message.Headers(nil))
		w.ok(s.Reject(first.Tag, true))
		for n := 1; n <= limit; n++ {
			w.ok(s.Reject(s.gets(fmt.Sprint("a*", n)).Tag, true))
		}
		d := w.get(dead)
		w.equal([]any{show(d), d.Headers["x-last-death-reason"], d.Headers["x-delivery-count"]}, []any{"a", "delivery_limit", nil})
	}
}

func priorities(w *world) {
	plain, ranked := w.queue(nil), w.queue(args{"x-max-priority": int64(5)})
	for _, priority := range []uint8{0, 5, 2, 9} {
		m := message.Message{Body: fmt.Append(nil, priority), Priority: priority}
		w.send("", plain, m)
		w.send("", ranked, m)
	}
	w.holds(plain, "0 5 2 9")
	w.holds(ranked, "5 9 2 0")
}

func maxLength(w *world) {
	for _, kind := range []string{"classic", "quorum"} {
		dead := w.queue(nil)
		w.holds(w.queue(deadTo(dead, args{"x-max-length": int64(2), "x-queue-type": kind}), "a", "b", "c"), "b c")
		d := w.get(dead)
		w.equal([]any{show(d), d.Headers["x-first-death-reason"]}, []any{"a", "maxlen"})
	}
	full := w.queue(args{"x-max-length": int64(1), "x-overflow": "reject-publish"}, "a")
	w.equal(w.send("", full, text("b")), "nacked")
	w.holds(full, "a")
}

func expiry(w *world) {
	dead := w.queue(nil)
	began := time.Now()
	w.queue(deadTo(dead, args{"x-message-ttl": int64(100)}), "a")
	w.holds(dead, "a")
	w.equal(time.Since(began) >= 100*time.Millisecond, true)

	// A short TTL waits behind a long one.
	q := w.queue(deadTo(dead, nil))
	w.send("", q, message.Message{Body: []byte("long"), Expiration: "200"})
	w.send("", q, message.Message{Body: []byte("short"), Expiration: "100"})
	w.holds(dead, "long short")

	instant := w.queue(deadTo(dead, args{"x-message-ttl": int64(0)}))
	s := w.consume(instant, 1)
	w.fill(instant, "taken", "late")
	s.gets("taken")
	w.holds(dead, "late")
}

// xDeath sends a message twice round the usual loop of a work and a wait queue.
func xDeath(w *world) {
	x, work := w.exchange("fanout", nil), w.name()
	wait := w.queue(deadTo(work, args{"x-message-ttl": int64(1)}))
	w.ok(second(w.ch.DeclareQueue(config.Queue{Name: work}, deadTo(wait, nil))))
	w.ok(w.ch.Bind(broker.Binding{Source: x, Destination: work}))
	w.send(x, "key", message.Message{Expiration: "600000"})
	for range 2 {
		w.ok(w.ch.Reject(w.get(work).Tag, false))
	}
	d := w.get(work)
	for _, death := range d.Headers["x-death"].([]any) {
		w.equal(time.Since(death.(args)["time"].(time.Time)).Abs() < time.Hour, true)
		delete(death.(args), "time")
	}
	w.equal([]string{d.Exchange, d.RoutingKey, d.Expiration}, []string{"", work, ""})
	w.equal(d.Headers, message.Headers{
		"x-first-death-queue": work, "x-first-death-reason": "rejected", "x-first-death-exchange": x,
		"x-last-death-queue": wait, "x-last-death-reason": "expired", "x-last-death-exchange": "",
		"x-death": []any{
			args{"queue": wait, "reason": "expired", "count": int64(2), "exchange": "", "routing-keys": []any{wait}},
			args{"queue": work, "reason": "rejected", "count": int64(2), "exchange": x, "routing-keys": []any{"key"}, "original-expiration": "600000"},
		},
	})
}

func deadLetterCycle(w *world) {
	x := w.exchange("fanout", nil)
	witness, q := w.bound(x, "", nil), w.queue(args{"x-dead-letter-exchange": x, "x-message-ttl": int64(0)})
	w.ok(w.ch.Bind(broker.Binding{Source: x, Destination: q}))
	w.fill(q, "a")
	w.holds(witness, "a")
	w.fill(q, "b")
	w.holds(witness, "b")
}
