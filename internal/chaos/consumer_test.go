package chaos

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
)

func TestDeletedQueueAffectsOneListener(t *testing.T) {
	t.Parallel()
	for _, kind := range queueTypes {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			ours, theirs, bystander := &sink{queue: rig.Name(t)}, &sink{queue: rig.Queue(t, ofType(kind))}, &sink{queue: rig.Queue(t, nil)}
			cfg := rig.Config(t)
			cfg.Topology = boundQueue(ours.queue)
			cfg.Topology.Queues[0].Type = config.QueueType(kind)
			s := start(t, cfg, ours.listener(), theirs.listener(), bystander.listener())

			deleteQueue(t, ours.queue)
			rig.Eventually(t, "our queue to be consumed again", func() bool { return s.log.Count("msg=consuming", ours.queue) == 2 })
			s.flowsVia(ours.queue, "", ours)

			deleteQueue(t, theirs.queue)
			s.awaitDown(theirs.queue, "NOT_FOUND")
			s.flows(bystander)
			if err := s.Ready(); mentions(err, bystander.queue) || mentions(err, "connection") {
				t.Errorf("Ready blames more than the one listener: %v", err)
			}
			if rig.Depth(t, theirs.queue) != -1 {
				t.Error("another service's queue was declared")
			}
			_, err := rig.Channel(t).QueueDeclare(theirs.queue, true, false, false, false, ofType(kind))
			must(t, err)
			s.flows(theirs)
			s.awaitReady()
			if s.log.Count("msg=consuming", bystander.queue) != 1 || s.log.Has("connection lost") {
				t.Error("the bystander was disturbed")
			}
		})
	}
}

// Delivery tags start again on each channel, so the stale ack has the tag of the
// redelivery.
func TestStaleAckNeverReachesANewChannel(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	queue := rig.Queue(t, nil)
	ackers := make(chan listener.Acker, 8)
	s := start(t, cfg, listener.Manual(queue, func(_ context.Context, _ string, a listener.Acker) error { ackers <- a; return nil }))
	for range 3 {
		must(t, s.ConvertAndSend(t.Context(), "", queue, "x"))
	}
	rig.Eventually(t, "the deliveries", func() bool { return len(ackers) == 3 })
	proxy.Cut()
	rig.Eventually(t, "the redeliveries", func() bool { return len(ackers) == 6 })

	acks := tally(proxy, rig.BasicAck)
	for name, err := range map[string]error{"Ack": (<-ackers).Ack(), "Requeue": (<-ackers).Requeue(), "Reject": (<-ackers).Reject(nil)} {
		if err == nil {
			t.Errorf("a stale %s returned nil", name)
		}
	}
	must(t, (<-ackers).Ack())
	_, _ = byDeadline(t, "Stop", time.Second, s.Stop)
	rig.Eventually(t, "the two unsettled messages to go back", func() bool { return rig.Depth(t, queue) == 2 })
	if parked := rig.Depth(t, queue+".dlq"); acks.Load() != 1 || parked > 0 {
		t.Errorf("%d acks were sent and %d messages parked, want 1 and 0", acks.Load(), parked)
	}
}

func TestLostChannelCancelsTheCallAndCountsNoAttempt(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	cfg.Listener.Simple.Retry.Enabled, cfg.Listener.Simple.Retry.MaxAttempts = true, 1
	l := newLedger(t, rig.Queue(t, nil))
	s := start(t, cfg, listener.Func(l.queue, func(ctx context.Context, n int) error {
		if d, _ := listener.DeliveryFrom(ctx); d.Redelivered {
			return l.handle(ctx, n)
		}
		proxy.Cut()
		<-ctx.Done()
		return ctx.Err()
	}))
	l.fill(start(t, rig.Config(t)), 1)
	if b := l.audit(rig.Broker(t), s); b.handled != 1 || b.parked != 0 {
		t.Error(b)
	}
}

// From RabbitMQ 4.3 only a reject counts toward the delivery limit.
func TestFailureIsRejectedAndTheUntouchedIsNacked(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	queue := rig.Name(t)
	cfg.Topology.Queues = []config.Queue{{Name: queue, Type: config.Quorum}}
	cfg.Listener.Simple.Concurrency = 2 // one worker closes its channel instead, to keep the order
	var rejects, nacks, calls atomic.Int64
	proxy.Watch(func(m rig.Method, _ []byte) {
		if count := map[rig.Method]*atomic.Int64{rig.BasicReject: &rejects, rig.BasicNack: &nacks}[m]; count != nil {
			count.Add(1)
		}
	})
	opened, open := gate(t)
	s := start(t, cfg, listener.Func(queue, func(context.Context, int) error {
		if calls.Add(1) == 1 {
			return errors.New("failed")
		}
		<-opened
		return nil
	}))
	must(t, s.ConvertAndSend(t.Context(), "", queue, 0))
	rig.Eventually(t, "the second call", func() bool { return calls.Load() == 2 })
	if rejects.Load() != 1 || nacks.Load() != 0 {
		t.Fatalf("a failure sent %d rejects and %d nacks", rejects.Load(), nacks.Load())
	}
	newLedger(t, queue).fill(s, 5)
	rig.Eventually(t, "the prefetch", func() bool { return s.Stats()[queue].Unacked == 6 })
	paused := make(chan error, 1)
	go func() { paused <- s.Pause(t.Context()) }()
	rig.Eventually(t, "the pause to begin", func() bool { return s.Stats()[queue].Paused })
	open()
	must(t, <-paused)
	if rejects.Load() != 1 || nacks.Load() == 0 {
		t.Errorf("a pause left %d rejects and %d nacks", rejects.Load(), nacks.Load())
	}
}

func TestLockedExclusiveQueueIsRetried(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	k, bystander := &sink{queue: rig.Name(t)}, &sink{queue: rig.Queue(t, nil)}
	cfg.Topology.Queues = []config.Queue{{Name: k.queue, Exclusive: true, Transient: true}}
	// This stands for an old connection of ours that the broker has not yet dropped.
	lock := func() (unlock func()) {
		owner := rig.Channel(t)
		_, err := owner.QueueDeclare(k.queue, false, false, true, false, nil)
		must(t, err)
		return func() { _, _ = owner.QueueDelete(k.queue, false, false, false) }
	}
	time.AfterFunc(500*time.Millisecond, lock())
	s := start(t, cfg, k.listener(), bystander.listener())
	s.flows(k)

	unplug(proxy)
	rig.Eventually(t, "the queue to go with its connection", func() bool {
		_, err := rig.Channel(t).QueueDeclarePassive(k.queue, false, false, true, false, nil)
		return mentions(err, "NOT_FOUND")
	})
	unlock := lock()
	proxy.Accept()
	s.awaitDown(k.queue, "RESOURCE_LOCKED")
	s.flows(bystander)
	unlock()
	s.awaitReady()
	s.flows(k)
}

// The broker takes headers that amqp091-go cannot read, and each delivery of them
// ends the connection.
func TestUnreadableHeaders(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	k := &sink{queue: rig.Name(t)}
	cfg.Topology = boundQueue(k.queue)
	s := start(t, cfg, k.listener())
	headers := amqp.Table{}
	for range 40 {
		headers = amqp.Table{"deeper": headers}
	}
	dials, began := tally(proxy, rig.ConnectionOpen), time.Now()
	must(t, rig.Channel(t).Publish("", k.queue, false, false, amqp.Publishing{Headers: headers}))
	// The six shortest pauses add up to 1.575 s.
	rig.Eventually(t, "six reconnects, or the message to be given up", func() bool { return dials.Load() >= 6 || s.Stats()[k.queue].Parked > 0 })
	if took := time.Since(began); dials.Load() >= 6 && took < 1500*time.Millisecond {
		t.Errorf("six reconnects in %v", took)
	}
	if !s.log.Has("level=WARN", "header") && !s.log.Has("level=ERROR", "header") {
		t.Error("the log does not point to a message's headers")
	}
	deleteQueue(t, k.queue)
	rig.Eventually(t, "the queue to be back", func() bool { return rig.Depth(t, k.queue) == 0 && s.Ready() == nil })
	s.flows(k)
}

func TestBrokerTurnsAgainstUs(t *testing.T) {
	t.Parallel()
	node := rig.StartNode(t, "consumer_timeout = 1000", "channel_tick_interval = 200")
	ctl := func(t *testing.T, args ...string) {
		_, err := node.Ctl(args...)
		must(t, err)
	}
	for _, kind := range queueTypes {
		t.Run("consumer_timeout/"+kind, func(t *testing.T) {
			t.Parallel()
			l, bystander := newLedger(t, node.Queue(t, ofType(kind))), &sink{queue: node.Queue(t, nil)}
			var hung atomic.Bool
			s := start(t, node.Config(), bystander.listener(), listener.Func(l.queue, func(ctx context.Context, n int) error {
				if !hung.Swap(true) {
					<-ctx.Done()
					return ctx.Err()
				}
				return l.handle(ctx, n)
			}))
			l.fill(s, 10)
			if b := l.audit(node.Endpoint, s); b.handled != 10 {
				t.Error(b)
			}
			s.flows(bystander)
			if !s.log.Has("consumer lost", l.queue, "PRECONDITION_FAILED") || s.log.Has("consumer lost", bystander.queue) {
				t.Error("the log should have the broker's reason, for the one listener")
			}
		})
	}
	t.Run("refused login", func(t *testing.T) {
		t.Parallel()
		const password = "s3cret/of@the:test"
		account := node.Hmall()
		k := &sink{queue: "refused-login"}
		cfg := account.Config()
		cfg.Password, cfg.Topology = password, boundQueue(k.queue)
		_, err := byDeadline(t, "Start", time.Minute, build(t, cfg, k.listener()).Start)
		if !mentions(err, "refused the login") || errors.Is(err, context.DeadlineExceeded) || mentions(err, password) {
			t.Errorf("a first login should fail at once, without the password: %v", err)
		}

		ctl(t, "change_password", account.Username, password)
		s := start(t, cfg, k.listener())
		ctl(t, "change_password", account.Username, account.Password)
		ctl(t, "close_all_connections", "--vhost", account.VHost, "closed for maintenance")
		s.awaitDown("refused the login")
		// A send waits, as in any outage.
		_, err = byDeadline(t, "a send", 500*time.Millisecond, func(ctx context.Context) error { return s.ConvertAndSend(ctx, "", k.queue, "x") })
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a send: %v", err)
		}
		ctl(t, "change_password", account.Username, password)
		s.awaitReady()
		s.flows(k)
		if !s.log.Has("connection lost", "closed for maintenance") || strings.Contains(s.log.String(), password) {
			t.Error("the log should have the broker's reason, and no password")
		}
	})
}
