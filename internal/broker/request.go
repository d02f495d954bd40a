package broker

import (
	"context"
	"fmt"

	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// call is a request that awaits its reply.
type call struct{ reply chan message.Message }

// listen consumes direct replies, which must be done on the channel that sends
// the requests. A reply that nobody awaits is dropped.
func (l *lane) listen() error {
	next, err := l.ch.Consume(Consumer{Queue: wire.DirectReplyTo, Tag: "replies"})
	if err != nil {
		return err
	}
	l.calls = map[string]*call{}
	go func() {
		for d := new(Delivery); next(d); {
			l.mu.Lock()
			if c := l.calls[d.CorrelationID]; c != nil {
				select {
				case c.reply <- d.Message:
				default:
				}
			}
			l.mu.Unlock()
		}
	}()
	return nil
}

// Request sends p, which has a correlation id, and waits for the reply. It is
// never resent.
func (c *Client) Request(ctx context.Context, p *Publishing) (reply message.Message, err error) {
	answered := false
	err = c.through(ctx, p, func(ctx context.Context, p *Publishing) (err error) {
		reply, err = c.request(ctx, p)
		answered = err == nil
		return err
	})
	if err == nil && !answered {
		err = NotSent(errForeignContext)
	}
	return reply, err
}

func (c *Client) request(ctx context.Context, p *Publishing) (message.Message, error) {
	p, err := c.checked(p)
	if err != nil {
		return message.Message{}, err
	}
	p.ReplyTo = wire.DirectReplyTo
	waiter := &call{reply: make(chan message.Message, 1)}
	pending, err := c.publish(ctx, p, waiter)
	if err != nil {
		return message.Message{}, err
	}
	l := pending.lane
	defer func() {
		pending.abandoned.Store(true)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calls, p.CorrelationID)
	}()
	for confirmed := pending.Done(); ; {
		select {
		case m := <-waiter.reply:
			return m, nil
		case <-confirmed:
			if err := pending.Wait(ctx); err != nil {
				return message.Message{}, err
			}
			confirmed = nil
		case <-l.ch.Done():
			if err = pending.Wait(ctx); err == nil {
				err = fmt.Errorf("%w: the channel closed before the reply: %w", ErrOutcomeUnknown, l.ch.Err())
			}
			return message.Message{}, err
		case <-ctx.Done():
			return message.Message{}, fmt.Errorf("%w: no reply: %w", ErrOutcomeUnknown, stuck(l.conn, context.Cause(ctx)))
		}
	}
}
