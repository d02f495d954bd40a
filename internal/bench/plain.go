package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// inFlight bounds a pipeline's unconfirmed sends, as the template does.
	inFlight    = 1024
	consumerTag = "bench"
)

func (r *run) dial() (*amqp.Connection, error) {
	conn, err := amqp.Dial(r.endpoint.URL())
	if err == nil {
		r.later(func() { conn.Close() })
	}
	return conn, err
}

// subscribe opens a channel with r's window. amqp091-go's default is no limit.
func (r *run) subscribe(conn *amqp.Connection, queue string, autoAck bool) (*amqp.Channel, <-chan amqp.Delivery, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, nil, err
	}
	if !autoAck {
		if err := ch.Qos(r.Window, 0, false); err != nil {
			return nil, nil, err
		}
	}
	deliveries, err := ch.Consume(queue, consumerTag, autoAck, false, false, false, nil)
	return ch, deliveries, err
}

// plainConsumer acks each message. With autoAck it is the ceiling instead, which
// has no window either.
func plainConsumer(autoAck bool) consumer {
	return func(r *run) (func() error, error) {
		conn, err := r.dial()
		if err != nil {
			return nil, err
		}
		channels := make([]*amqp.Channel, len(r.Queues))
		// The broker answers a cancel after the acks before it. A close would not
		// do, as it drops those that a busy quorum queue has yet to take.
		stop := func() error {
			return together(len(channels), func(n int) error { return channels[n].Cancel(consumerTag, false) })
		}
		return stop, together(len(channels), func(n int) error {
			ch, deliveries, err := r.subscribe(conn, r.Queues[n], autoAck)
			if err != nil {
				return err
			}
			channels[n] = ch
			for range r.Workers {
				go func() {
					for d := range deliveries {
						if i := r.handle(d.Body); autoAck || r.ok(d.Ack(false)) {
							r.mark(i)
						}
					}
				}()
			}
			return nil
		})
	}
}

// publishing has the properties that the template sets, with a cheaper id.
func publishing(id string, body []byte) amqp.Publishing {
	return amqp.Publishing{ContentType: "application/json", DeliveryMode: amqp.Persistent, MessageId: id, Body: body}
}

func encode(o order) (amqp.Publishing, error) {
	body, err := json.Marshal(o)
	return publishing(strconv.Itoa(o.ID), body), err
}

// confirmChannels opens n channels in confirm mode, on a new connection. A
// returned message fails the run, which is cheaper than finding its sender.
func (r *run) confirmChannels(n int) ([]*amqp.Channel, error) {
	conn, err := r.dial()
	if err != nil {
		return nil, err
	}
	channels := make([]*amqp.Channel, n)
	for i := range channels {
		if channels[i], err = conn.Channel(); err != nil {
			return nil, err
		}
		if err := channels[i].Confirm(false); err != nil {
			return nil, err
		}
		returns := channels[i].NotifyReturn(make(chan amqp.Return, 1))
		go func() {
			for returned := range returns {
				r.fail(fmt.Errorf("a message was returned: %s", returned.ReplyText))
			}
		}()
	}
	return channels, nil
}

// publish sends an order, and returns the wait for its confirm.
func publish(ch *amqp.Channel, key string, mandatory bool, o order, adjust func(*amqp.Publishing)) (func() error, error) {
	p, err := encode(o)
	if err != nil {
		return nil, err
	}
	if adjust != nil {
		adjusted := p // a copy, so that only this path pays for the pointer
		adjust(&adjusted)
		p = adjusted
	}
	confirm, err := ch.PublishWithDeferredConfirm("", key, mandatory, false, p)
	return func() error {
		if !confirm.Wait() {
			return errors.New("a message was not confirmed")
		}
		return nil
	}, err
}

func confirmed(wait func() error, err error) error {
	if err != nil {
		return err
	}
	return wait()
}

// plainSender shares n channels among the callers.
func plainSender(n int) sender {
	return func(r *run) (func(int, order) error, error) {
		channels, err := r.confirmChannels(n)
		return func(caller int, o order) error {
			return confirmed(publish(channels[caller%n], r.Queues[0], true, o, nil))
		}, err
	}
}

func plainPipeline(r *run) (func([]order) error, error) {
	channels, err := r.confirmChannels(1)
	return func(orders []order) error {
		return pipeline(orders, func(o order) (func() error, error) { return publish(channels[0], r.Queues[0], true, o, nil) })
	}, err
}

// pipeline starts each send once the one inFlight before it is confirmed.
func pipeline(orders []order, start func(order) (wait func() error, err error)) (err error) {
	var waits [inFlight]func() error
	for i := range len(orders) + inFlight {
		wait := &waits[i%inFlight]
		if *wait != nil {
			if err := (*wait)(); err != nil {
				return err
			}
		}
		if i < len(orders) {
			if *wait, err = start(orders[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// plainServer echoes requests, and acks each once its reply is confirmed.
func (r *run) plainServer() (stop func(), err error) {
	conn, err := r.dial()
	if err != nil {
		return nil, err
	}
	_, requests, err := r.subscribe(conn, r.Queues[0], false)
	if err != nil {
		return nil, err
	}
	out, err := r.confirmChannels(1)
	if err != nil {
		return nil, err
	}
	var served sync.WaitGroup
	served.Add(r.Count)
	for range r.Workers {
		go func() {
			for d := range requests {
				var o order
				_ = r.ok(json.Unmarshal(d.Body, &o)) &&
					r.ok(confirmed(publish(out[0], d.ReplyTo, false, o, func(p *amqp.Publishing) { p.CorrelationId = d.CorrelationId }))) &&
					r.ok(d.Ack(false))
				served.Done()
			}
		}()
	}
	return served.Wait, nil
}

// plainRequesting gives each caller a channel, so replies need no routing.
func plainRequesting() task {
	const replyTo = "amq.rabbitmq.reply-to"
	return task{run: func(r *run) error {
		stop, err := r.plainServer()
		if err != nil {
			return err
		}
		channels, err := r.confirmChannels(r.Callers)
		if err != nil {
			return err
		}
		replies := make([]<-chan amqp.Delivery, len(channels))
		for i, ch := range channels {
			if replies[i], err = ch.Consume(replyTo, "", true, false, false, false, nil); err != nil {
				return err
			}
		}
		nth := orderMaker(r.Bytes)
		// The request expires as the template's does, after the default reply-timeout.
		address := func(p *amqp.Publishing) { p.ReplyTo, p.CorrelationId, p.Expiration = replyTo, p.MessageId, "5000" }
		if err := r.timedCalls(func(caller, i int) error {
			// As in the template, a reply that comes before the confirm stands in for it.
			if _, err := publish(channels[caller], r.Queues[0], true, nth(i), address); err != nil {
				return err
			}
			reply := <-replies[caller]
			return matches(r.handle(reply.Body), i, nil)
		}); err != nil {
			return err
		}
		stop()
		return nil
	}}
}
