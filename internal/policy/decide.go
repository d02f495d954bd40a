package policy

import (
	"math"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/handler"
)

// Result is how one attempt ended.
type Result struct {
	Kind handler.Kind
	Err  error
	// Attempt counts from 1.
	Attempt int
	// Deliveries is how often the broker had handed the message out before.
	Deliveries int
	// Interrupted says that we had cancelled the call: a stop or a lost channel.
	Interrupted bool
	// WantsRequeue says that the handler itself asked for a requeue.
	WantsRequeue bool
}

// Action is what to do with a delivery.
type Action uint8

// The actions.
const (
	Ack Action = iota
	// GoBack leaves the delivery to its closing channel, with no attempt counted.
	GoBack
	// Requeue rejects the delivery back to its queue, after a pause.
	Requeue
	// RetryInPlace calls the handler again, after the delay.
	RetryInPlace
	// RetryInQueue has the broker hold a copy for the delay.
	RetryInQueue
	// GiveUp parks or rejects.
	GiveUp
	// Drop forgets a failed message that was acked before the call.
	Drop
)

// Decide maps a result to an action, and for a retry its delay. Every handler
// kind goes through it.
func (q *Queue) Decide(r Result) (Action, time.Duration) {
	s := &q.Settings
	switch {
	case r.Err == nil:
		return Ack, 0
	case r.Interrupted && s.AcknowledgeMode != config.AckNone:
		return GoBack, 0
	case handler.AsPermanent(r.Err) != nil:
		return GiveUp, 0
	case s.AcknowledgeMode == config.AckNone && r.Kind == handler.Reply:
		return GiveUp, 0
	case s.AcknowledgeMode == config.AckNone:
		return Drop, 0
	case r.WantsRequeue:
	case s.Retry.Enabled && r.Attempt >= s.Retry.MaxAttempts:
		return GiveUp, 0
	case q.retriesInQueue():
		return RetryInQueue, RetryDelay(s.Retry, r.Attempt)
	case s.Retry.Enabled:
		return RetryInPlace, RetryDelay(s.Retry, r.Attempt)
	case r.Kind == handler.Reply, !s.DefaultRequeueRejected:
		return GiveUp, 0
	case r.Kind == handler.Ordered:
		return RetryInPlace, RequeueDelay(s.RequeueDelay, r.Attempt)
	}
	if q.NearLimit(r.Deliveries + 1) {
		return GiveUp, 0
	}
	return Requeue, 0
}

// RetryDelay is the wait after the given attempt has failed. It has no jitter,
// as it names a queue.
func RetryDelay(r config.Retry, attempt int) time.Duration {
	return grow(r.InitialInterval, r.Multiplier, attempt-1, r.MaxInterval)
}

// RequeueDelay is the pause after a message's nth failure.
func RequeueDelay(d config.RequeueDelay, n int) time.Duration { return grow(d.Initial, 2, n-1, d.Max) }

func grow(initial time.Duration, factor float64, times int, ceiling time.Duration) time.Duration {
	if initial <= 0 {
		return 0
	}
	return time.Duration(min(float64(initial)*math.Pow(factor, float64(times)), float64(max(initial, ceiling))))
}
