package main

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// withParked returns a queue that has n messages in its own dead-letter queue.
func withParked(t *testing.T, n int) string {
	queue := rig.Queue(t, nil)
	declare(t, queue+".dlq", amqp.Table{"x-queue-type": "quorum"})
	fill(t, queue+".dlq", n, amqp.Publishing{})
	return queue
}

func TestListShowsTheCauseAsTextAndLeavesTheMessage(t *testing.T) {
	const hostile = "\x1b[2J\u009b31m\x7f\u202e\U000e0041\r\nid     forged"
	queue, o := rig.Queue(t, nil), newOperator(t, rig.Broker(t))
	o.run("dlq", "list", queue).want(exitOK, "no parked messages", "--exact")
	o.run("dlq", "list", queue+hostile).want(exitFailure, "does not exist")

	sender, err := template.New(rig.Config(t), template.WithLogger(rig.NewLog(t).Logger()))
	must(t, err)
	defer sender.Close(t.Context())
	must(t, sender.ConvertAndSend(t.Context(), "", queue, hostile, template.MessageID(hostile), template.Header(hostile, hostile), template.Gzip()))
	_, _ = template.Receive(t.Context(), sender, queue, func(context.Context, message.Message) error {
		return listener.Permanent(fmt.Errorf("no stock %s", hostile))
	})
	awaitDepth(t, queue+".dlq", 1)
	fill(t, queue+".dlq", 1, amqp.Publishing{Body: []byte{0xff}, Headers: amqp.Table{"at": time.Unix(1_800_000_000_000, 0)}})
	fill(t, queue+".dlq", 1, amqp.Publishing{Body: []byte(strings.Repeat("é", 500))})

	out := o.run("dlq", "list", queue).want(exitOK, `cause  no stock \x1b[2J`, "attempts: 1", "(1 bytes, not UTF-8)", "é... (1000 bytes)", "3 of 3 messages")
	if strings.Contains(out.stdout, "\nid     forged") {
		t.Error(out.stdout)
	}
	awaitDepth(t, queue+".dlq", 3)
	all := decode[listResult](o.run("dlq", "list", queue+".dlq", "--json", "-n", "0").want(exitOK))
	found := 0
	for _, m := range all.Messages {
		if m.MessageID == hostile && m.Cause == "no stock "+hostile && *m.Body == hostile && m.Headers[hostile] == hostile || string(m.Binary) == "\xff" {
			found++
		}
	}
	if found != 2 || all.Total != 3 {
		t.Errorf("%+v", all)
	}
	awaitDepth(t, queue+".dlq", 3)
	o.run("dlq", "list", queue, "-n", "2").want(exitOK, "2 of 3 messages")
	awaitDepth(t, queue+".dlq", 3)
}

func TestReplay(t *testing.T) {
	queue, o := withParked(t, 5), newOperator(t, rig.Broker(t))
	if out := o.run("dlq", "replay", queue, "-n", "2").want(exitOK, "replayed 2 messages"); out.stderr != "" {
		t.Errorf("off a terminal, stderr has %q", out.stderr)
	}
	awaitDepth(t, queue, 2)
	o.run("dlq", "replay", queue+".dlq", "--json").want(exitOK, `{"replayed":3}`)
	awaitDepth(t, queue, 5)
	o.run("dlq", "replay", queue).want(exitOK, "replayed 0 messages")

	fill(t, queue+".dlq", 1, amqp.Publishing{Headers: amqp.Table{wire.OriginalQueue: queue + ".gone"}})
	o.run("dlq", "replay", queue+".dlq").want(exitFailure, "replayed 0 messages", "still parked", queue+".gone")
	awaitDepth(t, queue+".dlq", 1)
}

// A quorum queue forgets a burst of acks if their channel closes right after.
func TestReplayLeavesNoDuplicates(t *testing.T) {
	queue, o := withParked(t, 601), newOperator(t, rig.Broker(t))
	for range 3 {
		o.run("dlq", "replay", queue, "-n", "200").want(exitOK, "replayed 200 messages")
	}
	o.run("dlq", "purge", queue, "-y").want(exitOK, "purged 1 message\n")
}

func TestInterruptedReplayLosesNothing(t *testing.T) {
	const n = 3000
	queue, o := withParked(t, n), newOperator(t, rig.Broker(t))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o.ctx = ctx
	ch := rig.Channel(t)
	arrivals, err := ch.Consume(queue, "", false, false, false, false, nil)
	must(t, err)
	go func() { <-arrivals; interrupt() }()
	moved := decode[map[string]int](o.run("dlq", "replay", queue, "--json").want(exitInterrupted, "still parked"))["replayed"]
	must(t, ch.Close())
	awaitDepth(t, queue, moved)
	awaitDepth(t, queue+".dlq", n-moved)
	seen := map[string]bool{}
	for _, d := range append(drain(t, queue), drain(t, queue+".dlq")...) {
		seen[string(d.Body)] = true
	}
	if len(seen) != n || moved == 0 {
		t.Errorf("%d distinct messages, %d moved", len(seen), moved)
	}
}

func TestPurgeAsksFirst(t *testing.T) {
	queue, o := withParked(t, 2), newOperator(t, rig.Broker(t))
	fill(t, queue, 1, amqp.Publishing{})
	for _, answer := range []string{"", "\n", "n\n", "yep\n", "no\nyes\n"} {
		o.pipe(strings.NewReader(answer), "dlq", "purge", queue, "--json").want(exitFailure, "Delete 2 messages from "+queue+".dlq", "nothing was purged")
	}
	interrupted := *o
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	interrupted.ctx = ctx
	silent, feed := io.Pipe()
	defer feed.Close()
	go func() { fmt.Fprint(feed, "y"); interrupt() }()
	interrupted.pipe(silent, "dlq", "purge", queue).want(exitInterrupted, "nothing was purged")

	o.pipe(strings.NewReader(" Yes\r\n"), "dlq", "purge", queue).want(exitOK, "purged 2 messages")
	fill(t, queue+".dlq", 1, amqp.Publishing{})
	o.run("dlq", "purge", queue+".dlq", "--yes", "--json").want(exitOK, `{"purged":1}`)
	awaitDepth(t, queue, 1)
	o.run("dlq", "purge", queue, "--exact", "--yes").want(exitOK, "purged 1 message")
}

func TestSharedDeadLetterExchange(t *testing.T) {
	a, b, dead := rig.Name(t), rig.Name(t), rig.Name(t)
	o := newOperator(t, rig.Broker(t), fmt.Sprintf(`topology: {exchanges: [{name: %[3]s, type: fanout}], queues: [
    {name: %[1]s, dead-letter-exchange: %[3]s}, {name: %[2]s, dead-letter-exchange: %[3]s}, {name: %[3]s, bindings: [{exchange: %[3]s}]}]}`, a, b, dead))
	ch := rig.Channel(t)
	for _, queue := range []string{b, a, b} {
		o.run("send", queue, "x").want(exitOK)
		d, _, err := ch.Get(queue, false)
		must(t, err)
		must(t, d.Reject(false))
	}
	awaitDepth(t, dead, 3)
	o.run("dlq", "list", a).want(exitOK, "cause  rejected", "1 of 3 messages in "+dead)
	awaitDepth(t, dead, 3)
	o.run("dlq", "purge", a, "-y").want(exitFailure, "shares the dead-letter queue")
	o.run("dlq", "replay", a).want(exitOK, "replayed 1 message")
	awaitDepth(t, dead, 2)
	o.run("dlq", "replay", dead, "-n", "1").want(exitOK, "replayed 1 message")
	awaitDepth(t, a, 1)
	awaitDepth(t, b, 1)
	o.run("dlq", "purge", dead, "-y").want(exitOK, "purged 1 message")
}

func TestQueuesCountsAndNothingIsDeclared(t *testing.T) {
	queue, ch := withParked(t, 2), rig.Channel(t)
	absent, owned := queue+".absent", queue+".owned"
	fill(t, queue, 5, amqp.Publishing{})
	for _, name := range []string{queue + ".retry.1000", queue + ".retry.2000"} {
		declare(t, name, nil)
		fill(t, name, 3, amqp.Publishing{})
	}
	_, err := ch.QueueDeclare(owned, false, false, true, false, nil)
	must(t, err)
	must(t, ch.Qos(1, 0, false))
	_, err = ch.Consume(queue, "", false, false, false, false, nil)
	must(t, err)
	awaitDepth(t, queue, 4)
	o := newOperator(t, rig.Broker(t), "topology.queues: [{name: "+absent+"}, {name: "+owned+", exclusive: true}]",
		"listener.handlers.h: {queues: ["+queue+"], retry: {enabled: true, mode: queue, max-attempts: 4, multiplier: 2}}")

	got := decode[map[string][]queueRow](o.run("queues", "--json").want(exitOK))["queues"]
	want := []queueRow{{queue, "ok", 4, 1, 6, 2, []string{queue + ".dlq"}}, {absent, "missing", 0, 0, 0, 0, []string{}}, {owned, "exclusive", 0, 0, 0, 0, []string{}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	o.run("queues", queue).want(exitOK, queue+"  4      1          6         2       "+queue+".dlq\n")
	o.run("queues", "\x1b"+absent).want(exitFailure, "missing", "does not exist")
	for _, verb := range []string{"list", "replay", "purge"} {
		o.run("dlq", verb, absent).want(exitFailure, "does not exist")
	}
	awaitDepth(t, absent, -1)
}
