package listener

import (
	"context"

	"github.com/springhare/springhare/message"
)

// Delivery is a message as it arrived, decompressed and unpacked. Middleware
// may set its fields and headers, but must not write into Body.
type Delivery struct {
	message.Message
	// Exchange and RoutingKey are those of the first send, also on a retry.
	Queue, Exchange, RoutingKey string
	// Redelivered says that the broker has handed this message out before.
	Redelivered bool
	// Attempt is 1, plus the retries so far. A requeue does not count.
	Attempt int
	// Listener is the handler's name.
	Listener string

	// slot is the place in the batch, from 1, which holds even if middleware filters it.
	slot int
}

// Handler is a listener as middleware sees it: before decoding. It gets one
// delivery, except for Batch.
type Handler func(context.Context, []Delivery) error

// Middleware wraps every attempt of a handler. What it returns is the result.
type Middleware func(Handler) Handler

// DeliveryFrom returns the delivery that a handler was called for; in a Batch,
// the first.
func DeliveryFrom(ctx context.Context) (Delivery, bool) {
	if ds := DeliveriesFrom(ctx); len(ds) > 0 {
		return ds[0], true
	}
	return Delivery{}, false
}

// DeliveriesFrom returns the deliveries of a call, in the order of the
// handler's values, or nil outside a handler.
func DeliveriesFrom(ctx context.Context) []Delivery {
	if c, ok := ctx.Value(deliveriesKey{}).(*deliveriesContext); ok {
		return c.deliveries
	}
	return nil
}

// WithDelivery returns a context that carries deliveries, for calling a handler
// directly in a test.
func WithDelivery(ctx context.Context, deliveries ...Delivery) context.Context {
	return &deliveriesContext{ctx, deliveries}
}

type deliveriesKey struct{}

// deliveriesContext takes one allocation, where context.WithValue takes two.
type deliveriesContext struct {
	context.Context
	deliveries []Delivery
}

func (c *deliveriesContext) Value(key any) any {
	if key == (deliveriesKey{}) {
		return c
	}
	return c.Context.Value(key)
}
