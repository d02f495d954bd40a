// Package memory is a broker for tests, behind the interfaces of package broker.
// It behaves as one node of RabbitMQ 4.2 with no policies or plugins, and fails
// the test when asked for something that it does not model.
//
// Every call takes effect before it returns. The broker has no goroutine, and a
// timer only for a message that can expire, so it suits testing/synctest.
package memory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
)

// Broker is one virtual host.
type Broker struct {
	t       testing.TB
	observe func(Event)

	// mu guards the broker with its queues, connections and channels.
	mu        sync.Mutex
	exchanges map[string]*exchange
	queues    map[string]*queue
	// callers are the consumers of direct replies, by reply address.
	callers map[string]*consumer
	conns   []*conn
	closed  bool
}

// Event is something that happened to a message.
type Event struct {
	Kind Kind
	broker.Publishing
	// Queue is empty for Published, which has the sender's connection-name instead.
	Queue, Sender string
	// Reason is x-death's, for Died.
	Reason string
}

// Kind is what happened.
type Kind string

// The kinds of Event.
const (
	// Published is a publish that was confirmed, and not returned.
	Published Kind = "published"
	Enqueued  Kind = "enqueued"
	Acked     Kind = "basic.ack"
	// Requeued is a basic.reject that requeues. One that does not is Died.
	Requeued Kind = "basic.reject"
	Nacked   Kind = "basic.nack"
	// Abandoned is a delivery that was unsettled when its channel closed.
	Abandoned Kind = "channel.close"
	// Died is a message that was dead-lettered or dropped.
	Died Kind = "died"
)

// New returns an empty broker that ends with the test. observe is called under
// the broker's lock, and must not change the message.
func New(t testing.TB, observe func(Event)) *Broker {
	b := &Broker{t: t, observe: observe, exchanges: map[string]*exchange{}, queues: map[string]*queue{}, callers: map[string]*consumer{}}
	for name, kind := range map[string]string{
		"amq.direct": direct, "amq.fanout": fanout, "amq.topic": topic, "amq.headers": headers, "amq.match": headers,
	} {
		b.exchanges[name] = &exchange{settings: exchangeSettings{kind: kind}}
	}
	t.Cleanup(b.close)
	return b
}

var errClosed = errors.New("closed")

func (b *Broker) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for _, q := range b.queues {
		b.deleteQueue(q)
	}
	for _, c := range b.conns {
		c.end(errClosed)
	}
}

// Dial is a broker.Dialer that takes any address and account.
func (b *Broker) Dial(_ context.Context, cfg *config.Config, _, _ string) (broker.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errors.New("the in-memory broker ended with its test")
	}
	c := &conn{ending: newEnding(), broker: b, name: cfg.ConnectionName}
	b.conns = append(b.conns, c)
	return c, nil
}

func refuse(code int, format string, args ...any) error {
	return &broker.Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

// unmodelled fails the test. Its error is one that the caller will not wait out.
func (b *Broker) unmodelled(format string, args ...any) error {
	err := refuse(broker.PreconditionFailed, "the in-memory broker does not model %s: test that on RabbitMQ", fmt.Sprintf(format, args...))
	b.t.Error(err)
	return err
}

// ending is the Done and Err of a connection or channel.
type ending struct {
	done chan struct{}
	err  error // set before done is closed
}

func newEnding() ending { return ending{done: make(chan struct{})} }

func (e *ending) Done() <-chan struct{} { return e.done }

func (e *ending) Err() error {
	select {
	case <-e.done:
		return e.err
	default:
		return nil
	}
}

// finish reports whether this call was the one that ended it.
func (e *ending) finish(err error) bool {
	if e.err != nil {
		return false
	}
	e.err = err
	close(e.done)
	return true
}

type conn struct {
	ending
	broker   *Broker
	name     string
	channels []*channel
}

func (c *conn) Channel() (broker.Channel, error) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	ch := &channel{ending: newEnding(), broker: c.broker, conn: c}
	c.channels = append(c.channels, ch)
	return ch, nil
}

func (c *conn) Frame() int                 { return wire.DefaultFrame }
func (c *conn) Blocked() string            { return "" }
func (c *conn) Congested() <-chan struct{} { return nil }
func (c *conn) Abort()                     { c.Close() }

func (c *conn) Close() {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.end(errClosed)
}

func (c *conn) end(err error) {
	if !c.finish(err) {
		return
	}
	for _, ch := range c.channels {
		ch.end(err)
	}
	for _, q := range c.broker.queues {
		if q.owner == c {
			c.broker.deleteQueue(q)
		}
	}
}
