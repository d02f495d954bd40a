package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// Direct addresses m to one queue, so that no other subscriber sees it.
func Direct(queue string, m message.Message) *Publishing {
	return &Publishing{Message: m, RoutingKey: queue, Mandatory: true}
}

// Put writes a reply, or a copy of a received message. It passes no middleware
// and no size limit: the broker has taken such a message once already.
func (c *Client) Put(ctx context.Context, p *Publishing) (*Pending, error) {
	if err := wire.CheckName("queue name", p.RoutingKey); err != nil {
		return nil, NotSent(err)
	}
	return c.publish(ctx, p, nil)
}

// Deliver is Put that waits for the confirm.
func (c *Client) Deliver(ctx context.Context, p *Publishing) error {
	pending, err := c.Put(ctx, p)
	if err != nil {
		return err
	}
	return pending.Wait(ctx)
}

// Store delivers m to one of our own queues. A queue found missing is declared as
// q; one that exists is used as it is, whoever declared it.
func (c *Client) Store(ctx context.Context, q config.Queue, m message.Message) error {
	put := func() error { return c.Deliver(ctx, Direct(q.Name, m)) }
	err := put()
	if !errors.Is(err, ErrUnroutable) {
		return err
	}
	if !c.cfg.Dynamic {
		return fmt.Errorf("the queue %q does not exist, and dynamic is false: %w", q.Name, err)
	}
	select {
	case c.declaring <- struct{}{}:
	case <-ctx.Done():
		return err
	}
	_, declareErr := Do(ctx, c.pub, func(ch Channel) (QueueInfo, error) { return DeclareQueue(ch, q) })
	<-c.declaring
	if err = put(); err != nil {
		return errors.Join(declareErr, err)
	}
	return nil
}

// Keep stores the copy of a message that is given up and cannot be rejected: with
// the dead-letter exchange if that takes it, else parked.
func (c *Client) Keep(ctx context.Context, q *policy.Queue, o wire.Origin, m message.Message) (parked bool, err error) {
	if exchange, key, ok := q.DeadLetterRoute(o); ok {
		err := c.Deliver(ctx, &Publishing{Message: m, Exchange: exchange, RoutingKey: key, Mandatory: true})
		if !Nowhere(err) {
			return false, err
		}
	}
	return true, c.Store(ctx, q.Parking, m)
}

// Nowhere reports whether a send failed because no queue can be reached that way.
func Nowhere(err error) bool {
	return errors.Is(err, ErrUnroutable) || errors.Is(err, ErrNotSent) && (Code(err) == NotFound || Code(err) == AccessRefused)
}

// Answer returns the reply to a request, checked and addressed.
func (c *Client) Answer(request *message.Message, reply message.Message) (*Publishing, error) {
	p := &Publishing{Message: reply}
	p.Exchange, p.RoutingKey = wire.ReplyAddress(request.ReplyTo)
	// Brokers differ on whether they return a direct reply, even one that arrived.
	p.Mandatory = !strings.HasPrefix(p.RoutingKey, wire.DirectReplyTo)
	p.CorrelationID = cmp.Or(request.CorrelationID, request.MessageID)
	p.MessageID = cmp.Or(p.MessageID, NewID())
	p.ReplyTo = ""
	return c.checked(p)
}
