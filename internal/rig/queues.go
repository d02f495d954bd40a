package rig

import (
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Name is Endpoint.Name on the shared broker.
func Name(t testing.TB) string {
	t.Helper()
	return Broker(t).Name(t)
}

// Queue is Endpoint.Queue on the shared broker.
func Queue(t testing.TB, args amqp.Table) string {
	t.Helper()
	return Broker(t).Queue(t, args)
}

// Channel is Endpoint.Channel on the shared broker.
func Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	return Broker(t).Channel(t)
}

// Depth is Endpoint.Depth on the shared broker.
func Depth(t testing.TB, queue string) int {
	t.Helper()
	return Broker(t).Depth(t, queue)
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

// Name returns a name that no other test has, and declares nothing. The queue
// and the exchange of that name, and <name>.dlq, are deleted at cleanup.
func (e Endpoint) Name(t testing.TB) string {
	test := notAlphanumeric.ReplaceAllString(t.Name(), "-")
	name := test[:min(len(test), 60)] + "-" + strings.ToLower(rand.Text()[:10])
	t.Cleanup(func() {
		// The test may have killed the node, or left the queue exclusive.
		err := e.withChannel(func(ch *amqp.Channel) error {
			if err := ch.ExchangeDelete(name, false, false); err != nil {
				return err
			}
			if _, err := ch.QueueDelete(name+".dlq", false, false, false); err != nil {
				return err
			}
			_, err := ch.QueueDelete(name, false, false, false)
			return err
		})
		if err != nil {
			t.Logf("leaving %s behind: %v", name, err)
		}
	})
	return name
}

// Queue declares a durable queue under a new Name. args may be nil.
func (e Endpoint) Queue(t testing.TB, args amqp.Table) string {
	t.Helper()
	name := e.Name(t)
	err := e.withChannel(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, args)
		return err
	})
	if err != nil {
		t.Fatalf("declaring %s: %v", name, err)
	}
	return name
}

// Channel opens a channel on a connection of its own, closed at cleanup.
func (e Endpoint) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	conn, err := e.dial()
	if err != nil {
		t.Fatalf("connecting to %s: %v", e.Addr(), err)
	}
	t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatalf("opening a channel: %v", err)
	}
	return ch
}

// Version returns the broker's version, such as 4.2.5.
func (e Endpoint) Version(t testing.TB) string {
	t.Helper()
	conn, err := e.dial()
	if err != nil {
		t.Fatalf("connecting to %s: %v", e.Addr(), err)
	}
	defer hangUp(conn)
	version, _ := conn.Properties["version"].(string)
	return version
}

// Depth returns how many messages are ready in the queue, not counting unacked
// ones, or -1 if there is no such queue.
func (e Endpoint) Depth(t testing.TB, queue string) int {
	t.Helper()
	var q amqp.Queue
	err := e.withChannel(func(ch *amqp.Channel) (err error) {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return -1
	}
	if err != nil {
		t.Fatalf("inspecting %s: %v", queue, err)
	}
	return q.Messages
}

// withChannel holds no connection between calls, so goleak finds none of ours.
func (e Endpoint) withChannel(use func(*amqp.Channel) error) error {
	conn, err := e.dial()
	if err != nil {
		return err
	}
	defer hangUp(conn)
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(ch)
}

// hangUp has a deadline because a blocked or stalled connection never answers.
func hangUp(conn *amqp.Connection) { _ = conn.CloseDeadline(time.Now().Add(2 * time.Second)) }
