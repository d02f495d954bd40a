package main

import (
	"context"
	"encoding/json"
	"strconv"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill"
	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"
)

// leanMarshaler spares Watermill its headers, and sends what the others send.
type leanMarshaler struct{}

func (leanMarshaler) Marshal(m *message.Message) (amqp.Publishing, error) {
	return publishing(m.UUID, m.Payload), nil
}

func (leanMarshaler) Unmarshal(d amqp.Delivery) (*message.Message, error) {
	return message.NewMessage(d.MessageId, d.Body), nil
}

// noTopology spares each subscription a declare, which the others do not make.
type noTopology struct{ wmamqp.TopologyBuilder }

func (noTopology) BuildTopology(*amqp.Channel, wmamqp.BuildTopologyParams, wmamqp.Config, watermill.LoggerAdapter) error {
	return nil
}

// watermillConsumer reads the subscriptions directly, which is cheaper than a
// Router. A subscription hands out one message at a time, so each worker needs
// its own, with its share of the window rounded up. The default prefetch is 1.
func watermillConsumer(r *run) (func() error, error) {
	cfg := wmamqp.NewDurableQueueConfig(r.endpoint.URL())
	cfg.TopologyBuilder = noTopology{}
	if r.Window > 0 {
		cfg.Marshaler = leanMarshaler{}
		cfg.Consume.Qos.PrefetchCount = (r.Window + r.Workers - 1) / r.Workers
	}
	sub, err := wmamqp.NewSubscriber(cfg, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}
	r.later(func() { sub.Close() })
	latest := make([]atomic.Pointer[message.Message], len(r.Queues)*r.Workers)
	err = together(len(latest), func(n int) error {
		messages, err := sub.Subscribe(context.Background(), r.Queues[n/r.Workers])
		if err != nil {
			return err
		}
		go func() {
			for m := range messages {
				i := r.handle(m.Payload)
				m.Ack()
				latest[n].Store(m)
				r.mark(i)
			}
		}()
		return nil
	})
	// Close sleeps for 100 ms, so it stays off the clock. A message's context ends
	// once its ack is written.
	return func() error {
		for n := range latest {
			if m := latest[n].Load(); m != nil {
				<-m.Context().Done()
			}
		}
		return r.acksRead(sub.Connection())
	}, err
}

// watermillSender pools a channel for each caller, as a channel has only one
// send in flight. Watermill sets mandatory, but cannot report a return.
func watermillSender(r *run) (func(int, order) error, error) {
	cfg := wmamqp.NewDurableQueueConfig(r.endpoint.URL())
	cfg.Marshaler = leanMarshaler{}
	cfg.Publish.Mandatory, cfg.Publish.ConfirmDelivery, cfg.Publish.ChannelPoolSize = true, true, r.Callers
	pub, err := wmamqp.NewPublisher(cfg, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}
	r.later(func() { pub.Close() })
	return func(_ int, o order) error {
		body, err := json.Marshal(o)
		if err != nil {
			return err
		}
		return pub.Publish(r.Queues[0], message.NewMessage(strconv.Itoa(o.ID), body))
	}, nil
}
