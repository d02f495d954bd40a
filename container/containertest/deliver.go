package containertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/memory"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

const (
	// endless is how many attempts beyond retry.max-attempts count as for ever.
	endless = 100
	// repeatHeader tells apart messages that a test gave the same id.
	repeatHeader = "x-containertest-repeat"
)

// Result is what became of a message in one queue.
type Result struct {
	Outcome container.Outcome
	// Attempts counts the first, and each retry and requeue.
	Attempts int
	// Err is the last attempt's error, or nil.
	Err error
}

// Message is a published message, which the broker follows by its id.
type Message struct {
	broker *Broker
	// These are guarded by the broker.
	fates   map[string]*fate // by queue
	reached []string
	changed chan struct{}
}

type identity struct {
	id     string
	repeat int
}

// fate is a message's history in one queue.
type fate struct {
	results []Result
	// The broker counts requeues as they happen. The container reports each a
	// moment later, perhaps after the next attempt.
	requeues, reported int
	dropped            string
	listener           string
}

// Deliver sends value straight to a queue, and waits for its final outcome. It is
// Publish to the default exchange, then Wait.
func (b *Broker) Deliver(queue string, value any, opts ...template.SendOption) Result {
	b.t.Helper()
	return b.Publish("", queue, value, opts...).Wait(queue)
}

// Publish sends value as another service would, with the application's converter,
// and does not wait for a handler. A message that no queue takes fails the test.
func (b *Broker) Publish(exchange, key string, value any, opts ...template.SendOption) *Message {
	b.t.Helper()
	m := &Message{broker: b, fates: map[string]*fate{}, changed: make(chan struct{}, 1)}
	b.must(b.peer.ConvertAndSend(context.WithValue(context.Background(), followKey{}, m), exchange, key, value, opts...))
	return m
}

// Wait returns once the listener of queue has acked, parked or rejected the
// message. It fails the test, with the last error, if the handler goes on failing
// for ever, if the broker drops the message, or after Patience.
func (m *Message) Wait(queue string) Result {
	m.broker.t.Helper()
	return m.wait(queue, container.Acked, container.Parked, container.Rejected)
}

// WaitFor is Wait for the first attempt with this outcome, such as
// container.Requeued. The message goes on its way meanwhile.
func (m *Message) WaitFor(queue string, outcome container.Outcome) Result {
	m.broker.t.Helper()
	return m.wait(queue, outcome)
}

func (m *Message) wait(queue string, wanted ...container.Outcome) Result {
	b := m.broker
	b.t.Helper()
	timeout := time.NewTimer(b.Patience)
	defer timeout.Stop()
	for late := false; ; {
		b.mu.Lock()
		f, reached := *m.fate(queue), slices.Clone(m.reached)
		b.mu.Unlock()
		if i := slices.IndexFunc(f.results, func(r Result) bool { return slices.Contains(wanted, r.Outcome) }); i >= 0 {
			return f.results[i]
		}
		var why string
		switch {
		case f.dropped != "":
			why = fmt.Sprintf("the broker took it out of the queue (%s)", f.dropped)
		case len(f.results) >= endless+b.app().Config().Listener.For(f.listener).Retry.MaxAttempts:
			why = "its handler fails for ever; enable retry or return listener.Permanent, or expect this with WaitFor"
		case !late:
			select {
			case <-m.changed:
			case <-timeout.C:
				late = true
			}
			continue
		case !slices.Contains(reached, queue):
			why = fmt.Sprintf("it never came to that queue, only to %q", reached)
		case len(f.results) == 0:
			why = fmt.Sprintf("no attempt ended in %v; no listener consumes the queue, or its handler has not returned or settled", b.Patience)
		default:
			why = fmt.Sprintf("Patience of %v has passed", b.Patience)
		}
		if n := len(f.results); n > 0 {
			why += fmt.Sprintf("\nlast result: %+v", f.results[n-1])
		}
		b.t.Fatalf("containertest: the message was not %s in %q: %s", either(wanted), queue, why)
	}
}

func either(outcomes []container.Outcome) string {
	var names []string
	for _, o := range outcomes {
		names = append(names, o.String())
	}
	return strings.Join(names, " or ")
}

func (m *Message) fate(queue string) *fate {
	if m.fates[queue] == nil {
		m.fates[queue] = &fate{}
	}
	return m.fates[queue]
}

type followKey struct{}

// follow is send middleware, as only there is a message's id final.
func (b *Broker) follow(next template.SendFunc) template.SendFunc {
	return func(ctx context.Context, out *template.Outgoing) error {
		if m, ok := ctx.Value(followKey{}).(*Message); ok {
			b.mu.Lock()
			key := identity{id: out.MessageID}
			delete(out.Headers, repeatHeader)
			if b.messages[key] != nil {
				key.repeat = len(b.messages)
				out.Headers[repeatHeader] = key.repeat
			}
			b.messages[key] = m
			b.mu.Unlock()
		}
		return next(ctx, out)
	}
}

// update changes the fate of a message in a queue, if the test published it.
func (b *Broker) update(raw *message.Message, queue string, change func(*Message, *fate)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.messages[identity{raw.MessageID, wire.Count(raw.Headers[repeatHeader])}]; m != nil {
		change(m, m.fate(queue))
		select {
		case m.changed <- struct{}{}:
		default:
		}
	}
}

func (b *Broker) settled(s container.Settlement) {
	b.update(&s.Delivery.Message, s.Delivery.Queue, func(_ *Message, f *fate) {
		earlier := f.requeues
		if s.Outcome == container.Requeued {
			earlier = f.reported
			f.reported++
		}
		f.listener = s.Delivery.Listener
		f.results = append(f.results, Result{s.Outcome, s.Delivery.Attempt + earlier, s.Err})
	})
}

func (b *Broker) observe(e memory.Event) {
	if e.Kind == memory.Published {
		b.record(e)
		return
	}
	b.update(&e.Message, e.Queue, func(m *Message, f *fate) {
		switch {
		case e.Kind == memory.Enqueued && !slices.Contains(m.reached, e.Queue):
			m.reached = append(m.reached, e.Queue)
		case e.Kind == memory.Requeued:
			f.requeues++
		case e.Kind == memory.Died && e.Reason != "rejected": // which the container reports
			f.dropped = e.Reason
		}
	})
}
