package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// pollEvery is how often Receive asks again while template.receive-timeout runs.
const pollEvery = 25 * time.Millisecond

// Receive takes one message from a queue, if there is one within
// template.receive-timeout, and acks it after fn has returned nil.
//
// An error from fn is returned, and requeues the message at once. One that is
// undecodable, fails permanently, or is close to its delivery limit is given up
// as a listener would. For a pack fn is called for each part, and a requeue
// brings back all of them.
func Receive[T any](ctx context.Context, t *Template, queue string, fn func(context.Context, T) error) (found bool, err error) {
	r := receipt{client: t.client()}
	queue = cmp.Or(queue, r.client.Config().Template.DefaultReceiveQueue)
	if found, err = r.poll(ctx, queue); !found {
		return false, explain("receive from the queue", queue, err)
	}
	settled := false
	defer func() {
		if settled {
			r.session.Return()
		} else { // fn panicked
			go r.session.Close()
		}
	}()
	r.policy = t.policyOf(queue)
	err = r.handle(ctx, func(m message.Message) error {
		v, err := handler.Decode[T](ctx, r.client.Converter(), m)
		if err != nil {
			return err
		}
		return fn(ctx, v)
	})
	settled = true
	return true, err
}

// policyOf is a listener's policy for the queue, less what needs a container.
func (t *Template) policyOf(queue string) *policy.Queue {
	cfg := t.client().Config()
	s := policy.SettingsOf(cfg.Listener, queue)
	s.Retry.Enabled, s.AcknowledgeMode = false, config.AckAuto
	q := policy.For(cfg.Topology, s, queue, t.client().IsTemporary(queue))
	q.Settings.DefaultRequeueRejected = true
	return q
}

// receipt is one polled message.
type receipt struct {
	client   *broker.Client
	session  *broker.Session
	delivery broker.Delivery
	policy   *policy.Queue
}

func (r *receipt) poll(ctx context.Context, queue string) (found bool, err error) {
	if err := checkName(queue); err != nil {
		return false, err
	}
	wait := r.client.Config().Template.ReceiveTimeout
	ctx, step, cancel := r.client.BoundSteps(ctx)
	defer cancel()
	for start := time.Now(); ; step() {
		if r.session, err = r.client.Shared().Session(ctx); err != nil {
			return false, err
		}
		if r.delivery, found, err = get(ctx, r.session, queue); found {
			return true, nil
		}
		r.session.Return()
		if err != nil || wait >= 0 && time.Since(start) >= wait {
			return false, err
		}
		if !broker.Sleep(ctx.Done(), pollEvery) {
			return false, context.Cause(ctx)
		}
	}
}

func get(ctx context.Context, s *broker.Session, queue string) (broker.Delivery, bool, error) {
	d, err := broker.Call(ctx, s, func(ch broker.Channel) (broker.Delivery, error) {
		d, _, err := ch.Get(queue)
		return d, err
	})
	return d, err == nil && d.Tag != 0, err
}

// handle calls fn for the message or its parts, and settles the delivery.
func (r *receipt) handle(ctx context.Context, fn func(message.Message) error) error {
	d := &r.delivery
	m, err := wire.Inflate(d.Message, r.client.Config().MaxInboundMessageBodySize)
	var parts wire.Parts
	if err == nil && r.policy.Settings.DeBatchingEnabled && wire.IsPack(&m) {
		parts, err = wire.Unpack(m)
	}
	switch {
	case err != nil:
		err = handler.Undecodable(err)
	case parts.Len() == 0:
		err = fn(m)
	default:
		return r.handleParts(ctx, parts, fn)
	}
	switch action := r.decide(err); {
	case action == policy.GiveUp && r.policy.CanReject(r.origin(), d.RoutingKey):
		return r.settle(err, r.session.Reject(d.Tag, false))
	case action == policy.GiveUp:
		if parkErr := r.park(ctx, d.Message, err); parkErr != nil {
			return r.settle(errors.Join(err, parkErr), r.session.Reject(d.Tag, true))
		}
	case action != policy.Ack:
		return r.settle(err, r.session.Reject(d.Tag, true))
	}
	return r.settle(err, r.session.Ack(d.Tag, false))
}

// handleParts copies what it gives up: a reject would take the good parts along.
func (r *receipt) handleParts(ctx context.Context, parts wire.Parts, fn func(message.Message) error) error {
	var errs []error
	for i := range parts.Len() {
		err := fn(parts.At(i))
		errs = append(errs, err)
		if r.decide(err) == policy.GiveUp {
			err = r.park(ctx, parts.At(i), err)
			errs = append(errs, err)
		}
		if err != nil {
			return r.settle(errors.Join(errs...), r.session.Reject(r.delivery.Tag, true))
		}
	}
	return r.settle(errors.Join(errs...), r.session.Ack(r.delivery.Tag, false))
}

func (r *receipt) decide(err error) policy.Action {
	action, _ := r.policy.Decide(policy.Result{Err: err, Deliveries: policy.Deliveries(r.delivery.Headers, r.delivery.Redelivered)})
	return action
}

func (r *receipt) origin() wire.Origin {
	return wire.OriginOf(r.delivery.Headers, r.policy.Name, r.delivery.Exchange, r.delivery.RoutingKey)
}

func (r *receipt) park(ctx context.Context, m message.Message, cause error) error {
	ctx, cancel := r.client.Bound(ctx)
	defer cancel()
	origin := r.origin()
	origin.Failures++
	m, _ = wire.Copy(m, origin, cause.Error(), r.client.Frame())
	if _, err := r.client.Keep(ctx, r.policy, origin, m); err != nil {
		return fmt.Errorf("cannot park the message, so it goes back: %w", err)
	}
	return nil
}

func (r *receipt) settle(result, err error) error {
	if err != nil {
		return errors.Join(result, fmt.Errorf("the channel was lost, so the message will come again: %w", err))
	}
	return result
}
