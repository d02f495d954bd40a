// Package listener says what a handler is: its kinds, its errors, and
// middleware. It does no I/O; the container package runs listeners.
//
// A handler's T is string, []byte, message.Message, or any type that the
// converter decodes. A message that cannot be decoded never reaches the handler
// and is given up. Delivery is at least once, so a handler must tolerate a
// message that it has seen before.
package listener

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/message"
)

// Listener is a named handler. It listens on the queues of its entry under
// listener.handlers, else those given to Queues, else the queue that has its
// name.
type Listener handler.Sealed[Delivery]

type spec = handler.Spec[Delivery]

// Name returns the handler's name.
func (l Listener) Name() string { return handler.Sealed[Delivery](l).Spec().Name }

// Queues returns l with default queues, which the configuration overrides.
func (l Listener) Queues(names ...string) Listener {
	s := handler.Sealed[Delivery](l).Spec()
	s.Queues = slices.Clone(names)
	return Listener(handler.Seal(s))
}

// Func handles one message at a time on each worker. Returning nil acks the
// message; an error or a panic requeues it after a pause, or retries it.
func Func[T any](name string, fn func(context.Context, T) error) Listener {
	return build(spec{Name: name, Call: single(fn)}, fn == nil)
}

// Acker settles a Manual handler's message, from any goroutine. The first call
// counts; a later one, or one after the channel was lost, returns an error.
type Acker interface {
	// Ack removes the message from its queue.
	Ack() error
	// Requeue puts the message back, after the requeue-delay.
	Requeue() error
	// Reject gives the message up, as the dead-letter setting says.
	Reject(cause error) error
}

// Manual leaves settling to fn, which may do it after it has returned. An error
// returned with nothing settled is treated as it is for Func. A message that is
// never settled is logged, and goes back when the container stops.
func Manual[T any](name string, fn func(context.Context, T, Acker) error) Listener {
	return build(spec{Name: name, Kind: handler.Manual, Call: single(func(ctx context.Context, v T) error {
		acker, ok := ctx.Value(handler.AckerKey{}).(interface {
			Acker
			handler.Keeper
		})
		if !ok {
			return errForeignContext
		}
		err := fn(ctx, v, acker)
		if err == nil {
			acker.Keep()
		}
		return err
	})}, fn == nil)
}

// Ordered runs the messages of one key one at a time and in order, and
// different keys in parallel. A failure is retried in place, holding its key
// but no worker, until it succeeds or is given up.
//
// The key is taken before middleware runs. Messages that only middleware makes
// decodable all share one key.
func Ordered[T any](name string, key func(T) string, fn func(context.Context, T) error) Listener {
	return build(spec{Name: name, Kind: handler.Ordered, Call: single(fn),
		Key: func(ctx context.Context, conv message.Converter, d Delivery) (string, error) {
			v, err := handler.Decode[T](WithDelivery(ctx, d), conv, d.Message)
			if err != nil {
				return "", err
			}
			return key(v), nil
		},
	}, key == nil || fn == nil)
}

// Reply answers a request at its reply_to address, and acks it once the answer
// is confirmed. After any retries, an error reaches a springhare caller as a
// template.RemoteError; other callers get no answer, and the request is given
// up.
func Reply[T, R any](name string, fn func(context.Context, T) (R, error)) Listener {
	return build(spec{Name: name, Kind: handler.Reply, Call: func(ctx context.Context, conv message.Converter, ds []Delivery) error {
		return single(func(ctx context.Context, request T) error {
			answer, ok := ctx.Value(handler.ReplyKey{}).(**message.Message)
			if !ok {
				return errForeignContext
			}
			reply, err := fn(ctx, request)
			if err != nil {
				return err
			}
			m, err := handler.Encode(ctx, conv, reply)
			if err != nil {
				return Permanent(fmt.Errorf("cannot encode the reply: %w", err))
			}
			*answer = &m
			return nil
		})(ctx, conv, ds)
	}}, fn == nil)
}

var errForeignContext = errors.New("middleware must pass on a context derived from the one it was given")

type call = func(context.Context, message.Converter, []Delivery) error

// single erases T from a function of one message.
func single[T any](fn func(context.Context, T) error) call {
	return func(ctx context.Context, conv message.Converter, ds []Delivery) error {
		if len(ds) != 1 {
			return fmt.Errorf("middleware passed on %d deliveries to a handler of one", len(ds))
		}
		ctx = WithDelivery(ctx, ds...)
		v, err := handler.Decode[T](ctx, conv, ds[0].Message)
		if err != nil {
			return err
		}
		return fn(ctx, v)
	}
}

func build(s spec, nilFunc bool) Listener {
	if nilFunc {
		s.Err = errors.New("its function is nil")
	}
	return Listener(handler.Seal(s))
}
