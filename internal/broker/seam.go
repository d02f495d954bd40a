// Package broker connects to RabbitMQ and stays connected: dialling,
// redialling, topology and confirmed publishing. Everything above it sees the
// broker through the interfaces in this file.
package broker

import (
	"context"
	"errors"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/message"
)

// Dialer opens one connection to addr, a host:port. The role, "publisher" or
// "consumer", goes into the connection's name.
type Dialer func(ctx context.Context, cfg *config.Config, addr, role string) (Conn, error)

// Conn is one AMQP connection. It is never reopened.
type Conn interface {
	Channel() (Channel, error)
	// Frame returns the negotiated frame size.
	Frame() int
	// Blocked returns why the broker has stopped reading, or "".
	Blocked() string
	// Congested returns nil if a publish may be written now, and otherwise a
	// channel that is closed when it is worth asking again.
	Congested() <-chan struct{}
	// Done is closed when the connection has ended; Err then says why.
	Done() <-chan struct{}
	Err() error
	// Close says goodbye, and may block until Abort drops the socket.
	Close()
	Abort()
}

// Channel is one AMQP channel. A refusal is an *Error, and closes it. Tables
// and headers must come from wire.Normalize.
type Channel interface {
	// These wait for the broker's answer, or the end of the channel.

	DeclareQueue(q config.Queue, args map[string]any) (QueueInfo, error)
	InspectQueue(name string) (QueueInfo, error)
	PurgeQueue(name string) (int, error)
	DeleteQueue(name string, ifUnused, ifEmpty bool) (int, error)
	DeclareExchange(e config.Exchange, args map[string]any) error
	InspectExchange(name string) error
	DeleteExchange(name string, ifUnused bool) error
	Bind(b Binding) error
	Unbind(b Binding) error
	Consume(c Consumer) (Stream, error)
	// Cancel ends a consumer's Stream, after what it has already received.
	Cancel(tag string) error
	Get(queue string) (d Delivery, found bool, err error)
	// Confirm turns on publisher confirms, with room for this many unread returns.
	Confirm(returns int) error
	// Close requeues what is unsettled.
	Close()

	// These do not wait.

	Publish(p *Publishing) (Confirm, error)
	// NextReturn takes a returned message, if there is one. A return is there
	// before its confirm.
	NextReturn() (message.Message, bool)
	Ack(tag uint64, multiple bool) error
	Reject(tag uint64, requeue bool) error
	// Nack requeues.
	Nack(tag uint64, multiple bool) error

	// Flush waits until all that was written has left the process.
	Flush()
	// Done is closed when the channel has ended. Err is nil until then.
	Done() <-chan struct{}
	Err() error
}

// SafeBurst is how many settlements may come just before a channel's close.
// With about twice as many unapplied, the broker holds a quorum queue's back, and
// the close discards them. Any call that goes through the queue's log, such as
// Get, Consume or Cancel, sends them on.
const SafeBurst = 16

// Consumer describes a subscription.
type Consumer struct {
	Queue, Tag string
	// Prefetch of 0 is auto-ack, which only direct reply-to uses.
	Prefetch  int
	Exclusive bool
}

// Stream waits for a consumer's next delivery. It returns false once the
// consumer is cancelled or its channel has ended.
type Stream func(*Delivery) bool

// Delivery is a message as the broker handed it over.
type Delivery struct {
	message.Message
	Exchange, RoutingKey string
	Tag                  uint64
	Redelivered          bool
}

// Publishing is a message with its destination.
type Publishing struct {
	message.Message
	Exchange, RoutingKey string
	Mandatory            bool
}

// Confirm is the broker's answer to a publish. A channel's end also makes it
// done, and not acked.
type Confirm interface {
	Done() <-chan struct{}
	Acked() bool
}

// Binding routes from the exchange Source to a queue, or to an exchange.
type Binding struct {
	Source, Destination, Key string
	ToExchange               bool
	Arguments                map[string]any
}

// QueueInfo is what a declare reports.
type QueueInfo struct {
	Name                string
	Messages, Consumers int
}

// The AMQP reply codes that we act on.
const (
	AccessRefused      = 403
	NotFound           = 404
	ResourceLocked     = 405
	PreconditionFailed = 406
)

// Error is a refusal by the broker.
type Error struct {
	Code int
	Text string
}

func (e *Error) Error() string { return e.Text }

// Code returns the reply code in err, or 0.
func Code(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// ChannelRefused reports whether the broker refused one call, and so closed its
// channel but not the connection.
func ChannelRefused(err error) bool {
	code := Code(err)
	return code >= AccessRefused && code <= PreconditionFailed
}

// Refusal is a failure to connect that only a change of settings can mend.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// IsRefusal reports whether err holds a Refusal.
func IsRefusal(err error) bool { return errors.As(err, new(Refusal)) }
