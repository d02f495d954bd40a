package container

import (
	"errors"
	"fmt"
	"net/http"
)

// Ready returns nil, or says which listener or connection is down, and why. A
// paused listener is not down. It does no I/O.
func (c *Container) Ready() error {
	if err := c.running(); err != nil {
		return err
	}
	errs := []error{c.client.Publisher().Problem()}
	if len(c.runners) > 0 {
		errs = append(errs, c.client.Consumer().Problem())
	}
	for _, r := range c.runners {
		errs = append(errs, r.problem())
	}
	return errors.Join(errs...)
}

// ReadyHandler serves a readiness probe: 200, or 503 with Ready's error as text.
func (c *Container) ReadyHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := c.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
}

// Stats are one listener's numbers. The counts are since the start, and count
// each part of a pack.
type Stats struct {
	// Consuming says that all its queues are being consumed.
	Consuming, Paused bool
	// Running is the calls of the handler under way.
	Running int
	// Unacked is the messages held, and Window the most that may be.
	Unacked, Window int

	Acked, Requeued, Retried, Parked, Rejected uint64
	// LastError is the handler's latest failure, or nil.
	LastError error
}

// Stats returns each listener's numbers, by name.
func (c *Container) Stats() map[string]Stats {
	all := make(map[string]Stats, len(c.runners))
	for _, r := range c.runners {
		s := Stats{
			Running: int(r.calls.Load()),
			Acked:   r.counts[Acked].Load(), Requeued: r.counts[Requeued].Load(), Retried: r.counts[Retried].Load(),
			Parked: r.counts[Parked].Load(), Rejected: r.counts[Rejected].Load(),
		}
		if last := r.lastError.Load(); last != nil {
			s.LastError = *last
		}
		current := r.current()
		s.Consuming, s.Paused = current != nil, current == nil && c.running() == nil
		if current != nil {
			for _, sub := range current.subscriptions {
				if f, _ := sub.state(); f == nil {
					s.Consuming = false
				} else {
					s.Unacked += f.ledger.Unacked()
					s.Window += int(f.window.Load())
				}
			}
		}
		all[r.spec.Name] = s
	}
	return all
}
