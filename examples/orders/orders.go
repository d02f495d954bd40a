package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.uber.org/fx"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// The exchange and routing keys of config.yaml.
const (
	exchange         = "orders"
	orderPlaced      = "order.placed"
	orderCancelled   = "order.cancelled"
	paymentRequested = "payment.requested"
)

// Order is the body of every event. The routing key says what happened to it.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

// ordersModule registers the handlers. Their names are their keys in config.yaml.
var ordersModule = fx.Module("orders", container.Register(func(h handlers) []listener.Listener {
	return []listener.Listener{
		listener.Ordered("orders", func(o Order) string { return o.Customer }, h.apply),
		listener.Func("payments", h.charge),
		listener.Batch("audit", h.audit),
		listener.Reply("status", h.Store.Status),
	}
}))

// handlers has its fields injected. A message may come twice, so each handler is
// safe to repeat.
type handlers struct {
	fx.In
	Store   Store
	Gateway Gateway
	Sender  template.Sender
	Log     *slog.Logger
}

// apply sees one customer's events in sequence, so a cancellation never overtakes
// its order.
func (h handlers) apply(ctx context.Context, o Order) error {
	if o.ID == "" || o.Customer == "" {
		return listener.Permanent(errors.New("an order needs an id and a customer"))
	}
	switch d, _ := listener.DeliveryFrom(ctx); d.RoutingKey {
	case orderPlaced:
		if o.Cents <= 0 {
			return listener.Permanent(errors.New("an order needs an amount above zero"))
		}
		if err := h.move(ctx, o, Unknown, Placed); err != nil {
			return err
		}
		// Also for an order seen before: that attempt may have ended before this send.
		return h.Sender.ConvertAndSend(ctx, exchange, paymentRequested, o)
	case orderCancelled:
		return h.move(ctx, o, Placed, Cancelled)
	default:
		return listener.Permanent(fmt.Errorf("unknown event %q", d.RoutingKey))
	}
}

func (h handlers) charge(ctx context.Context, o Order) error {
	// From Charging on, the order can no longer be cancelled.
	if err := h.move(ctx, o, Placed, Charging); err != nil {
		return err
	}
	switch status, err := h.Store.Status(ctx, o.ID); {
	case err != nil:
		return err
	case status == Unknown:
		return listener.Permanent(errors.New("no such order was placed"))
	case status != Charging: // cancelled, or paid already
		return nil
	}
	switch err := h.Gateway.Charge(ctx, o); {
	case errors.Is(err, ErrDeclined): // it stays Charging, so that a replay tries again
		return listener.Permanent(err)
	case err != nil:
		return err
	}
	return h.move(ctx, o, Charging, Paid)
}

func (h handlers) audit(ctx context.Context, orders []Order) error {
	entries := make([]Entry, len(orders))
	for i, d := range listener.DeliveriesFrom(ctx) {
		entries[i] = Entry{Event: d.RoutingKey, OrderID: orders[i].ID}
	}
	if err := h.Store.Record(ctx, entries); err != nil {
		return err
	}
	h.Log.InfoContext(ctx, "audited a batch", "events", len(entries))
	return nil
}

func (h handlers) move(ctx context.Context, o Order, from, to Status) error {
	moved, err := h.Store.Move(ctx, o.ID, from, to)
	if moved {
		h.Log.InfoContext(ctx, "order changed", "order", o.ID, "customer", o.Customer, "status", to)
	}
	return err
}
