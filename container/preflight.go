package container

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/broker"
)

// checkQueues finds every missing queue before any is consumed.
func (c *Container) checkQueues(ctx context.Context) error {
	if len(c.runners) == 0 {
		return nil
	}
	for {
		s, err := c.client.Consumer().Session(ctx)
		if err != nil {
			return err
		}
		if c.cfg.Dynamic && !reflect.DeepEqual(c.cfg.Topology, c.client.Config().Topology) {
			err = s.Declare(ctx, c.cfg.Topology)
		}
		s.Return()
		if err == nil {
			err = c.findMissing(ctx)
		}
		if err == nil || s.Conn.Err() == nil { // else the answer was lost with the connection
			return err
		}
	}
}

func (c *Container) findMissing(ctx context.Context) error {
	var all sync.WaitGroup
	turns := make(chan struct{}, broker.SpareChannels)
	errs := make([]error, len(c.runners))
	for i, r := range c.runners {
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			errs[i] = r.findMissing(ctx)
		})
	}
	all.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 && ctx.Err() != nil {
		return errs[i] // the others say the same
	}
	return errors.Join(errs...)
}

func (r *runner) findMissing(ctx context.Context) error {
	var errs []error
	for _, q := range r.queues {
		_, err := broker.Do(ctx, r.client.Consumer(), func(ch broker.Channel) (broker.QueueInfo, error) { return ch.InspectQueue(q.Name) })
		if err != nil && !broker.ChannelRefused(err) { // no answer
			return errors.Join(append(errs, err)...)
		}
		// Any other refusal shows when the queue is consumed.
		if broker.Code(err) == broker.NotFound && r.settings.MissingQueuesFatal {
			advice := fmt.Sprintf("have its owner declare it first, or declare it here:\n\n  topology:\n    queues:\n      - name: %q\n", q.Name)
			if !r.container.cfg.Dynamic {
				advice = "dynamic: false declares nothing, so " + advice
			}
			errs = append(errs, fmt.Errorf("handler %q listens on the queue %q, which does not exist (%w); %s", r.spec.Name, q.Name, err, advice))
		}
	}
	return errors.Join(errs...)
}

// prepareRetries creates the retry queues ahead of need, so that a first retry
// does not wait for one to ripen. What fails here is tried again then.
func (c *Container) prepareRetries(ctx context.Context) {
	if !c.cfg.Dynamic {
		return
	}
	ctx, cancel := broker.Early(ctx, 2*time.Second) // leaves time to start consuming
	defer cancel()
	var names []string
	for _, r := range c.runners {
		for _, q := range r.queues {
			waiting := q.WaitingQueues()
			for _, w := range waiting[:min(len(waiting), 5)] { // few messages get further
				if names = append(names, w.Name); c.client.Ensure(ctx, w) != nil {
					return
				}
			}
		}
	}
	for _, name := range names {
		_ = c.client.AwaitRipe(ctx, name) // a retry waits out the rest
	}
}
