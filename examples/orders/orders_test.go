package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/containertest"
)

var order = Order{ID: "o-1", Customer: "c-1", Cents: 25_00}

// start runs the service, with its own config.yaml, on a broker in memory.
func start(t *testing.T, changes ...fx.Option) (*containertest.Broker, *fxtest.App) {
	b := containertest.New(t)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	app := fxtest.New(t, service("config.yaml"), b.Module(), fx.Replace(log), fx.Options(changes...))
	t.Cleanup(app.RequireStart().RequireStop)
	return b, app
}

type gatewayFunc func(context.Context, Order) error

func (f gatewayFunc) Charge(ctx context.Context, o Order) error { return f(ctx, o) }

func withGateway(f gatewayFunc) fx.Option { return fx.Decorate(func() Gateway { return f }) }

func wantStatus(t *testing.T, b *containertest.Broker, id string, want Status) {
	t.Helper()
	var got Status
	if err := b.Peer().ConvertSendAndReceive(t.Context(), "", "orders.status", id, &got); err != nil || got != want {
		t.Errorf("the status of %s is %q (%v), want %q", id, got, err, want)
	}
}

func TestOrderIsPaidOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var charges atomic.Int32
		b, _ := start(t, withGateway(func(context.Context, Order) error { charges.Add(1); return nil }))
		wantStatus(t, b, order.ID, Unknown)
		for range 2 {
			if got := b.Publish(exchange, orderPlaced, order).Wait("orders.events"); got.Outcome != container.Acked {
				t.Fatalf("got %+v", got)
			}
			synctest.Wait() // for the payment
		}
		if sent := containertest.SentTo[Order](b, exchange, paymentRequested); !slices.Equal(sent, []Order{order, order}) || charges.Load() != 1 {
			t.Errorf("requested %v, and charged %d times", sent, charges.Load())
		}
		wantStatus(t, b, order.ID, Paid)
	})
}

func TestFailedPaymentIsParked(t *testing.T) {
	for _, c := range []struct {
		err      error
		attempts int
		after    time.Duration
	}{
		{errors.New("the gateway is down"), 4, 13 * time.Second},
		{ErrDeclined, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			store := newMemoryStore()
			store.orders[order.ID] = Placed
			b, _ := start(t, withStore(store), withGateway(func(context.Context, Order) error { return c.err }))
			began := time.Now()
			got := b.Deliver("orders.payments", order)
			if got.Outcome != container.Parked || got.Attempts != c.attempts || time.Since(began) != c.after {
				t.Errorf("%v: got %+v after %v", c.err, got, time.Since(began))
			}
			if parked := b.Parked("orders.payments.dlq"); len(parked) != 1 || parked[0].Cause != c.err.Error() {
				t.Errorf("%v: parked %+v", c.err, parked)
			}
		})
	}
}

func TestBadOrderIsParkedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := start(t)
		for _, bad := range []any{"not JSON", Order{ID: "o-1", Cents: 1}, Order{ID: "o-1", Customer: "c-1", Cents: -1}} {
			if got := b.Publish(exchange, orderPlaced, bad).Wait("orders.events"); got.Outcome != container.Parked || got.Attempts != 1 {
				t.Errorf("%v: got %+v", bad, got)
			}
		}
		if got := b.Deliver("orders.payments", order); got.Outcome != container.Parked {
			t.Errorf("a payment with no order: got %+v", got)
		}
		wantStatus(t, b, "o-1", Unknown)
	})
}

// slowStore takes a second to place the order o-1, and counts audit batches.
type slowStore struct {
	*memoryStore
	batches atomic.Int32
}

func (s *slowStore) Move(ctx context.Context, id string, from, to Status) (bool, error) {
	if id == "o-1" && to != Cancelled {
		time.Sleep(time.Second)
	}
	return s.memoryStore.Move(ctx, id, from, to)
}

func (s *slowStore) Record(ctx context.Context, entries []Entry) error {
	s.batches.Add(1)
	return s.memoryStore.Record(ctx, entries)
}

func withStore(s Store) fx.Option { return fx.Decorate(func() Store { return s }) }

func TestCustomerKeepsOrderAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := start(t, withStore(&slowStore{memoryStore: newMemoryStore()}))
		began := time.Now()
		b.Publish(exchange, orderPlaced, order)
		cancellation := b.Publish(exchange, orderCancelled, order)
		b.Publish(exchange, orderPlaced, Order{ID: "o-2", Customer: "c-2", Cents: 1}).Wait("orders.events")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("another customer waited %v", waited)
		}
		cancellation.Wait("orders.events")
		time.Sleep(time.Minute) // the payment comes too late
		wantStatus(t, b, "o-1", Cancelled)
		wantStatus(t, b, "o-2", Paid)
	})
}

func TestAuditIsBatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{memoryStore: newMemoryStore()}
		b, _ := start(t, withStore(store))
		var last *containertest.Message
		for i := range 150 {
			last = b.Publish(exchange, orderCancelled, Order{ID: strconv.Itoa(i), Customer: "c-1"})
		}
		last.Wait("orders.audit")
		if store.batches.Load() != 2 || len(store.trail) != 150 || !store.trail[Entry{orderCancelled, "149"}] {
			t.Errorf("%d batches recorded %v", store.batches.Load(), store.trail)
		}
	})
}

func TestStopLetsAPaymentFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c *container.Container
		store := newMemoryStore()
		b, app := start(t, fx.Populate(&c), withStore(store), withGateway(func(ctx context.Context, _ Order) error {
			time.Sleep(3 * time.Second)
			return ctx.Err()
		}))
		probe := func() int {
			w := httptest.NewRecorder()
			c.ReadyHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/ready", nil))
			return w.Code
		}
		b.Publish(exchange, orderPlaced, order)
		synctest.Wait()
		before := probe()
		app.RequireStop()
		if before != http.StatusOK || probe() != http.StatusServiceUnavailable || store.orders[order.ID] != Paid {
			t.Errorf("readiness went from %d to %d, and the order is %s", before, probe(), store.orders[order.ID])
		}
	})
}
