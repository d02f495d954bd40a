package template

import (
	"context"
	"fmt"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/wire"
)

// ConvertAndSend converts value, sends it, and waits for the broker's confirm.
// By default the message is persistent and mandatory, and has an id. Calls from
// many goroutines share their round trips.
func (t *Template) ConvertAndSend(ctx context.Context, exchange, key string, value any, opts ...SendOption) error {
	ctx, cancel := t.client().Bound(ctx)
	defer cancel()
	s, err := t.convert(ctx, exchange, key, value, opts)
	if err != nil {
		return err
	}
	return t.client().Send(ctx, s.seal())
}

// ConvertAndSendAsync returns once the message is written, so one goroutine's
// sends to an exchange keep their order. It waits, until ctx ends, while the
// broker is away or 1,024 sends to the exchange are unconfirmed. A failure shows
// only in Wait.
func (t *Template) ConvertAndSendAsync(ctx context.Context, exchange, key string, value any, opts ...SendOption) *Confirmation {
	ctx, cancel := t.client().Bound(ctx)
	defer cancel()
	c := &Confirmation{template: t}
	var s *send
	if s, c.err = t.convert(ctx, exchange, key, value, opts); c.err == nil {
		c.outcome, c.err = t.client().SendAsync(ctx, s.seal())
	}
	return c
}

// Confirmation is the outcome of an asynchronous send.
type Confirmation struct {
	template *Template
	outcome  broker.Outcome
	err      error
}

// Wait returns what ConvertAndSend would have. It may be called again, also
// after its context ended first, and from any goroutine.
func (c *Confirmation) Wait(ctx context.Context) error {
	if c.err != nil {
		return c.err
	}
	select {
	case <-c.outcome.Done():
	default:
		var cancel context.CancelFunc
		ctx, cancel = c.template.client().Bound(ctx)
		defer cancel()
	}
	return c.outcome.Wait(ctx)
}

func (t *Template) convert(ctx context.Context, exchange, key string, value any, opts []SendOption) (*send, error) {
	m, err := handler.Encode(ctx, t.client().Converter(), value)
	if err != nil {
		return nil, broker.NotSent(fmt.Errorf("cannot convert the %T: %w", value, err))
	}
	defaults := &t.client().Config().Template
	if exchange == "" && key == "" {
		exchange, key = defaults.Exchange, defaults.RoutingKey
	}
	s := &send{Publishing: broker.Publishing{Message: m, Exchange: exchange, RoutingKey: key, Mandatory: defaults.Mandatory}}
	for _, opt := range opts {
		opt(s)
	}
	return s, nil
}

// seal does what is done once for each broker message.
func (s *send) seal() *broker.Publishing {
	if s.gzip {
		s.Message = wire.Gzip(s.Message)
	}
	if s.MessageID == "" {
		s.MessageID = broker.NewID()
	}
	return &s.Publishing
}
