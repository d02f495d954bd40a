package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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

// ripening is how long a new quorum queue is not trusted with the only copy of a
// message. RabbitMQ 4.2 saves its register of them about a second late, and a lone
// node that is killed before then forgets what the queue had confirmed.
const ripening = 1500 * time.Millisecond

// Store delivers m to one of our own queues, and returns once it is safe there.
// A queue found missing is declared as q; one that exists is used as it is,
// whoever declared it.
func (c *Client) Store(ctx context.Context, q config.Queue, m message.Message) error {
	// Waiting first leaves no copy behind if time runs out. The second wait is for
	// a queue that another goroutine created meanwhile.
	put := func() error {
		err := c.AwaitRipe(ctx, q.Name)
		if err == nil {
			err = c.Deliver(ctx, Direct(q.Name, m))
		}
		if err == nil {
			err = c.AwaitRipe(ctx, q.Name)
		}
		return err
	}
	err := put()
	if !errors.Is(err, ErrUnroutable) {
		return err
	}
	if !c.cfg.Dynamic {
		return fmt.Errorf("the queue %q does not exist, and dynamic is false: %w", q.Name, err)
	}
	if err := c.Ensure(ctx, q); err != nil {
		return err
	}
	return put()
}

// Ensure declares one of our own queues, unless it exists.
func (c *Client) Ensure(ctx context.Context, q config.Queue) error {
	select {
	case c.declaring <- struct{}{}:
		defer func() { <-c.declaring }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	_, err := Do(ctx, c.pub, func(ch Channel) (QueueInfo, error) { return ch.InspectQueue(q.Name) })
	if Code(err) == NotFound {
		c.ripe.Store(q.Name, time.Now().Add(time.Hour)) // others can publish to it before the declare returns
		_, err = Do(ctx, c.pub, func(ch Channel) (QueueInfo, error) { return DeclareQueue(ch, q) })
		c.ripe.Store(q.Name, time.Now().Add(c.ripening))
	}
	return err
}

// AwaitRipe waits out the ripening of a queue that Ensure has just created.
func (c *Client) AwaitRipe(ctx context.Context, queue string) error {
	for {
		at, young := c.ripe.Load(queue)
		if !young || !time.Now().Before(at.(time.Time)) {
			return nil
		}
		if !Sleep(ctx.Done(), min(time.Until(at.(time.Time)), 50*time.Millisecond)) {
			return fmt.Errorf("the queue %q is too new to be trusted: %w", queue, context.Cause(ctx))
		}
	}
}

// Keep stores the copy of a message that is given up and cannot be rejected: with
// the dead-letter exchange if that takes it, else parked. That of a temporary
// queue is dropped, as the queue's own messages will be.
func (c *Client) Keep(ctx context.Context, q *policy.Queue, o wire.Origin, m message.Message) (parked bool, err error) {
	if exchange, key, ok := q.DeadLetterRoute(o); ok {
		err := c.Deliver(ctx, &Publishing{Message: m, Exchange: exchange, RoutingKey: key, Mandatory: true})
		if !Nowhere(err) {
			return false, err
		}
	}
	if q.Rejects && q.Temporary { // a queue of ours would outlive it
		return false, nil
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
