package container

import (
	"cmp"
	"log/slog"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/logs"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// Option configures a Container, and under Module its template too.
type Option func(*options)

type options struct {
	log        *slog.Logger
	converter  message.Converter
	middleware []listener.Middleware
	hooks      []func(Settlement)
	template   []template.Option
}

// WithLogger sets the logger. The default is the template's or, under Module,
// the application's *slog.Logger if it has one.
func WithLogger(log *slog.Logger) Option { return func(o *options) { o.log = log } }

// WithConverter sets the converter. The default is the template's.
func WithConverter(c message.Converter) Option { return func(o *options) { o.converter = c } }

// WithMiddleware wraps every handler. The first is the outermost.
func WithMiddleware(middleware ...listener.Middleware) Option {
	return func(o *options) { o.middleware = append(o.middleware, middleware...) }
}

// WithSettleHook has hook called after each attempt's outcome has taken effect.
// It is called from many goroutines, so not always in the order of the attempts,
// and must not block.
func WithSettleHook(hook func(Settlement)) Option {
	return func(o *options) { o.hooks = append(o.hooks, hook) }
}

// WithTemplate passes options to the template that Module makes.
func WithTemplate(opts ...template.Option) Option {
	return func(o *options) { o.template = append(o.template, opts...) }
}

// Options joins several options into one.
func Options(opts ...Option) Option {
	return func(o *options) {
		for _, opt := range opts {
			opt(o)
		}
	}
}

func gather(opts []Option) (o options) {
	Options(opts...)(&o)
	return o
}

func (o options) orThoseOf(c *broker.Client) options {
	o.log = logs.Safe(cmp.Or(o.log, c.Log()))
	if o.converter == nil {
		o.converter = c.Converter()
	}
	return o
}

// forTemplate returns what Module's template takes from the options.
func (o options) forTemplate() (opts []template.Option) {
	if o.log != nil {
		opts = append(opts, template.WithLogger(o.log))
	}
	if o.converter != nil {
		opts = append(opts, template.WithConverter(o.converter))
	}
	return append(opts, o.template...)
}

// Settlement is what became of one attempt at a delivery.
type Settlement struct {
	Delivery listener.Delivery
	Outcome  Outcome
	// Err is the attempt's error. With Acked, it was sent to the caller as a
	// RemoteError.
	Err error
}

// Outcome is the fate of a delivery.
type Outcome uint8

const (
	// Acked is gone from its queue.
	Acked Outcome = iota
	// Requeued failed, and is back in its queue.
	Requeued
	// Retried failed, and waits for its next attempt, in place or in a queue.
	Retried
	// Parked was given up, and is in the dead-letter queue.
	Parked
	// Rejected was given up, and is with the dead-letter exchange or gone.
	Rejected
	// Returned was interrupted by a stop or a lost channel, and goes back with
	// no attempt counted.
	Returned

	outcomes = iota
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if o >= outcomes {
		return "unknown"
	}
	return [outcomes]string{"acked", "requeued", "retried", "parked", "rejected", "returned"}[o]
}
