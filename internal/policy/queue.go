// Package policy decides what becomes of a delivery. It does no I/O.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// Queue is how one handler treats one queue.
type Queue struct {
	Name     string
	Settings config.Settings
	// Declared is the queue's entry under topology, or nil.
	Declared *config.Queue
	// Temporary queues get no dead-letter or retry queues, which would outlive them.
	Temporary bool
	// Rejects says that giving up is basic.reject, and not a copy to Parking.
	Rejects bool
	// These are as far as topology tells.
	HasDeadLetterExchange, SingleActive, Classic bool
	// Parking is the dead-letter queue, as we declare it if it is missing.
	Parking config.Queue

	// limit is the delivery limit, or -1.
	limit                 int
	deadExchange, deadKey string
}

// For returns the policy of a queue. temporary is what the caller knows beyond
// the topology.
func For(t config.Topology, s config.Settings, name string, temporary bool) *Queue {
	q := &Queue{Name: name, Settings: s, limit: s.DeliveryLimit}
	q.Temporary = temporary || strings.HasPrefix(name, "amq.gen-") || strings.HasPrefix(name, "spring.gen-")
	if declared, ok := t.Queue(name); ok {
		q.learn(declared)
	}
	parking := s.DeadLetterQueue
	if parking == "" || parking == name { // parking on itself would loop
		parking = name + ".dlq"
	}
	q.Parking = ownQueue(parking, config.Arguments{
		// Listing parked messages counts as delivering them.
		"x-delivery-limit": int64(math.MaxInt32),
	})
	auto := s.DeadLetter == config.DeadLetterAuto
	q.Rejects = s.DeadLetter == config.DeadLetterReject ||
		auto && (q.HasDeadLetterExchange || !s.DefaultRequeueRejected) ||
		q.Temporary && s.DeadLetterQueue == ""
	return q
}

// SettingsOf returns the settings of the first handler that the configuration
// puts on a queue, else those of every handler.
func SettingsOf(l config.Listener, queue string) config.Settings {
	for _, name := range slices.Sorted(maps.Keys(l.Handlers)) {
		if queues := l.Handlers[name].Queues; slices.Contains(queues, queue) || len(queues) == 0 && name == queue {
			return l.For(name)
		}
	}
	return l.Simple
}

func (q *Queue) learn(declared config.Queue) {
	args := declared.AllArguments()
	q.Declared = &declared
	q.Temporary = q.Temporary || declared.Exclusive || declared.AutoDelete
	q.deadExchange, q.HasDeadLetterExchange = args["x-dead-letter-exchange"].(string)
	q.deadKey, _ = args["x-dead-letter-routing-key"].(string)
	q.SingleActive = args["x-single-active-consumer"] != nil && args["x-single-active-consumer"] != false
	// The broker applies the lower of an argument and a policy.
	if limit, ok := args["x-delivery-limit"].(int64); ok {
		unset := q.limit < 0 || q.limit == config.Default().Listener.Simple.DeliveryLimit
		if unset || limit >= 0 && limit < int64(q.limit) {
			q.limit = int(min(limit, math.MaxInt32))
		}
	}
	if q.Classic = q.Temporary || args["x-queue-type"] == string(config.Classic); q.Classic {
		q.limit = -1
	}
}

// CanReject reports whether to give up a delivery with basic.reject. A retried or
// replayed copy has its queue's name for a key, under which the dead-letter
// exchange might drop it.
func (q *Queue) CanReject(o wire.Origin, key string) bool {
	return q.Rejects && (key == o.RoutingKey || q.deadKey != "")
}

// DeadLetterRoute returns where a reject of the original would have gone, if
// the policy is to reject and topology tells.
func (q *Queue) DeadLetterRoute(o wire.Origin) (exchange, key string, ok bool) {
	return q.deadExchange, cmp.Or(q.deadKey, o.RoutingKey), q.Rejects && q.HasDeadLetterExchange
}

// ownQueue describes a queue that we create. It is a quorum queue, so that what
// waits in it survives the loss of a node. Its name and arguments are a stored
// format.
func ownQueue(name string, args config.Arguments) config.Queue {
	return config.Queue{Name: name, Type: config.Quorum, Arguments: args}
}

// Waiting returns the queue where messages wait out one retry delay. Only with
// these arguments does the broker dead-letter at least once.
func (q *Queue) Waiting(delay time.Duration) config.Queue {
	ms := max(1, delay.Milliseconds())
	return ownQueue(fmt.Sprintf("%s.retry.%d", q.Name, ms), config.Arguments{
		"x-message-ttl":             ms,
		"x-dead-letter-exchange":    "",
		"x-dead-letter-routing-key": q.Name,
		"x-dead-letter-strategy":    "at-least-once",
		"x-overflow":                "reject-publish",
	})
}

// WaitingQueues returns all the retry queues that q may use.
func (q *Queue) WaitingQueues() (all []config.Queue) {
	r := q.Settings.Retry
	if !q.retriesInQueue() {
		return nil
	}
	for attempt := 1; attempt < r.MaxAttempts; attempt++ {
		delay := RetryDelay(r, attempt)
		if w := q.Waiting(delay); len(all) == 0 || w.Name != all[len(all)-1].Name {
			all = append(all, w)
		}
		if delay == RetryDelay(r, r.MaxAttempts-1) {
			break
		}
	}
	return all
}

func (q *Queue) retriesInQueue() bool {
	return q.Settings.Retry.Enabled && q.Settings.Retry.Mode == config.RetryQueue && !q.Temporary
}

// Deliveries returns how often a quorum queue has handed a message out before.
// On a first delivery the header can only be a stale one from another queue.
func Deliveries(h message.Headers, redelivered bool) int {
	if !redelivered {
		return 0
	}
	return wire.Count(h[wire.DeliveryCount])
}

// NearLimit reports whether a message that was handed out this often before
// must be given up now. The margin allows for crashes while giving it up.
func (q *Queue) NearLimit(deliveries int) bool {
	return q.limit >= 0 && deliveries >= max(1, q.limit-min(3, q.limit/4))
}

// LimitError is the cause of giving up a message on arrival.
func (q *Queue) LimitError(deliveries int) error {
	return fmt.Errorf("delivered %d times without being acked, close to the delivery-limit of %d", deliveries, q.limit)
}
