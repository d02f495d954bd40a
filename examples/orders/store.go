package main

import (
	"cmp"
	"context"
	"sync"
)

// Status is how far an order has come.
type Status string

// An order goes from Placed to Cancelled, or through Charging to Paid.
const (
	Unknown   Status = "unknown"
	Placed    Status = "placed"
	Cancelled Status = "cancelled"
	Charging  Status = "charging"
	Paid      Status = "paid"
)

// Entry is a line of the audit trail.
type Entry struct{ Event, OrderID string }

// Store is the service's database.
type Store interface {
	Status(ctx context.Context, id string) (Status, error)
	// Move changes an order's status if it is from, and reports whether it was.
	Move(ctx context.Context, id string, from, to Status) (bool, error)
	// Record adds to the audit trail the entries that it lacks.
	Record(ctx context.Context, entries []Entry) error
}

// memoryStore stands in for a database.
type memoryStore struct {
	mu     sync.Mutex
	orders map[string]Status
	trail  map[Entry]bool
}

func newMemoryStore() *memoryStore {
	return &memoryStore{orders: map[string]Status{}, trail: map[Entry]bool{}}
}

func (s *memoryStore) Status(_ context.Context, id string) (Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.orders[id], Unknown), nil
}

func (s *memoryStore) Move(_ context.Context, id string, from, to Status) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cmp.Or(s.orders[id], Unknown) != from {
		return false, nil
	}
	s.orders[id] = to
	return true, nil
}

func (s *memoryStore) Record(_ context.Context, entries []Entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		s.trail[e] = true
	}
	return nil
}
