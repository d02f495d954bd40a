package template

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
)

// Admin manages queues, exchanges and parked messages. A refusal fails only its
// own call. Unlike the topology, what Admin declares is not declared again after
// a reconnect.
type Admin struct{ t *Template }

// Admin returns the template's Admin.
func (t *Template) Admin() *Admin { return &Admin{t} }

// QueueInfo is the state of a queue.
type QueueInfo struct {
	Name string
	// Messages counts those that are ready, not those delivered and unacked.
	Messages  int
	Consumers int
}

// DeclareQueue creates a queue with its bindings, or checks that it exists with
// the same settings. With no name, the broker names it, and it is exclusive: a
// container on this template can consume it, until the connection ends.
func (a *Admin) DeclareQueue(ctx context.Context, q config.Queue) (QueueInfo, error) {
	if q.Name == "" {
		q.Exclusive, q.Transient = true, true
	}
	if err := q.Validate(); err != nil {
		return QueueInfo{}, err
	}
	// Newer brokers refuse a shared transient queue by closing the connection.
	info, err := administer(ctx, a, q.Transient && !q.Exclusive, func(ch broker.Channel) (broker.QueueInfo, error) {
		info, err := broker.DeclareQueue(ch, q)
		for i := 0; i < len(q.Bindings) && err == nil; i++ {
			err = broker.Rebind(ch.Bind, info.Name, false, q.Bindings[i])
		}
		return info, err
	})
	if err == nil && q.Name != "" {
		a.t.client().SetTemporary(q.Name, q.Exclusive || q.AutoDelete)
	}
	return QueueInfo(info), err
}

// InspectQueue returns a queue's state, or ErrNotFound. It creates nothing.
func (a *Admin) InspectQueue(ctx context.Context, name string) (QueueInfo, error) {
	info, err := onNamed(ctx, a, "inspect the queue", name, false, func(ch broker.Channel) (broker.QueueInfo, error) { return ch.InspectQueue(name) })
	return QueueInfo(info), err
}

// PurgeQueue removes a queue's ready messages, and returns how many.
func (a *Admin) PurgeQueue(ctx context.Context, name string) (int, error) {
	return onNamed(ctx, a, "purge the queue", name, false, func(ch broker.Channel) (int, error) { return ch.PurgeQueue(name) })
}

// Condition makes a delete fail unless it holds. The broker takes none on a
// quorum queue.
type Condition uint8

const (
	// IfUnused needs a queue to have no consumer, or an exchange no binding.
	IfUnused Condition = iota + 1
	// IfEmpty needs a queue to have no ready message.
	IfEmpty
)

// DeleteQueue deletes a queue, if it exists, and returns how many messages went
// with it.
func (a *Admin) DeleteQueue(ctx context.Context, name string, conditions ...Condition) (int, error) {
	remove := func(apart bool) (int, error) {
		return onNamed(ctx, a, "delete the queue", name, apart, func(ch broker.Channel) (int, error) {
			return ch.DeleteQueue(name, slices.Contains(conditions, IfUnused), slices.Contains(conditions, IfEmpty))
		})
	}
	// A quorum queue refuses a condition by closing the connection.
	n, err := remove(len(conditions) > 0)
	if len(conditions) > 0 && broker.Code(err) == broker.ResourceLocked { // exclusive, perhaps to us
		n, err = remove(false)
	}
	if err == nil {
		a.t.client().SetTemporary(name, false)
	}
	return n, err
}

// DeclareExchange creates an exchange with its bindings, or checks that it
// exists with the same settings.
func (a *Admin) DeclareExchange(ctx context.Context, e config.Exchange) error {
	if err := e.Validate(); err != nil {
		return err
	}
	// Older brokers refuse a type whose plugin is missing by closing the connection.
	_, err := administer(ctx, a, strings.HasPrefix(e.Type, "x-"), noValue(func(ch broker.Channel) error {
		err := broker.DeclareExchange(ch, e)
		for i := 0; i < len(e.Bindings) && err == nil; i++ {
			err = broker.Rebind(ch.Bind, e.Name, true, e.Bindings[i])
		}
		return err
	}))
	return err
}

// DeleteExchange deletes an exchange, if it exists, with its bindings.
func (a *Admin) DeleteExchange(ctx context.Context, name string, conditions ...Condition) error {
	if slices.Contains(conditions, IfEmpty) {
		return errors.New("IfEmpty applies to queues only")
	}
	_, err := onNamed(ctx, a, "delete the exchange", name, false, noValue(func(ch broker.Channel) error {
		return ch.DeleteExchange(name, len(conditions) > 0)
	}))
	return err
}

// Bind routes messages from b's exchange to a queue.
func (a *Admin) Bind(ctx context.Context, queue string, b config.Binding) error {
	return a.rebind(ctx, "bind", queue, false, b)
}

// Unbind removes a binding of a queue, if it exists.
func (a *Admin) Unbind(ctx context.Context, queue string, b config.Binding) error {
	return a.rebind(ctx, "unbind", queue, false, b)
}

// BindExchange routes messages from b's exchange to another exchange.
func (a *Admin) BindExchange(ctx context.Context, exchange string, b config.Binding) error {
	return a.rebind(ctx, "bind", exchange, true, b)
}

// UnbindExchange removes a binding between exchanges, if it exists.
func (a *Admin) UnbindExchange(ctx context.Context, exchange string, b config.Binding) error {
	return a.rebind(ctx, "unbind", exchange, true, b)
}

func (a *Admin) rebind(ctx context.Context, verb, destination string, toExchange bool, b config.Binding) error {
	_, err := onNamed(ctx, a, verb, destination, false, noValue(func(ch broker.Channel) error {
		if verb == "bind" {
			return broker.Rebind(ch.Bind, destination, toExchange, b)
		}
		return broker.Rebind(ch.Unbind, destination, toExchange, b)
	}))
	return err
}

func noValue(f func(broker.Channel) error) func(broker.Channel) (struct{}, error) {
	return func(ch broker.Channel) (struct{}, error) { return struct{}{}, f(ch) }
}

func onNamed[T any](ctx context.Context, a *Admin, action, name string, apart bool, f func(broker.Channel) (T, error)) (v T, err error) {
	if err = checkName(name); err == nil {
		v, err = administer(ctx, a, apart, f)
	}
	return v, explain(action, name, err)
}

// administer runs f on a spare channel or, if apart, on a spare connection.
func administer[T any](ctx context.Context, a *Admin, apart bool, f func(broker.Channel) (T, error)) (T, error) {
	ctx, cancel := a.t.client().Bound(ctx)
	defer cancel()
	run := broker.Do[T]
	if apart {
		run = broker.Apart[T]
	}
	v, err := run(ctx, a.t.client().Shared(), f)
	return v, markNotFound(err)
}

// checkName refuses "", by which AMQP means the channel's last declared queue.
func checkName(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	return wire.CheckName("name", name)
}

func explain(action, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %q: %w", action, name, markNotFound(err))
}

// markNotFound leaves out a Refusal, which is about the topology and not this call.
func markNotFound(err error) error {
	if broker.Code(err) == broker.NotFound && !broker.IsRefusal(err) && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrNotSent) {
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return err
}
