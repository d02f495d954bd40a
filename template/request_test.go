package template_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/template"
)

// echo answers a request with its own body, as a plain client would.
func echo(t *testing.T, ch *amqp.Channel, d amqp.Delivery) {
	must(t, ch.Publish("", d.ReplyTo, false, false, amqp.Publishing{CorrelationId: d.CorrelationId, Body: d.Body}))
}

func TestManyRequestsInFlight(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	cfg.Template.ReplyTimeout, cfg.RequestedChannelMax = time.Minute, 3
	tp, q := open(t, cfg), rig.Queue(t, nil)
	const n = 200
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			var got int
			if err := tp.ConvertSendAndReceive(t.Context(), "", q, i, &got); err != nil || got != i {
				t.Errorf("request %d: %d, %v", i, got, err)
			}
		})
	}
	requests, ch := take(t, q, n), rig.Channel(t)
	if ms, _ := strconv.Atoi(requests[0].Expiration); ms < 30_000 || ms > 60_000 {
		t.Errorf("the request expires in %q", requests[0].Expiration)
	}
	for i := range requests {
		echo(t, ch, requests[n-1-i])
	}
	all.Wait()
	wantError(t, tp.ConvertSendAndReceive(t.Context(), "", rig.Name(t), 1, nil), template.ErrUnroutable)
	wantError(t, tp.ConvertSendAndReceive(t.Context(), "", q, 1, 2), template.ErrNotSent, "pointer")
}

func TestTimeoutsLeaveNothingAndLateRepliesAreDropped(t *testing.T) {
	cfg := rig.Config(t)
	cfg.Template.ReplyTimeout = time.Minute
	tp, q := open(t, cfg), rig.Queue(t, nil)
	ch := rig.Channel(t)
	requests, err := ch.Consume(q, "", true, false, false, false, nil)
	must(t, err)
	// The same correlation ids twice: one still registered would be refused.
	ask := func(ctx context.Context, i int, reply *int) error {
		return tp.ConvertSendAndReceive(ctx, "", q, i, reply, template.CorrelationID(strconv.Itoa(i%1000)), template.TTL(time.Hour))
	}
	roundTrip := func(i int) {
		done := make(chan error)
		var got int
		go func() { done <- ask(t.Context(), i, &got) }()
		echo(t, ch, <-requests)
		if err := <-done; err != nil || got != i {
			t.Fatalf("request %d: %d, %v", i, got, err)
		}
	}
	roundTrip(0)
	before := runtime.NumGoroutine()
	ctx, expire := context.WithCancelCause(t.Context())
	var all sync.WaitGroup
	for i := range 1000 {
		all.Go(func() {
			err := ask(ctx, i, new(int))
			wantError(t, err, template.ErrOutcomeUnknown)
			wantError(t, err, context.DeadlineExceeded)
		})
	}
	var late []amqp.Delivery
	for range 1000 {
		late = append(late, <-requests)
	}
	expire(context.DeadlineExceeded)
	all.Wait()
	for _, d := range late {
		if d.CorrelationId != "999" {
			echo(t, ch, d)
		}
	}
	roundTrip(1999) // its reply comes after all the late ones
	roundTrip(1000)
	rig.Eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= before })
}

func TestReplyTimeoutHoldsUnderALongerDeadline(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	cfg.Template.ReplyTimeout = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	q := rig.Queue(t, nil)
	wantError(t, open(t, cfg).ConvertSendAndReceive(ctx, "", q, 1, nil), context.DeadlineExceeded, "reply-timeout")
	awaitDepth(t, q, 0)
}
