package main

import (
	"context"
	"errors"
	"sync"
)

// ErrDeclined is a refusal that trying again does not change.
var ErrDeclined = errors.New("the card was declined")

// Gateway is the payment provider.
type Gateway interface {
	// Charge takes an order's amount at most once, with its id as the idempotency key.
	Charge(ctx context.Context, o Order) error
}

// fakeGateway stands in for a provider. It declines over 1,000.00, and is busy the
// first time that it sees an order over 100.00.
type fakeGateway struct{ seen sync.Map }

func newFakeGateway() *fakeGateway { return &fakeGateway{} }

func (g *fakeGateway) Charge(_ context.Context, o Order) error {
	switch _, seen := g.seen.LoadOrStore(o.ID, nil); {
	case o.Cents > 1000_00:
		return ErrDeclined
	case o.Cents > 100_00 && !seen:
		return errors.New("the gateway is busy")
	}
	return nil
}
