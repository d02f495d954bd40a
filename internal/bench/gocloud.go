package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/rabbitpubsub"
)

// gocloudConsumer shares one subscription among a queue's workers. The default
// prefetch is no limit.
//
// The driver waits 50 ms for a batch that a window cannot fill, and sends no
// acks meanwhile. It has no setting for that, so it handles about one window
// every 50 ms.
func gocloudConsumer(r *run) (func() error, error) {
	conn, err := r.dial()
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	var opts rabbitpubsub.SubscriptionOptions
	if r.Window > 0 {
		opts.PrefetchCount = &r.Window
	}
	subs := make([]*pubsub.Subscription, len(r.Queues))
	for n, q := range r.Queues {
		subs[n] = rabbitpubsub.OpenSubscription(conn, q, &opts)
		for range r.Workers {
			go func() {
				for {
					m, err := subs[n].Receive(ctx)
					if err != nil {
						if r.left.Load() > 0 { // else it is the shutdown
							r.fail(err)
						}
						return
					}
					i := r.handle(m.Body)
					m.Ack()
					r.mark(i)
				}
			}()
		}
	}
	return func() error {
		// Shutdown writes the pending acks.
		if err := together(len(subs), func(n int) error { return subs[n].Shutdown(ctx) }); err != nil {
			return err
		}
		return r.acksRead(conn)
	}, nil
}

// gocloudSender shares n topics among the callers. A topic batches its callers'
// sends, always mandatory and confirmed, but has one batch in flight. Only
// BeforeSend can make a message persistent.
func gocloudSender(n int) sender {
	return func(r *run) (func(int, order) error, error) {
		conn, err := r.dial()
		if err != nil {
			return nil, err
		}
		topics := make([]*pubsub.Topic, n)
		for i := range topics {
			topics[i] = rabbitpubsub.OpenTopic(conn, "", &rabbitpubsub.TopicOptions{KeyName: "key"})
		}
		route := map[string]string{"key": r.Queues[0]}
		return func(caller int, o order) error {
			p, err := encode(o)
			if err != nil {
				return err
			}
			return topics[caller%n].Send(context.Background(), &pubsub.Message{
				Body: p.Body, Metadata: route,
				BeforeSend: func(as func(any) bool) error {
					var target *amqp.Publishing
					if !as(&target) {
						return errors.New("the driver has no Publishing")
					}
					*target = p
					return nil
				},
			})
		}, nil
	}
}
