package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/wire"
)

// DeclareQueue declares q without its bindings.
func DeclareQueue(ch Channel, q config.Queue) (QueueInfo, error) {
	args, err := wire.Normalize(q.AllArguments())
	if err = errors.Join(err, wire.CheckName("queue name", q.Name)); err != nil {
		return QueueInfo{}, fmt.Errorf("cannot declare the queue %q: %w", q.Name, Refusal{err})
	}
	info, err := ch.DeclareQueue(q, args)
	return info, declareError("queue", q.Name, err)
}

// DeclareExchange declares e without its bindings.
func DeclareExchange(ch Channel, e config.Exchange) error {
	args, err := wire.Normalize(e.Arguments)
	if err = errors.Join(err, wire.CheckName("exchange name", e.Name), wire.CheckName("exchange type", e.Type)); err != nil {
		return fmt.Errorf("cannot declare the exchange %q: %w", e.Name, Refusal{err})
	}
	return declareError("exchange", e.Name, ch.DeclareExchange(e, args))
}

func declareError(kind, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case Code(err) == PreconditionFailed:
		return fmt.Errorf("cannot declare the %s %q: it exists with other settings, or one is invalid (make its entry under topology match, or delete it): %w", kind, name, err)
	}
	return fmt.Errorf("cannot declare the %s %q: %w", kind, name, err)
}

// Rebind calls op, a Channel's Bind or Unbind, for b into destination.
func Rebind(op func(Binding) error, destination string, toExchange bool, b config.Binding) error {
	args, err := wire.Normalize(b.Arguments)
	if err = errors.Join(err, wire.CheckName("name", destination), wire.CheckName("exchange name", b.Exchange), wire.CheckName("binding key", b.Key)); err != nil {
		err = Refusal{err}
	} else {
		err = op(Binding{Source: b.Exchange, Destination: destination, Key: b.Key, ToExchange: toExchange, Arguments: args})
	}
	if err != nil {
		return fmt.Errorf("the binding of %q to the exchange %q: %w", destination, b.Exchange, err)
	}
	return nil
}

// Declare declares topology on the session's connection.
func (s *Session) Declare(ctx context.Context, t config.Topology) error {
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, declareTopology(s.Conn, t, true) }, func(struct{}) {})
	return err
}

// declareTopology goes on past a refusal, and reports them all.
func declareTopology(conn Conn, t config.Topology, exclusive bool) error {
	var ch Channel
	defer func() { closeIfOpen(ch) }()
	var errs []error
	step := func(f func() error) (ok bool) {
		var err error
		if conn.Err() != nil {
			return false
		}
		if ch == nil || ch.Err() != nil {
			ch, err = conn.Channel()
		}
		if err == nil {
			err = f()
		}
		// A lock passes, once the broker has noticed that its owner is gone. A
		// command-invalid is an exchange type that the broker does not have.
		if slices.Contains([]int{AccessRefused, NotFound, PreconditionFailed, commandInvalid}, Code(err)) {
			err = Refusal{err}
		}
		errs = append(errs, err)
		return err == nil
	}
	bind := func(destination string, toExchange bool, bindings []config.Binding) {
		for _, b := range bindings {
			step(func() error { return Rebind(ch.Bind, destination, toExchange, b) })
		}
	}
	for _, e := range t.Exchanges {
		step(func() error { return DeclareExchange(ch, e) })
	}
	for _, e := range t.Exchanges {
		bind(e.Name, true, e.Bindings)
	}
	for _, q := range t.Queues {
		if (exclusive || !q.Exclusive) && step(func() error { _, err := DeclareQueue(ch, q); return err }) {
			bind(q.Name, false, q.Bindings)
		}
	}
	return cmp.Or(errors.Join(errs...), conn.Err())
}

const commandInvalid = 503
