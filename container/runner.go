package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/logs"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

const (
	defaultWindow    = 250
	defaultBatchSize = 100
)

// runner is one listener with its settings and workers. It outlives channels,
// connections and pauses.
type runner struct {
	container *Container
	client    *broker.Client
	spec      handler.Spec[listener.Delivery]
	settings  config.Settings
	queues    []*policy.Queue
	converter message.Converter
	handle    listener.Handler
	hooks     []func(Settlement)
	log       *slog.Logger
	limited   *logs.Limited
	scheduler scheduler
	pacer     pacer

	calls     atomic.Int64
	counts    [outcomes]atomic.Uint64
	lastError atomic.Pointer[error]

	mu    sync.Mutex
	runs  []*run         // those not yet ended; only the last may be live
	stuck map[*job]error // copies that cannot be stored
}

func newRunner(c *Container, spec handler.Spec[listener.Delivery], o options) (*runner, error) {
	if spec.Name == "" || spec.Call == nil {
		return nil, errors.New("a listener needs a name, and must come from a constructor such as listener.Func")
	}
	r := &runner{
		container: c, client: c.client, spec: spec, settings: c.cfg.Listener.For(spec.Name),
		converter: o.converter, hooks: o.hooks, log: o.log.With("listener", spec.Name), stuck: map[*job]error{},
	}
	if spec.Kind == handler.Batch {
		r.settings.BatchSize = cmp.Or(r.settings.BatchSize, defaultBatchSize)
	}
	r.limited = logs.Limit(r.log)
	r.scheduler = scheduler{workers: r.settings.Workers(), keyed: spec.Kind == handler.Ordered, work: r.work}
	r.scheduler.rest.L = &r.scheduler.mu
	r.handle = func(ctx context.Context, ds []listener.Delivery) error { return spec.Call(ctx, r.converter, ds) }
	if len(o.middleware) > 0 {
		chain := r.handle
		for _, m := range slices.Backward(o.middleware) {
			chain = m(chain)
		}
		r.handle = func(ctx context.Context, ds []listener.Delivery) error {
			return chain(listener.WithDelivery(ctx, ds...), ds)
		}
	}
	names := c.cfg.Listener.Handlers[spec.Name].Queues
	if len(names) == 0 {
		names = spec.Queues
	}
	if len(names) == 0 {
		names = []string{spec.Name}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		r.queues = append(r.queues, policy.For(c.cfg.Topology, r.settings, name, c.client.IsTemporary(name)))
	}
	err := errors.Join(spec.Err, r.check())
	// A quorum queue takes messages back consumer by consumer, so after a resize
	// a stop could reorder a key's.
	if r.settings.Prefetch == config.PrefetchAuto && spec.Kind == handler.Ordered && slices.ContainsFunc(r.queues, func(q *policy.Queue) bool { return !q.Classic }) {
		r.settings.Prefetch = 0
		r.log.Warn("an Ordered handler takes prefetch: auto only on queues that topology declares as type: classic; using the default prefetch")
	}
	return r, err
}

// check refuses settings that would break a promise of the handler's kind.
func (r *runner) check() error {
	s := &r.settings
	switch {
	case r.spec.Kind == handler.Manual && s.AcknowledgeMode == config.AckNone:
		return errors.New("a Manual handler acks for itself, which acknowledge-mode: none forbids")
	case r.spec.Kind == handler.Ordered && s.Retry.Enabled && s.Retry.Mode == config.RetryQueue:
		return errors.New("an Ordered handler cannot use retry.mode: queue, where later messages would overtake: write in-place")
	case r.settings.Workers()*max(1, s.BatchSize) > math.MaxUint16:
		return fmt.Errorf("workers times batch-size is over %d, the most that AMQP can prefetch", math.MaxUint16)
	}
	for _, q := range r.queues {
		if q.Name == "" {
			return errors.New("one of its queues has no name")
		}
		if s.Prefetch == config.PrefetchAuto && q.SingleActive {
			return fmt.Errorf("prefetch: auto replaces its consumer, which would give up its turn on the single-active-consumer queue %q: write a number", q.Name)
		}
		used := append(q.WaitingQueues(), config.Queue{Name: q.Name})
		if !q.Temporary {
			used = append(used, q.Parking)
		}
		for _, u := range used {
			if err := wire.CheckName(fmt.Sprintf("queue name %q", u.Name), u.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// window returns how many messages the listener first holds from each queue.
func (r *runner) window() int {
	s := &r.settings
	usable := s.Workers() * max(1, s.BatchSize)
	switch s.Prefetch {
	case config.PrefetchAuto:
		return usable
	case 0:
		return min(max(defaultWindow, 2*usable), math.MaxUint16)
	}
	return min(max(usable, s.Prefetch*s.Workers()), math.MaxUint16)
}

func (r *runner) warnOfLoss() {
	for _, q := range r.queues {
		if q.Rejects && !q.HasDeadLetterExchange && !q.Temporary {
			r.log.Warn("messages that are given up are rejected, and no dead-letter exchange is known, so they may be lost; dead-letter: park keeps them", "queue", q.Name)
		}
	}
}

// problem returns why the listener is not working, or nil.
func (r *runner) problem() error {
	var errs []error
	if current := r.current(); current != nil {
		for _, s := range current.subscriptions {
			if _, err := s.state(); err != nil {
				errs = append(errs, fmt.Errorf("listener %q is not consuming %q: %w", r.spec.Name, s.queue.Name, err))
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, err := range r.stuck {
		errs = append(errs, fmt.Errorf("listener %q holds %d messages: %w", r.spec.Name, len(r.stuck), err))
		break
	}
	return errors.Join(errs...)
}
