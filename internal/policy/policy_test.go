package policy_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/listener"
)

func queue(declared config.Queue, change func(*config.Settings)) *policy.Queue {
	s := config.Default().Listener.Simple
	if change != nil {
		change(&s)
	}
	declared.Name = "q"
	return policy.For(config.Topology{Queues: []config.Queue{declared}}, s, "q", false)
}

func retry(mode config.RetryMode) func(*config.Settings) {
	return func(s *config.Settings) {
		s.Retry = config.Retry{Enabled: true, MaxAttempts: 5, InitialInterval: time.Second, Multiplier: 3, MaxInterval: 5 * time.Second, Mode: mode}
	}
}

func TestDecide(t *testing.T) {
	failure := errors.New("failure")
	permanent := fmt.Errorf("wrapped: %w", errors.Join(failure, listener.Permanent(failure)))
	noRequeue := func(s *config.Settings) { s.DefaultRequeueRejected = false }
	none := func(s *config.Settings) { retry(config.RetryInPlace)(s); s.AcknowledgeMode = config.AckNone }
	for name, c := range map[string]struct {
		settings func(*config.Settings)
		result   policy.Result
		want     policy.Action
		delay    time.Duration
	}{
		"nil, even if interrupted": {nil, policy.Result{Interrupted: true}, policy.Ack, 0},
		"error":                    {nil, policy.Result{Err: failure, Attempt: 99}, policy.Requeue, 0},
		"interrupted":              {retry(config.RetryQueue), policy.Result{Err: permanent, Interrupted: true}, policy.GoBack, 0},
		"permanent":                {retry(config.RetryInPlace), policy.Result{Err: permanent, Attempt: 1}, policy.GiveUp, 0},
		"one permanent item":       {nil, policy.Result{Err: listener.Failed(map[int]error{0: permanent})}, policy.Requeue, 0},
		"below the limit":          {nil, policy.Result{Err: failure, Deliveries: 15}, policy.Requeue, 0},
		"near the limit":           {nil, policy.Result{Err: failure, Deliveries: 16}, policy.GiveUp, 0},
		"no limit":                 {func(s *config.Settings) { s.DeliveryLimit = -1 }, policy.Result{Err: failure, Deliveries: 99}, policy.Requeue, 0},
		"no requeue":               {noRequeue, policy.Result{Err: failure}, policy.GiveUp, 0},
		"asked to requeue":         {noRequeue, policy.Result{Err: failure, WantsRequeue: true}, policy.Requeue, 0},
		"asked near the limit":     {nil, policy.Result{Err: failure, WantsRequeue: true, Deliveries: 16}, policy.GiveUp, 0},
		"retry":                    {retry(config.RetryInPlace), policy.Result{Err: failure, Attempt: 2}, policy.RetryInPlace, 3 * time.Second},
		"retry at its ceiling":     {retry(config.RetryQueue), policy.Result{Err: failure, Attempt: 4}, policy.RetryInQueue, 5 * time.Second},
		"retries spent":            {retry(config.RetryQueue), policy.Result{Err: failure, Attempt: 5}, policy.GiveUp, 0},
		"Ordered":                  {nil, policy.Result{Kind: handler.Ordered, Err: failure, Attempt: 3}, policy.RetryInPlace, 400 * time.Millisecond},
		"Ordered for long":         {nil, policy.Result{Kind: handler.Ordered, Err: failure, Attempt: 1e6}, policy.RetryInPlace, 30 * time.Second},
		"Reply":                    {nil, policy.Result{Kind: handler.Reply, Err: failure}, policy.GiveUp, 0},
		"Reply under none":         {none, policy.Result{Kind: handler.Reply, Err: failure}, policy.GiveUp, 0},
		"none":                     {none, policy.Result{Err: failure, Attempt: 1}, policy.Drop, 0},
	} {
		if got, delay := queue(config.Queue{}, c.settings).Decide(c.result); got != c.want || delay != c.delay {
			t.Errorf("%s: got %v after %v, want %v after %v", name, got, delay, c.want, c.delay)
		}
	}
}

func TestTheGuardComesBeforeEveryLimit(t *testing.T) {
	for limit := 1; limit < 60; limit++ {
		q := queue(config.Queue{Type: config.Quorum, Arguments: config.Arguments{"x-delivery-limit": limit}}, nil)
		if !q.NearLimit(limit) || q.NearLimit(0) || limit > 5 && q.NearLimit(limit-4) {
			t.Errorf("limit %d", limit)
		}
	}
}

func TestWhoRejects(t *testing.T) {
	dlx := config.Queue{DeadLetterExchange: new("")}
	for name, c := range map[string]struct {
		queue *policy.Queue
		want  bool
	}{
		"default":              {queue(config.Queue{}, nil), false},
		"dead-letter exchange": {queue(dlx, nil), true},
		"park all the same":    {queue(dlx, func(s *config.Settings) { s.DeadLetter = config.DeadLetterPark }), false},
		"no requeue":           {queue(config.Queue{}, func(s *config.Settings) { s.DefaultRequeueRejected = false }), true},
		"temporary":            {queue(config.Queue{AutoDelete: true}, nil), true},
		"temporary, named DLQ": {queue(config.Queue{AutoDelete: true}, func(s *config.Settings) { s.DeadLetterQueue = "all" }), false},
	} {
		if c.queue.Rejects != c.want {
			t.Errorf("%s: Rejects is %v", name, c.queue.Rejects)
		}
	}
}

// These names and arguments are a stored format.
func TestOurQueues(t *testing.T) {
	q := queue(config.Queue{}, retry(config.RetryQueue))
	var got []string
	for _, w := range q.WaitingQueues() {
		got = append(got, w.Name)
	}
	if !slices.Equal(got, []string{"q.retry.1000", "q.retry.3000", "q.retry.5000"}) {
		t.Errorf("the retry queues are %v", got)
	}
	waiting := config.Arguments{"x-queue-type": "quorum", "x-message-ttl": int64(1000), "x-dead-letter-exchange": "",
		"x-dead-letter-routing-key": "q", "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"}
	if got := q.Waiting(time.Second).AllArguments(); !reflect.DeepEqual(got, waiting) {
		t.Errorf("a retry queue has %v", got)
	}
	parking := config.Arguments{"x-queue-type": "quorum", "x-delivery-limit": int64(2147483647)}
	if got := q.Parking.AllArguments(); q.Parking.Name != "q.dlq" || !reflect.DeepEqual(got, parking) {
		t.Errorf("%s has %v", q.Parking.Name, got)
	}
}
