package memory_test

import (
	"strings"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

func directAndFanout(w *world) {
	direct, fanout := w.exchange("direct", nil), w.exchange("fanout", nil)
	red, blue := w.bound(direct, "red", nil), w.bound(direct, "blue", nil)
	one, two := w.bound(fanout, "x", nil), w.bound(fanout, "y", nil)
	w.equal(w.send(direct, "red", text("a")), "routed")
	w.equal(w.send(direct, "green", text("b")), "returned")
	w.equal(w.send("", w.name(), text("c")), "returned")
	w.equal(w.send(fanout, "z", text("d")), "routed")
	w.ok(w.ch.Unbind(broker.Binding{Source: direct, Destination: red, Key: "red"}))
	w.equal(w.send(direct, "red", text("e")), "returned")
	w.holds(red, "a")
	w.holds(blue, "")
	w.holds(one, "d")
	w.holds(two, "d")
}

func topicRouting(w *world) {
	x := w.exchange("topic", nil)
	want := map[string]string{}
	for pattern, keys := range map[string]string{
		"#": "<> <a> <a.b> <a.b.c> <a..c> <a.c.b.c> <b>", "*": "<a> <b>", "": "<>", "a.*": "<a.b>", "a.*.c": "<a.b.c> <a..c>",
		"a.#": "<a> <a.b> <a.b.c> <a..c> <a.c.b.c>", "#.c": "<a.b.c> <a..c> <a.c.b.c>", "#.b.#": "<a.b> <a.b.c> <a.c.b.c> <b>", "a*": "",
	} {
		want[w.bound(x, pattern, nil)] = keys
	}
	for _, key := range []string{"", "a", "a.b", "a.b.c", "a..c", "a.c.b.c", "b"} {
		w.send(x, key, text("<"+key+">"))
	}
	for q, keys := range want {
		w.holds(q, keys)
	}
}

func headersRouting(w *world) {
	x := w.exchange("headers", nil)
	want := map[string]string{
		w.bound(x, "", args{"kind": "pdf", "size": int64(1)}):                   "both",
		w.bound(x, "", args{"x-match": "any", "kind": "pdf", "size": int64(1)}): "both kind",
		w.bound(x, "", args{"x-match": "all", "x-own": "y"}):                    "both kind other none",
		w.bound(x, "", args{"x-match": "any-with-x", "x-own": "y"}):             "other",
		w.bound(x, "", args{"x-match": "any"}):                                  "",
		w.bound(x, "", args{"size": nil}):                                       "both other",
	}
	w.send(x, "", message.Message{Body: []byte("both"), Headers: args{"kind": "pdf", "size": int32(1)}})
	w.send(x, "", message.Message{Body: []byte("kind"), Headers: args{"kind": "pdf"}})
	w.send(x, "", message.Message{Body: []byte("other"), Headers: args{"size": "1", "x-own": "y"}})
	w.send(x, "", text("none"))
	for q, bodies := range want {
		w.holds(q, bodies)
	}
}

func exchangeToExchange(w *world) {
	outer, inner := w.exchange("topic", nil), w.exchange("fanout", nil)
	w.ok(w.ch.Bind(broker.Binding{Source: outer, Destination: inner, Key: "a.*", ToExchange: true}))
	w.ok(w.ch.Bind(broker.Binding{Source: inner, Destination: outer, ToExchange: true}))
	w.equal(w.send(outer, "a.b", text("lost")), "returned")
	q := w.bound(inner, "", nil)
	w.ok(w.ch.Bind(broker.Binding{Source: outer, Destination: q, Key: "a.b"}))
	w.send(outer, "a.c", text("through"))
	w.send(outer, "a.b", text("once"))
	d := w.get(q)
	w.equal([]string{show(d), d.Exchange, d.RoutingKey}, []string{"through", outer, "a.c"})
	w.holds(q, "once")
	w.ok(w.ch.DeleteExchange(inner, false))
	w.equal(w.send(outer, "a.c", text("lost")), "returned")
}

func alternateAndCC(w *world) {
	rest := w.exchange("fanout", nil)
	x := w.exchange("direct", args{"alternate-exchange": rest})
	other, cc, bcc := w.bound(rest, "", nil), w.bound(x, "cc", nil), w.bound(x, "bcc", nil)
	w.equal(w.send(x, "unknown", text("a")), "routed")
	w.send(x, "unknown", message.Message{Body: []byte("b"), Headers: args{"CC": []any{"cc"}, "BCC": []any{"bcc"}}})
	w.holds(other, "a")
	w.holds(bcc, "b")
	w.equal(w.get(cc).Headers, message.Headers{"CC": []any{"cc"}})
}

func properties(w *world) {
	build := func(at time.Time) message.Message {
		return message.Message{
			Body: []byte("body"), Transient: true, Priority: 3, ContentType: "a/b", ContentEncoding: "c", MessageID: "d",
			CorrelationID: "e", ReplyTo: "f", Expiration: "600000", Type: "g", AppID: "h", Timestamp: at,
			Headers: args{"n": int32(1), "at": at, "list": []any{args{"raw": []byte("x")}}},
		}
	}
	q, sent := w.queue(nil), build(time.Unix(1e9, 5e8))
	sent.Headers[wire.SendToken] = int64(1)
	w.send("", q, sent)
	sent.Body[0], sent.Headers["list"].([]any)[0] = '!', nil
	first := w.get(q)
	first.Body[0], first.Headers["n"] = '?', nil
	w.ok(w.ch.Reject(first.Tag, true))
	w.equal(w.get(q).Message, build(time.Unix(1e9, 0)))
}

func directReplyTo(w *world) {
	q, caller := w.queue(nil), w.consume(wire.DirectReplyTo, 0)
	w.ok(second(caller.Publish(&broker.Publishing{Message: message.Message{ReplyTo: wire.DirectReplyTo}, RoutingKey: q})))
	address := w.get(q).ReplyTo
	w.equal(strings.HasPrefix(address, wire.DirectReplyTo+"."), true)
	reply := func() bool {
		confirm, err := w.ch.Publish(&broker.Publishing{Message: text("answer"), RoutingKey: address})
		w.ok(err)
		<-confirm.Done()
		return confirm.Acked()
	}
	w.equal(reply(), true)
	caller.gets("answer")
	caller.Close()
	w.equal(reply(), true)
}

func refusals(w *world) {
	type channel = broker.Channel
	q, x, missing, internal := w.queue(args{"x-message-ttl": int64(60000)}, "a"), w.exchange("topic", nil), w.name(), w.name()
	w.ok(w.ch.DeclareExchange(config.Exchange{Name: internal, Internal: true}, nil))
	declare := func(name string, a args) func(channel) error {
		return func(ch channel) error { return second(ch.DeclareQueue(config.Queue{Name: name}, a)) }
	}
	bind := func(source, destination string) func(channel) error {
		return func(ch channel) error { return ch.Bind(broker.Binding{Source: source, Destination: destination}) }
	}
	publish := func(exchange string) func(channel) error {
		return func(ch channel) error { return second(ch.Publish(&broker.Publishing{Exchange: exchange})) }
	}
	w.refused(404, func(ch channel) error { return second(ch.InspectQueue(missing)) })
	w.refused(404, func(ch channel) error { return second(ch.PurgeQueue(missing)) })
	w.refused(404, func(ch channel) error { _, _, err := ch.Get(missing); return err })
	w.refused(404, func(ch channel) error { return second(ch.Consume(broker.Consumer{Queue: missing, Prefetch: 1})) })
	w.refused(404, func(ch channel) error { return ch.InspectExchange(missing) })
	w.refused(404, bind(missing, q))
	w.refused(404, bind(x, missing))
	w.refused(404, publish(missing))
	w.refused(403, publish(internal))
	w.refused(403, bind("", q))
	w.refused(403, declare("amq.mine", nil))
	w.refused(406, declare(q, nil))
	w.refused(406, declare(q, args{"x-message-ttl": int64(60000), "x-queue-type": "quorum"}))
	w.refused(406, declare(missing, args{"x-dead-letter-routing-key": "k"}))
	w.refused(406, declare(missing, args{"x-delivery-limit": int64(3)}))
	w.refused(406, declare(missing, args{"x-overflow": "spill"}))
	w.refused(406, func(ch channel) error { return ch.DeclareExchange(config.Exchange{Name: x}, nil) })
	w.refused(406, func(ch channel) error { return second(ch.DeleteQueue(q, false, true)) })
	w.refused(406, func(ch channel) error { return ch.Ack(1, false) })
	w.ok(declare(q, args{"x-message-ttl": int64(60000), "x-queue-type": "classic"})(w.ch))
	w.ok(w.ch.DeclareExchange(config.Exchange{Name: "amq.topic", Type: "topic"}, nil))
	w.consume(q, 1)
	w.refused(403, func(ch channel) error {
		return second(ch.Consume(broker.Consumer{Queue: q, Prefetch: 1, Exclusive: true}))
	})
	w.refused(406, func(ch channel) error { return second(ch.DeleteQueue(q, true, false)) })
}

func purgeAndDelete(w *world) {
	q := w.queue(nil, "a", "b", "c")
	s := w.consume(q, 1)
	held := s.gets("a")
	count := func(n int, err error) int { w.ok(err); return n }
	w.equal(count(w.ch.PurgeQueue(q)), 2)
	w.fill(q, "d")
	info, err := w.ch.InspectQueue(q)
	w.ok(err)
	w.equal(info, broker.QueueInfo{Name: q, Messages: 1, Consumers: 1})
	w.equal(count(w.ch.DeleteQueue(q, false, false)), 1)
	w.equal(count(w.ch.DeleteQueue(q, false, false)), 0)
	w.equal(s.stream(new(broker.Delivery)), false)
	w.ok(s.Ack(held.Tag, false))
	w.ok(s.InspectExchange("amq.direct"))
	w.equal(w.send("", q, text("e")), "returned")
}

func temporaryQueues(w *world) {
	awaitNotFound := func(inspect func(broker.Channel) error) {
		w.Helper()
		rig.Eventually(w, "its deletion", func() bool { return broker.Code(inspect(w.channel())) == 404 })
	}
	owner := w.connect()
	ch, err := owner.Channel()
	w.ok(err)
	own, err := ch.DeclareQueue(config.Queue{Exclusive: true, Transient: true}, nil)
	w.ok(err)
	w.equal(strings.HasPrefix(own.Name, "amq.gen-"), true)
	inspect := func(ch broker.Channel) error { return second(ch.InspectQueue(own.Name)) }
	w.refused(405, inspect)
	owner.Close()
	awaitNotFound(inspect)

	name := w.name()
	w.ok(w.ch.DeclareExchange(config.Exchange{Name: name, AutoDelete: true}, nil))
	w.ok(second(w.ch.DeclareQueue(config.Queue{Name: name, AutoDelete: true}, nil)))
	w.ok(w.ch.Bind(broker.Binding{Source: name, Destination: name}))
	w.ok(w.consume(name, 1).Cancel("tag"))
	awaitNotFound(func(ch broker.Channel) error { return second(ch.InspectQueue(name)) })
	awaitNotFound(func(ch broker.Channel) error { return ch.InspectExchange(name) })
}
