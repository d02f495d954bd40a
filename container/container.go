// Package container runs listeners: it consumes, dispatches, settles, recovers
// and stops. Module wires it into an fx application; New makes one without fx.
//
// A message is acked only after its handler returned nil, or after its copy in
// a retry or dead-letter queue was confirmed.
package container

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// startTimeout bounds a Start whose context has no deadline.
const startTimeout = 30 * time.Second

// Container runs a set of listeners. It starts once.
type Container struct {
	cfg     config.Config
	client  *broker.Client
	log     *slog.Logger
	runners []*runner // by name

	// control keeps Start and Resume from starting listeners behind a Stop, which
	// ends stopping first, so that they make way.
	control   sync.Mutex
	holding   atomic.Bool // the consumer link
	phase     atomic.Int32
	stopping  context.Context
	beginStop context.CancelFunc
}

// The phases of a Container.
const (
	created int32 = iota
	started
	stopped
)

var (
	errStopped      = errors.New("the container is stopped")
	errStartedTwice = errors.New("a container starts only once, and not after Stop")
)

// New checks the listeners against cfg, and does no I/O. The container connects
// through t, which it does not close.
func New(cfg config.Config, t *template.Template, listeners []listener.Listener, opts ...Option) (*Container, error) {
	if t == nil {
		return nil, errors.New("container.New needs a template, from template.New")
	}
	o := gather(opts)
	if len(o.template) > 0 {
		return nil, errors.New("container.New cannot apply WithTemplate: give those options to template.New")
	}
	c := newContainer(cfg, t)
	if err := c.attach(listeners, o); err != nil {
		return nil, err
	}
	return c, nil
}

func newContainer(cfg config.Config, t *template.Template) *Container {
	c := &Container{cfg: cfg, client: (*broker.Client)(t)}
	c.stopping, c.beginStop = context.WithCancel(context.Background())
	return c
}

func (c *Container) attach(listeners []listener.Listener, o options) error {
	if err := c.cfg.Validate(); err != nil {
		return err
	}
	o = o.orThoseOf(c.client)
	c.log = o.log
	var errs []error
	specs := map[string]handler.Spec[listener.Delivery]{}
	for _, l := range listeners {
		spec := handler.Sealed[listener.Delivery](l).Spec()
		if _, taken := specs[spec.Name]; taken {
			errs = append(errs, fmt.Errorf("two handlers are named %q: give each its own name, and both the queue with Queues", spec.Name))
		}
		specs[spec.Name] = spec
	}
	names := slices.Sorted(maps.Keys(specs))
	for _, name := range names {
		r, err := newRunner(c, specs[name], o)
		if err != nil {
			errs = append(errs, fmt.Errorf("handler %q: %w", name, err))
			continue
		}
		c.runners = append(c.runners, r)
	}
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Listener.Handlers)) {
		// A program with no handlers is a sender that shares the file.
		if _, ok := specs[name]; !ok && len(specs) > 0 {
			errs = append(errs, fmt.Errorf("listener.handlers has an entry %q, but the handlers are %q", name, names))
		}
	}
	return errors.Join(errs...)
}

// Start returns once the topology exists and every listener consumes. It waits
// for the broker until just before ctx's deadline, or for 30 s without one, but
// fails at once on what waiting cannot mend, such as a refused login or a missing
// queue. With startup: background it does not wait, and Ready tells the state.
func (c *Container) Start(ctx context.Context) error {
	waiting, cancel := c.patience(ctx)
	defer cancel()
	err := c.start(waiting)
	if err == nil || errors.Is(err, errStartedTwice) {
		return err
	}
	if errors.Is(ctx.Err(), context.Canceled) { // calls that have begun may finish
		ctx = context.WithoutCancel(ctx)
	}
	return errors.Join(err, c.Stop(ctx))
}

// patience bounds a wait for the broker.
func (c *Container) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	waiting, cancel := broker.Early(ctx, 500*time.Millisecond)
	if _, has := ctx.Deadline(); !has {
		cancel()
		waiting, cancel = context.WithTimeout(ctx, startTimeout)
	}
	unlink := context.AfterFunc(c.stopping, cancel)
	return waiting, func() { unlink(); cancel() }
}

func (c *Container) start(ctx context.Context) error {
	c.control.Lock()
	defer c.control.Unlock()
	if !c.phase.CompareAndSwap(created, started) {
		return errStartedTwice
	}
	for _, warning := range c.cfg.Warnings {
		c.log.Warn("doubtful configuration", "detail", warning)
	}
	c.client.Publisher().Wake()
	if len(c.runners) > 0 {
		c.client.Consumer().Hold()
		c.holding.Store(true)
	}
	wait := c.cfg.Startup == config.StartupWait
	if wait {
		if _, err := c.client.Publisher().Get(ctx); err != nil {
			return err
		}
		if err := c.checkQueues(ctx); err != nil {
			return err
		}
		c.prepareRetries(ctx)
	}
	var runs []*run
	for _, r := range c.runners {
		r.warnOfLoss()
		if r.settings.AutoStartup {
			runs = append(runs, r.resume())
		}
	}
	if !wait {
		return nil
	}
	return awaitConsuming(ctx, runs)
}

// Stop is graceful and bounded. No new call starts. Running calls finish with a
// live context and are acked, and all other messages go back to their queues. At
// shutdown-timeout, or just before ctx's deadline, the calls' contexts are
// cancelled and their messages go back too; that is logged, and is not an error,
// as nothing is lost.
func (c *Container) Stop(ctx context.Context) error {
	c.beginStop()
	c.control.Lock()
	c.phase.Store(stopped)
	c.control.Unlock()
	// Each caller brings its own deadline to the same drain.
	last, cancel := broker.Early(ctx, abortMargin)
	defer cancel()
	var all sync.WaitGroup
	for _, r := range c.runners {
		all.Go(func() { r.stop(ctx) })
	}
	all.Wait()
	if c.holding.Swap(false) {
		c.client.Consumer().Release(last)
	}
	return nil
}

// Run starts the container, waits for ctx to end, and stops it. Cancelling ctx is
// no error, even during the start.
func (c *Container) Run(ctx context.Context) error {
	if err := c.Start(ctx); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	select {
	case <-ctx.Done():
	case <-c.stopping.Done():
	}
	return c.Stop(context.WithoutCancel(ctx))
}
