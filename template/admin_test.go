package template_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func second[T any](_ T, err error) error { return err }

func TestAdmin(t *testing.T) {
	t.Parallel()
	tp := open(t, rig.Config(t))
	a, ctx, q, x := tp.Admin(), t.Context(), rig.Name(t), rig.Name(t)
	// It lives as long as the connection, so shows that no refusal closed that.
	own, err := a.DeclareQueue(ctx, config.Queue{})
	if must(t, err); !strings.HasPrefix(own.Name, "amq.gen-") {
		t.Errorf("the broker named it %q", own.Name)
	}
	binding := config.Binding{Exchange: x, Key: "k"}
	wantError(t, second(a.InspectQueue(ctx, q)), template.ErrNotFound, q)
	wantError(t, second(a.PurgeQueue(ctx, q)), template.ErrNotFound, q)
	wantError(t, second(a.PurgeQueue(ctx, "")), nil, "empty")
	wantError(t, second(a.InspectQueue(ctx, strings.Repeat("x", 256))), nil, "255")
	wantError(t, a.Bind(ctx, own.Name, binding), template.ErrNotFound, x)
	wantError(t, a.DeclareExchange(ctx, config.Exchange{Name: x, Type: "x-no-such-plugin"}), nil, "x-no-such-plugin")
	wantError(t, second(open(t, rig.Config(t)).Admin().InspectQueue(ctx, own.Name)), nil, "exclusive")

	must(t, a.DeclareExchange(ctx, config.Exchange{Name: x}))
	must(t, second(a.DeclareQueue(ctx, config.Queue{Name: q, MaxLength: 5, Bindings: []config.Binding{binding}})))
	wantError(t, second(a.DeclareQueue(ctx, config.Queue{Name: q})), nil, "other settings", "x-max-length")
	wantError(t, a.DeclareExchange(ctx, config.Exchange{Name: x, Type: "fanout"}), nil, "other settings")
	must(t, template.SendAll(ctx, tp, x, "k", []int{1, 2}))
	if info, err := a.InspectQueue(ctx, q); err != nil || info != (template.QueueInfo{Name: q, Messages: 2}) {
		t.Errorf("got %+v, %v", info, err)
	}
	wantError(t, second(a.DeleteQueue(ctx, q, template.IfEmpty)), nil, "not empty")
	wantError(t, a.DeleteExchange(ctx, x, template.IfUnused), nil, "in use")
	if n, err := a.PurgeQueue(ctx, q); n != 2 || err != nil {
		t.Errorf("purged %d, %v", n, err)
	}
	must(t, a.Unbind(ctx, q, binding))
	wantError(t, tp.ConvertAndSend(ctx, x, "k", 1), template.ErrUnroutable)
	must(t, second(rig.Channel(t).Consume(q, "", false, false, false, false, nil)))
	wantError(t, second(a.DeleteQueue(ctx, q, template.IfUnused)), nil, "in use")
	wantError(t, second(a.DeleteQueue(ctx, rig.Queue(t, amqp.Table{"x-queue-type": "quorum"}), template.IfEmpty)), nil, "quorum")
	must(t, second(a.DeleteQueue(ctx, q)))
	must(t, a.DeleteExchange(ctx, x, template.IfUnused))

	must(t, second(a.InspectQueue(ctx, own.Name)))
	must(t, second(a.DeleteQueue(ctx, own.Name, template.IfEmpty)))
	wantError(t, second(a.InspectQueue(ctx, own.Name)), template.ErrNotFound)
}

// park leaves the numbers below n in q.dlq.
func park(t *testing.T, tp *template.Template, q string, n int) {
	for i := range n {
		must(t, tp.ConvertAndSend(t.Context(), "", q, i))
		wantError(t, second(template.Receive(t.Context(), tp, q, func(context.Context, int) error { return listener.Permanent(errFailure) })), errFailure)
	}
}

func TestListingNeverUsesUpTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	// Another service's dead-letter queue, with the broker's default limit.
	must(t, second(rig.Channel(t).QueueDeclare(q+".dlq", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})))
	park(t, tp, q, 3)
	for round := range 25 {
		list, err := tp.Admin().Parked(t.Context(), q+".dlq", 0)
		if must(t, err); len(list) != 3 || list[0].Cause != "failure" || list[0].Queue != q || list[0].Attempts != 1 {
			t.Fatalf("round %d: %+v", round, list)
		}
	}
	awaitDepth(t, q+".dlq", 3)
	if list, err := tp.Admin().Parked(t.Context(), q+".dlq", 2); len(list) != 2 || err != nil {
		t.Errorf("listed %d, %v", len(list), err)
	}
	wantError(t, second(tp.Admin().Parked(t.Context(), rig.Name(t), 0)), template.ErrNotFound)
}

func TestReplay(t *testing.T) {
	t.Parallel()
	tp, q := open(t, rig.Config(t)), rig.Queue(t, nil)
	dlq := q + ".dlq"
	park(t, tp, q, 6)
	awaitDepth(t, dlq, 6)
	odd := func(p template.Parked) bool { n, _ := strconv.Atoi(string(p.Body)); return n%2 == 1 }
	if n, err := tp.Admin().Replay(t.Context(), dlq, template.ReplayOptions{Limit: 2, Match: odd}); n != 2 || err != nil {
		t.Fatalf("moved %d, %v", n, err)
	}
	if got := take(t, q, 2); string(got[0].Body)+string(got[1].Body) != "13" || got[0].Headers["retry-count"] != nil || got[0].Headers["x-exception-message"] != nil {
		t.Errorf("replayed %+v", got)
	}

	// With nowhere to go, they stay.
	awaitDepth(t, dlq, 4)
	must(t, second(tp.Admin().DeleteQueue(t.Context(), q)))
	wantError(t, second(tp.Admin().Replay(t.Context(), dlq, template.ReplayOptions{})), template.ErrUnroutable)
	awaitDepth(t, dlq, 4)

	// What is parked again meanwhile is left for the next replay.
	must(t, second(tp.Admin().DeclareQueue(t.Context(), config.Queue{Name: q})))
	refill := func(template.Parked) bool { return tp.ConvertAndSend(t.Context(), "", dlq, "again") == nil }
	if n, err := tp.Admin().Replay(t.Context(), dlq, template.ReplayOptions{Match: refill}); n != 4 || err != nil {
		t.Fatalf("moved %d, %v", n, err)
	}
	awaitDepth(t, q, 4)
	awaitDepth(t, dlq, 4)

	// An interrupted replay settles what it has copied.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := 0
	n, err := tp.Admin().Replay(ctx, dlq, template.ReplayOptions{Match: func(template.Parked) bool {
		if seen++; seen == 3 {
			cancel()
		}
		return true
	}})
	wantError(t, err, context.Canceled)
	awaitDepth(t, q, 4+n)
	awaitDepth(t, dlq, 4-n)
}

func TestReplayOfWhatTheBrokerDeadLettered(t *testing.T) {
	t.Parallel()
	tp, dead := open(t, rig.Config(t)), rig.Queue(t, nil)
	q := rig.Queue(t, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	must(t, tp.ConvertAndSend(t.Context(), "", q, "expires", template.TTL(0)))
	awaitDepth(t, dead, 1)
	if list, err := tp.Admin().Parked(t.Context(), dead, 0); err != nil || len(list) != 1 || list[0].Queue != q || list[0].Cause != "expired" {
		t.Fatalf("listed %+v, %v", list, err)
	}
	must(t, second(tp.Admin().Replay(t.Context(), dead, template.ReplayOptions{})))
	awaitDepth(t, q, 1)
}
