package memory

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
)

// The arguments that are modelled.
const (
	argType               = "x-queue-type"
	argTTL                = "x-message-ttl"
	argMaxLength          = "x-max-length"
	argOverflow           = "x-overflow"
	argMaxPriority        = "x-max-priority"
	argDeliveryLimit      = "x-delivery-limit"
	argSingleActive       = "x-single-active-consumer"
	argDeadLetterExchange = "x-dead-letter-exchange"
	argDeadLetterKey      = "x-dead-letter-routing-key"
	argDeadLetterStrategy = "x-dead-letter-strategy"
	argAlternate          = "alternate-exchange"
)

// The settings are what a second declare must repeat.
type (
	queueSettings struct {
		transient, autoDelete bool
		args                  map[string]any
	}
	exchangeSettings struct {
		kind                            string
		transient, autoDelete, internal bool
		alternate                       any
	}
)

// queueArguments returns the arguments that change what a client sees.
func (b *Broker) queueArguments(queue string, given map[string]any) (map[string]any, error) {
	args := map[string]any{argType: "classic"}
	for name, value := range given {
		switch name {
		case argType, argTTL, argMaxLength, argOverflow, argMaxPriority, argDeliveryLimit, argSingleActive,
			argDeadLetterExchange, argDeadLetterKey, argDeadLetterStrategy:
			args[name] = value
		// These say only where and how messages are stored.
		case "x-queue-mode", "x-queue-version", "x-queue-leader-locator", "x-queue-master-locator",
			"x-quorum-initial-group-size", "x-quorum-target-group-size", "x-max-in-memory-length", "x-max-in-memory-bytes":
		default:
			return nil, b.unmodelled("the argument %q of the queue %q", name, queue)
		}
	}
	quorum := args[argType] == "quorum"
	switch {
	case !quorum && args[argType] != "classic":
		return nil, b.unmodelled("the type %q of the queue %q", args[argType], queue)
	case quorum && args[argMaxPriority] != nil,
		!quorum && (args[argDeliveryLimit] != nil || args[argDeadLetterStrategy] != nil),
		args[argDeadLetterKey] != nil && args[argDeadLetterExchange] == nil,
		!slices.Contains([]any{nil, "drop-head", "reject-publish", "reject-publish-dlx"}, args[argOverflow]):
		return nil, refuse(broker.PreconditionFailed, "PRECONDITION_FAILED - invalid arguments for the queue '%s': %v", queue, args)
	}
	return args, nil
}

func reserved(name string) error {
	if name == "" || strings.HasPrefix(name, "amq.") {
		return refuse(broker.AccessRefused, "ACCESS_REFUSED - the name '%s' is reserved", name)
	}
	return nil
}

func inequivalent(name string, got, have any) error {
	if reflect.DeepEqual(got, have) {
		return nil
	}
	return refuse(broker.PreconditionFailed, "PRECONDITION_FAILED - inequivalent settings for '%s': received %+v but current is %+v", name, got, have)
}

func (q *queue) info() broker.QueueInfo {
	return broker.QueueInfo{Name: q.name, Messages: len(q.ready), Consumers: len(q.consumers)}
}

func (c *channel) DeclareQueue(spec config.Queue, given map[string]any) (info broker.QueueInfo, err error) {
	err = c.do(func() error {
		b := c.broker
		args, err := b.queueArguments(spec.Name, given)
		if err == nil && spec.Name != "" {
			err = reserved(spec.Name)
		}
		if err != nil {
			return err
		}
		q := &queue{broker: b, name: cmp.Or(spec.Name, "amq.gen-"+broker.NewID()), settings: queueSettings{spec.Transient, spec.AutoDelete, args}}
		if spec.Exclusive {
			q.owner = c.conn
		}
		have := cmp.Or(b.queues[q.name], q)
		if have.owner != q.owner {
			return refuse(broker.ResourceLocked, "RESOURCE_LOCKED - cannot obtain exclusive access to the queue '%s'", q.name)
		}
		b.queues[q.name], info = have, have.info()
		return inequivalent(q.name, q.settings, have.settings)
	})
	return info, err
}

func (c *channel) InspectQueue(name string) (info broker.QueueInfo, err error) {
	err = c.onQueue(name, func(q *queue) error { info = q.info(); return nil })
	return info, err
}

func (c *channel) PurgeQueue(name string) (n int, err error) {
	err = c.onQueue(name, func(q *queue) error {
		n, q.ready = len(q.ready), nil
		q.dispatch()
		return nil
	})
	return n, err
}

func (c *channel) DeleteQueue(name string, ifUnused, ifEmpty bool) (n int, err error) {
	err = c.do(func() error {
		q, err := c.queue(name)
		switch {
		case broker.Code(err) == broker.NotFound:
			return nil
		case err != nil:
		case q.quorum() && (ifUnused || ifEmpty):
			err = refuse(notImplemented, "NOT_IMPLEMENTED - cannot delete the quorum queue '%s' on a condition", name)
			c.conn.end(err)
		case ifUnused && len(q.consumers) > 0, ifEmpty && len(q.ready) > 0:
			err = refuse(broker.PreconditionFailed, "PRECONDITION_FAILED - the queue '%s' is in use or not empty", name)
		default:
			n = len(q.ready)
			c.broker.deleteQueue(q)
		}
		return err
	})
	return n, err
}

func (b *Broker) deleteQueue(q *queue) {
	delete(b.queues, q.name)
	q.deleted, q.ready = true, nil
	q.dispatch() // stops its timer
	for _, s := range q.consumers {
		s.cancel()
	}
	b.unbind(func(bound broker.Binding) bool { return !bound.ToExchange && bound.Destination == q.name })
}

func (c *channel) DeclareExchange(spec config.Exchange, args map[string]any) error {
	return c.do(func() error {
		b := c.broker
		settings := exchangeSettings{cmp.Or(spec.Type, direct), spec.Transient, spec.AutoDelete, spec.Internal, args[argAlternate]}
		if !slices.Contains([]string{direct, fanout, topic, headers}, settings.kind) {
			return b.unmodelled("the type %q of the exchange %q", spec.Type, spec.Name)
		}
		for name := range args {
			if name != argAlternate {
				return b.unmodelled("the argument %q of the exchange %q", name, spec.Name)
			}
		}
		if have := b.exchanges[spec.Name]; have != nil {
			return inequivalent(spec.Name, settings, have.settings)
		}
		err := reserved(spec.Name)
		if err == nil {
			b.exchanges[spec.Name] = &exchange{settings: settings}
		}
		return err
	})
}

func (c *channel) InspectExchange(name string) error {
	return c.do(func() error { _, err := c.broker.exchange(name); return err })
}

func (c *channel) DeleteExchange(name string, ifUnused bool) error {
	return c.do(func() error {
		if err := reserved(name); err != nil {
			return err
		}
		if x := c.broker.exchanges[name]; x != nil && ifUnused && len(x.bindings) > 0 {
			return refuse(broker.PreconditionFailed, "PRECONDITION_FAILED - the exchange '%s' is in use", name)
		}
		c.broker.deleteExchange(name)
		return nil
	})
}

func (b *Broker) deleteExchange(name string) {
	delete(b.exchanges, name)
	b.unbind(func(bound broker.Binding) bool { return bound.ToExchange && bound.Destination == name })
}

func (c *channel) Bind(bound broker.Binding) error {
	return c.do(func() error {
		if bound.Source == "" {
			return reserved("")
		}
		x, err := c.broker.exchange(bound.Source)
		switch {
		case err != nil:
		case x.settings.kind == headers && !slices.Contains([]any{nil, "all", "any", "all-with-x", "any-with-x"}, bound.Arguments[argMatch]):
			err = refuse(broker.PreconditionFailed, "PRECONDITION_FAILED - invalid x-match %v", bound.Arguments[argMatch])
		case bound.ToExchange:
			_, err = c.broker.exchange(bound.Destination)
		default:
			_, err = c.queue(bound.Destination)
		}
		if err == nil && !slices.ContainsFunc(x.bindings, is(bound)) {
			x.bindings = append(x.bindings, bound)
		}
		return err
	})
}

func (c *channel) Unbind(bound broker.Binding) error {
	return c.do(func() error { c.broker.unbind(is(bound)); return nil })
}

func is(a broker.Binding) func(broker.Binding) bool {
	return func(b broker.Binding) bool { return reflect.DeepEqual(a, b) }
}

// unbind removes bindings, and each auto-delete exchange with its last.
func (b *Broker) unbind(gone func(broker.Binding) bool) {
	for name, x := range b.exchanges {
		had := len(x.bindings)
		if x.bindings = slices.DeleteFunc(x.bindings, gone); had > 0 && len(x.bindings) == 0 && x.settings.autoDelete {
			b.deleteExchange(name)
		}
	}
}
