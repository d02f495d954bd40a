package listener_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/springhare/springhare/listener"
)

type Order struct {
	ID       int
	Customer string
}

func ExampleFunc() {
	l := listener.Func("orders", func(_ context.Context, o Order) error {
		if o.Customer == "" {
			return listener.Permanent(errors.New("no customer")) // parked, with no retry
		}
		return nil // acked
	}).Queues("orders.placed")
	fmt.Println(l.Name())
	// Output: orders
}

func ExampleFailed() {
	save := func(_ context.Context, orders []Order) error {
		failed := map[int]error{}
		for i, o := range orders {
			if o.ID == 0 {
				failed[i] = errors.New("no id")
			}
		}
		return listener.Failed(failed) // the others are acked
	}
	_ = listener.Batch("audit", save)
	fmt.Println(save(context.Background(), []Order{{ID: 1}, {}}))
	// Output: 1 of the items failed; the first is item 1: no id
}

func ExampleDeliveryFrom() {
	handle := func(ctx context.Context, _ Order) error {
		d, _ := listener.DeliveryFrom(ctx)
		fmt.Println("attempt", d.Attempt, "from", d.Queue)
		return nil
	}
	// A test can supply the delivery itself.
	_ = handle(listener.WithDelivery(context.Background(), listener.Delivery{Queue: "orders", Attempt: 2}), Order{})
	// Output: attempt 2 from orders
}
