package memory

import (
	"cmp"
	"slices"
	"sync"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// The reply codes that package broker has no name for.
const (
	channelError   = 504
	notImplemented = 540
)

type channel struct {
	ending
	broker *Broker
	conn   *conn

	consumers    []*consumer
	unsettled    []held // by tag
	lastTag      uint64
	returns      []message.Message
	replyAddress string
}

// held is a delivery that awaits its settlement.
type held struct {
	tag      uint64
	item     *item
	queue    *queue
	consumer *consumer // nil for a get
}

type consumer struct {
	broker.Consumer
	channel *channel
	queue   *queue // nil for direct replies
	holding int
	inbox   []broker.Delivery
	ended   bool
	changed *sync.Cond
}

// do runs f on an open channel, which a refusal closes.
func (c *channel) do(f func() error) error {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	if c.err != nil {
		return refuse(channelError, "the channel is not open")
	}
	err := f()
	if err != nil {
		c.end(err)
	}
	return err
}

// tell is do for a call with no answer, whose refusal shows only in the close.
func (c *channel) tell(f func() error) error {
	if err := c.do(f); broker.Code(err) == channelError {
		return err
	}
	return nil
}

// onQueue is do for a queue that must exist and be the connection's to use.
func (c *channel) onQueue(name string, f func(*queue) error) error {
	return c.do(func() error {
		q, err := c.queue(name)
		if err != nil {
			return err
		}
		return f(q)
	})
}

func (c *channel) queue(name string) (*queue, error) {
	q := c.broker.queues[name]
	switch {
	case q == nil:
		return nil, refuse(broker.NotFound, "NOT_FOUND - no queue '%s'", name)
	case q.owner != nil && q.owner != c.conn:
		return nil, refuse(broker.ResourceLocked, "RESOURCE_LOCKED - the queue '%s' is exclusive to another connection", name)
	}
	return q, nil
}

func (c *channel) end(err error) {
	if !c.finish(err) {
		return
	}
	for _, s := range c.consumers {
		s.cancel()
	}
	delete(c.broker.callers, c.replyAddress)
	left := c.unsettled
	c.unsettled = nil
	release(left, Abandoned)
}

func (c *channel) Close()            { _ = c.do(func() error { return errClosed }) }
func (c *channel) Flush()            {}
func (c *channel) Confirm(int) error { return c.do(func() error { return nil }) }

func (c *channel) Consume(spec broker.Consumer) (broker.Stream, error) {
	s := &consumer{Consumer: spec, channel: c, changed: sync.NewCond(&c.broker.mu)}
	return s.next, c.do(func() (err error) {
		c.consumers = append(c.consumers, s)
		if spec.Queue == wire.DirectReplyTo {
			c.replyAddress = wire.DirectReplyTo + "." + broker.NewID()
			c.broker.callers[c.replyAddress] = s
			return nil
		}
		q, err := c.queue(spec.Queue)
		switch {
		case err != nil:
			return err
		case spec.Prefetch == 0:
			return c.broker.unmodelled("auto-ack")
		case spec.Exclusive && (q.quorum() || q.singleActive()):
			return c.broker.unmodelled("an exclusive consumer of the quorum or single-active-consumer queue %q", q.name)
		case len(q.consumers) > 0 && (spec.Exclusive || q.consumers[0].Exclusive):
			return refuse(broker.AccessRefused, "ACCESS_REFUSED - the queue '%s' is in exclusive use", q.name)
		}
		s.queue, q.consumers = q, append(q.consumers, s)
		q.dispatch()
		return nil
	})
}

func (c *channel) Cancel(tag string) error {
	return c.do(func() error {
		for _, s := range c.consumers {
			if s.Tag == tag {
				s.cancel()
			}
		}
		return nil
	})
}

func (s *consumer) next(d *broker.Delivery) bool {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for len(s.inbox) == 0 && !s.ended {
		s.changed.Wait()
	}
	if len(s.inbox) == 0 {
		return false
	}
	*d, s.inbox = s.inbox[0], s.inbox[1:]
	return true
}

func (s *consumer) push(d broker.Delivery) {
	s.inbox = append(s.inbox, d)
	s.changed.Signal()
}

func (s *consumer) cancel() {
	if s.ended {
		return
	}
	s.ended = true
	s.changed.Signal()
	q := s.queue
	if q == nil || q.deleted {
		return
	}
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == s })
	switch {
	case len(q.consumers) == 0 && q.settings.autoDelete:
		q.broker.deleteQueue(q)
	// What a closing channel holds goes back first, or a standby would overtake.
	case s.channel.err == nil || s.holding == 0:
		q.dispatch()
	}
}

func (c *channel) Get(name string) (d broker.Delivery, found bool, err error) {
	err = c.onQueue(name, func(q *queue) error {
		if found = len(q.ready) > 0; found {
			d = c.take(q, nil)
			q.dispatch()
		}
		return nil
	})
	return d, found, err
}

// take hands over the first message of q.
func (c *channel) take(q *queue, s *consumer) broker.Delivery {
	it := q.pop()
	c.lastTag++
	c.unsettled = append(c.unsettled, held{c.lastTag, it, q, s})
	d := delivery(it.Publishing)
	d.Tag, d.Redelivered = c.lastTag, it.returned > 0
	if q.quorum() && d.Redelivered {
		d.Headers = wire.With(d.Headers, message.Headers{wire.DeliveryCount: it.returned})
	}
	return d
}

func delivery(p broker.Publishing) broker.Delivery {
	return broker.Delivery{Message: Clone(p.Message), Exchange: p.Exchange, RoutingKey: p.RoutingKey}
}

func (c *channel) Ack(tag uint64, multiple bool) error  { return c.settle(tag, multiple, Acked) }
func (c *channel) Nack(tag uint64, multiple bool) error { return c.settle(tag, multiple, Nacked) }

func (c *channel) Reject(tag uint64, requeue bool) error {
	if requeue {
		return c.settle(tag, false, Requeued)
	}
	return c.settle(tag, false, Died)
}

func (c *channel) settle(tag uint64, multiple bool, how Kind) error {
	return c.tell(func() error {
		last, found := slices.BinarySearchFunc(c.unsettled, tag, func(h held, tag uint64) int { return cmp.Compare(h.tag, tag) })
		if !found {
			return refuse(broker.PreconditionFailed, "PRECONDITION_FAILED - unknown delivery tag %d", tag)
		}
		first := last
		if multiple {
			first = 0
		}
		settled := slices.Clone(c.unsettled[first : last+1])
		c.unsettled = slices.Delete(c.unsettled, first, last+1)
		release(settled, how)
		return nil
	})
}

// release settles all the deliveries before any queue sends more.
func release(deliveries []held, how Kind) {
	for _, h := range deliveries {
		if h.consumer != nil {
			h.consumer.holding--
		}
		h.queue.settle(h.item, how)
	}
	for _, h := range deliveries {
		h.queue.dispatch()
	}
}
