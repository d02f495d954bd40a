package template_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

var errFailure = errors.New("failure")

func TestReceiveAcksOnlyAfterNil(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	receive := func(fn func(int) error) (bool, error) {
		return template.Receive(t.Context(), tp, q, func(_ context.Context, n int) error { return fn(n) })
	}
	if found, err := receive(nil); found || err != nil {
		t.Fatalf("from an empty queue: %v, %v", found, err)
	}
	must(t, tp.ConvertAndSend(t.Context(), "", q, 7))
	_, err := receive(func(int) error { return errFailure })
	wantError(t, err, errFailure)
	awaitDepth(t, q, 1)
	func() {
		defer func() { _ = recover() }()
		_, _ = receive(func(int) error { panic("panic") })
	}()
	awaitDepth(t, q, 1)
	got := 0
	if found, err := receive(func(n int) error { got = n; return nil }); !found || err != nil || got != 7 {
		t.Errorf("got %d, %v, %v", got, found, err)
	}

	must(t, tp.ConvertAndSend(t.Context(), "", q, "not a number"))
	_, err = receive(nil)
	wantError(t, err, nil, "cannot decode")
	must(t, template.SendAll(t.Context(), tp, "", q, []int{1, 2, 3}, template.Packed(3), template.Gzip()))
	var parts []int
	_, err = receive(func(n int) error {
		if parts = append(parts, n); n == 2 {
			return listener.Permanent(errFailure)
		}
		return nil
	})
	wantError(t, err, errFailure)
	if parked := take(t, q+".dlq", 2); !slices.Equal(parts, []int{1, 2, 3}) || string(parked[1].Body) != "2" {
		t.Errorf("got %v, and parked %q", parts, parked[1].Body)
	}
	must(t, tp.Close(t.Context()))
	awaitDepth(t, q, 0)
}

func TestReceiveGivesUpBeforeAQuorumQueueDrops(t *testing.T) {
	t.Parallel()
	cfg := rig.Config(t)
	q := rig.Queue(t, amqp.Table{"x-queue-type": "quorum"})
	cfg.Template.DefaultReceiveQueue, cfg.Template.ReceiveTimeout = q, time.Minute
	tp := open(t, cfg)
	go func() { _ = tp.ConvertAndSend(t.Context(), "", q, 1) }() // Receive waits for it
	for range 17 {
		_, err := template.Receive(t.Context(), tp, "", func(context.Context, int) error { return errFailure })
		wantError(t, err, errFailure)
	}
	awaitDepth(t, q+".dlq", 1)
	_, err := template.Receive(t.Context(), tp, rig.Name(t), func(context.Context, int) error { return nil })
	wantError(t, err, template.ErrNotFound)
}

func TestAnImpatientReceiveParksOneCopy(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	must(t, tp.ConvertAndSend(t.Context(), "", q, "not a number"))
	rig.Eventually(t, "the new dead-letter queue to be used", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
		defer cancel()
		found, err := template.Receive(ctx, tp, q, func(context.Context, int) error { return nil })
		return found && !errors.Is(err, context.DeadlineExceeded)
	})
	awaitDepth(t, q+".dlq", 1)
}

func TestReceiveMakesNoDeadLetterQueueForATemporaryOne(t *testing.T) {
	t.Parallel()
	tp := open(t, rig.Config(t))
	q, err := tp.Admin().DeclareQueue(t.Context(), config.Queue{})
	must(t, err)
	must(t, template.SendAll(t.Context(), tp, "", q.Name, []string{"bad", "1"}, template.Packed(2)))
	for _, want := range []bool{true, false} {
		if found, err := template.Receive(t.Context(), tp, q.Name, func(context.Context, int) error { return nil }); found != want {
			t.Errorf("found is %v: %v", found, err)
		}
	}
}
