package containertest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/memory"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func (b *Broker) record(e memory.Event) {
	if e.Sender != peerName {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.sent = append(b.sent, template.Outgoing(e.Publishing))
	}
}

// Sent returns, in order, all that the application has sent with success. That
// includes replies, and the copies that the container made to retry or park.
func (b *Broker) Sent() []template.Outgoing {
	b.mu.Lock()
	defer b.mu.Unlock()
	sent := slices.Clone(b.sent)
	for i := range sent {
		sent[i].Message = memory.Clone(sent[i].Message)
	}
	return sent
}

// SentTo returns what the application has sent to an exchange with a key, as a
// handler of T would get it: decompressed, unpacked and decoded.
func SentTo[T any](b *Broker, exchange, key string) []T {
	b.t.Helper()
	app := b.app()
	var values []T
	decode := func(m message.Message) {
		b.t.Helper()
		v, err := handler.Decode[T](context.Background(), app.Converter(), m)
		b.must(err)
		values = append(values, v)
	}
	for _, out := range b.Sent() {
		if out.Exchange != exchange || out.RoutingKey != key {
			continue
		}
		m, err := wire.Inflate(out.Message, app.Config().MaxInboundMessageBodySize)
		b.must(err)
		if !wire.IsPack(&m) {
			decode(m)
			continue
		}
		parts, err := wire.Unpack(m)
		b.must(err)
		for i := range parts.Len() {
			decode(parts.At(i))
		}
	}
	return values
}

// Parked returns the messages in a dead-letter queue, such as "orders.dlq", and
// leaves them there. One that the container has not yet needed to create is
// empty; any other unknown name fails the test.
func (b *Broker) Parked(deadLetterQueue string) []template.Parked {
	b.t.Helper()
	parked, err := b.peer.Admin().Parked(context.Background(), deadLetterQueue, 0)
	if !errors.Is(err, template.ErrNotFound) || !b.mayCreate(deadLetterQueue) {
		b.must(err)
	}
	return parked
}

func (b *Broker) mayCreate(deadLetterQueue string) bool {
	listeners := b.app().Config().Listener
	named := listeners.Simple.DeadLetterQueue == deadLetterQueue
	for name := range listeners.Handlers {
		named = named || listeners.For(name).DeadLetterQueue == deadLetterQueue
	}
	source, usual := strings.CutSuffix(deadLetterQueue, ".dlq")
	_, err := b.peer.Admin().InspectQueue(context.Background(), source)
	return named || usual && !errors.Is(err, template.ErrNotFound)
}
