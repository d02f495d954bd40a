package broker

import (
	"cmp"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// amqpChannel is Channel over amqp091-go.
type amqpChannel struct {
	conn    *amqpConn
	ch      *amqp.Channel
	returns chan amqp.Return
	asking  sync.Mutex // amqp091-go mixes up the answers to concurrent calls
	done    chan struct{}
	err     error
}

func (c *amqpConn) Channel() (Channel, error) {
	ch := &amqpChannel{conn: c, done: make(chan struct{})}
	if err := c.timed(func() (err error) { ch.ch, err = c.conn.Channel(); return err }); err != nil {
		return nil, err
	}
	closes := ch.ch.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		ch.err = closeCause(<-closes)
		close(ch.done)
	}()
	return ch, nil
}

func (c *amqpChannel) ask(f func() error) error {
	c.asking.Lock()
	defer c.asking.Unlock()
	return c.conn.timed(f)
}

func (c *amqpChannel) DeclareQueue(q config.Queue, args map[string]any) (QueueInfo, error) {
	var got amqp.Queue
	err := c.ask(func() (err error) {
		got, err = c.ch.QueueDeclare(q.Name, !q.Transient, q.AutoDelete, q.Exclusive, false, toTable(args))
		return err
	})
	return QueueInfo(got), err
}

func (c *amqpChannel) InspectQueue(name string) (QueueInfo, error) {
	var got amqp.Queue
	err := c.ask(func() (err error) {
		got, err = c.ch.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	return QueueInfo(got), err
}

func (c *amqpChannel) PurgeQueue(name string) (n int, err error) {
	err = c.ask(func() (err error) { n, err = c.ch.QueuePurge(name, false); return err })
	return n, err
}

func (c *amqpChannel) DeleteQueue(name string, ifUnused, ifEmpty bool) (n int, err error) {
	err = c.ask(func() (err error) { n, err = c.ch.QueueDelete(name, ifUnused, ifEmpty, false); return err })
	return n, err
}

func (c *amqpChannel) DeclareExchange(e config.Exchange, args map[string]any) error {
	return c.ask(func() error {
		return c.ch.ExchangeDeclare(e.Name, cmp.Or(e.Type, "direct"), !e.Transient, e.AutoDelete, e.Internal, false, toTable(args))
	})
}

func (c *amqpChannel) InspectExchange(name string) error {
	return c.ask(func() error { return c.ch.ExchangeDeclarePassive(name, "direct", true, false, false, false, nil) })
}

func (c *amqpChannel) DeleteExchange(name string, ifUnused bool) error {
	return c.ask(func() error { return c.ch.ExchangeDelete(name, ifUnused, false) })
}

func (c *amqpChannel) Bind(b Binding) error {
	return c.ask(func() error {
		if b.ToExchange {
			return c.ch.ExchangeBind(b.Destination, b.Key, b.Source, false, toTable(b.Arguments))
		}
		return c.ch.QueueBind(b.Destination, b.Key, b.Source, false, toTable(b.Arguments))
	})
}

func (c *amqpChannel) Unbind(b Binding) error {
	return c.ask(func() error {
		if b.ToExchange {
			return c.ch.ExchangeUnbind(b.Destination, b.Key, b.Source, false, toTable(b.Arguments))
		}
		return c.ch.QueueUnbind(b.Destination, b.Key, b.Source, toTable(b.Arguments))
	})
}

func (c *amqpChannel) Consume(s Consumer) (Stream, error) {
	var deliveries <-chan amqp.Delivery
	err := c.ask(func() (err error) {
		if err = c.ch.Qos(s.Prefetch, 0, false); err == nil {
			deliveries, err = c.ch.Consume(s.Queue, s.Tag, s.Prefetch == 0, s.Exclusive, false, false, nil)
		}
		return err
	})
	return func(out *Delivery) bool {
		d, ok := <-deliveries
		fromDelivery(&d, out)
		return ok
	}, err
}

func (c *amqpChannel) Cancel(tag string) error {
	return c.ask(func() error { return c.ch.Cancel(tag, false) })
}

func (c *amqpChannel) Get(queue string) (out Delivery, found bool, err error) {
	var d amqp.Delivery
	err = c.ask(func() (err error) { d, found, err = c.ch.Get(queue, false); return err })
	fromDelivery(&d, &out)
	return out, found, err
}

func (c *amqpChannel) Confirm(returns int) error {
	c.returns = c.ch.NotifyReturn(make(chan amqp.Return, returns))
	return c.ask(func() error { return c.ch.Confirm(false) })
}

func (c *amqpChannel) Close() { _ = c.ask(c.ch.Close) }

func (c *amqpChannel) Publish(p *Publishing) (Confirm, error) {
	mode := amqp.Persistent
	if p.Transient {
		mode = amqp.Transient
	}
	// Only the deferred confirmation is exact: NotifyPublish can report a nack as an ack.
	confirm, err := c.ch.PublishWithDeferredConfirm(p.Exchange, p.RoutingKey, p.Mandatory, false, amqp.Publishing{
		Body: p.Body, Headers: toTable(p.Headers), DeliveryMode: mode, Priority: p.Priority,
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
		MessageId: p.MessageID, CorrelationId: p.CorrelationID, ReplyTo: p.ReplyTo, Expiration: p.Expiration,
		Type: p.Type, UserId: p.UserID, AppId: p.AppID, Timestamp: p.Timestamp,
	})
	if err != nil {
		return nil, translate(err)
	}
	return confirm, nil
}

func (c *amqpChannel) NextReturn() (message.Message, bool) {
	if len(c.returns) == 0 {
		return message.Message{}, false
	}
	r := <-c.returns
	return message.Message{MessageID: r.MessageId, Headers: fromTable(r.Headers)}, true
}

func (c *amqpChannel) Ack(tag uint64, multiple bool) error { return translate(c.ch.Ack(tag, multiple)) }

func (c *amqpChannel) Reject(tag uint64, requeue bool) error {
	return translate(c.ch.Reject(tag, requeue))
}

func (c *amqpChannel) Nack(tag uint64, multiple bool) error {
	return translate(c.ch.Nack(tag, multiple, true))
}

func (c *amqpChannel) Flush() {
	for wait := c.conn.socket.behind(0); wait != nil; wait = c.conn.socket.behind(0) {
		<-wait
	}
}

func (c *amqpChannel) Done() <-chan struct{} { return c.done }

func (c *amqpChannel) Err() error {
	if !c.ch.IsClosed() {
		return nil
	}
	<-c.done
	return c.err
}

func fromDelivery(d *amqp.Delivery, out *Delivery) {
	delete(d.Headers, wire.SendToken)
	*out = Delivery{
		Exchange: d.Exchange, RoutingKey: d.RoutingKey, Tag: d.DeliveryTag, Redelivered: d.Redelivered,
		Message: message.Message{
			Body: d.Body, Headers: fromTable(d.Headers), Transient: d.DeliveryMode != amqp.Persistent, Priority: d.Priority,
			ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
			MessageID: d.MessageId, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
			Type: d.Type, UserID: d.UserId, AppID: d.AppId, Timestamp: d.Timestamp,
		},
	}
}

// fromTable replaces amqp091-go's types with ours, in place.
func fromTable(t amqp.Table) map[string]any {
	for key, v := range t {
		t[key] = fromField(v)
	}
	return t
}

func fromField(v any) any {
	switch v := v.(type) {
	case amqp.Table:
		return fromTable(v)
	case amqp.Decimal:
		return message.Decimal(v)
	case []any:
		for i := range v {
			v[i] = fromField(v[i])
		}
	}
	return v
}

func toTable(m map[string]any) amqp.Table {
	if len(m) == 0 {
		return nil
	}
	t := make(amqp.Table, len(m))
	for key, v := range m {
		t[key] = toField(v)
	}
	return t
}

func toField(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return toTable(v)
	case message.Decimal:
		return amqp.Decimal(v)
	case []any:
		list := make([]any, len(v))
		for i := range v {
			list[i] = toField(v[i])
		}
		return list
	}
	return v
}
