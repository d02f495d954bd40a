// Package template sends messages, makes requests, polls queues and administers
// them.
//
// A send's nil means that the broker routed the message to a queue and
// confirmed it. Any other outcome is one of ErrNotSent, ErrUnroutable, ErrNacked
// and ErrOutcomeUnknown. Every call returns by its context's deadline, and a send
// without one within template.send-timeout; until then it waits out an outage.
//
// The exchange "" is the default exchange, where the key is a queue's name.
package template

import (
	"context"
	"log/slog"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/message"
)

// Template is a client of one broker. It is safe for concurrent use, and one is
// enough for a program.
type Template broker.Client

// Sender is the part of a Template that most code needs, and that a test can
// replace.
type Sender interface {
	ConvertAndSend(ctx context.Context, exchange, key string, value any, opts ...SendOption) error
}

// New does no I/O. The template connects, and declares the topology, on first
// use.
func New(cfg config.Config, opts ...Option) (*Template, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	c := broker.NewClient(cfg)
	return (*Template)(c), c.Configure(func(o *broker.Options) {
		for _, opt := range opts {
			opt(o)
		}
	})
}

func (t *Template) client() *broker.Client { return (*broker.Client)(t) }

// Ping returns nil if the broker answers and is taking messages. It sends none,
// and reports an outage at once rather than wait for its end.
func (t *Template) Ping(ctx context.Context) error {
	ctx, cancel := t.client().Bound(ctx)
	defer cancel()
	return t.client().Ping(ctx)
}

// Close refuses new sends, waits for pending confirms until ctx ends, and closes
// the connections. Stop any container that uses the template first.
func (t *Template) Close(ctx context.Context) error {
	ctx, cancel := t.client().Bound(ctx)
	defer cancel()
	return t.client().Close(ctx)
}

// Option configures a Template.
type Option func(*broker.Options)

// WithLogger replaces the default logger, which is tint on standard error.
func WithLogger(log *slog.Logger) Option { return func(o *broker.Options) { o.Logger = log } }

// WithConverter replaces message.DefaultConverter.
func WithConverter(c message.Converter) Option { return func(o *broker.Options) { o.Converter = c } }

// Outgoing is a converted message on its way to the broker.
type Outgoing struct {
	message.Message
	Exchange, RoutingKey string
	Mandatory            bool
}

// SendFunc sends a message and waits for its outcome; for a request, until the
// reply.
type SendFunc func(context.Context, *Outgoing) error

// Middleware wraps every send and request, and may change the message. Replies,
// and the copies made to retry, park or replay, do not pass through it.
type Middleware func(next SendFunc) SendFunc

// WithMiddleware adds send middleware. The first is the outermost.
func WithMiddleware(middleware ...Middleware) Option {
	return func(o *broker.Options) {
		for _, m := range middleware {
			o.Middleware = append(o.Middleware, func(next broker.SendFunc) broker.SendFunc {
				send := m(func(ctx context.Context, out *Outgoing) error { return next(ctx, (*broker.Publishing)(out)) })
				return func(ctx context.Context, p *broker.Publishing) error { return send(ctx, (*Outgoing)(p)) }
			})
		}
	}
}
