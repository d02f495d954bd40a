package container

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Pause stops the named listeners, or all if none is named, as Stop would: their
// running calls finish, and their other messages go back for other workers. If
// ctx ends first the calls are cancelled. A handler that pauses its own listener
// must do so from another goroutine.
//
// On a quorum queue each pause counts toward the delivery limit of the messages
// held, so frequent pauses with no progress between them end in parking.
func (c *Container) Pause(ctx context.Context, names ...string) error {
	runners, err := c.find(names)
	if err != nil {
		return err
	}
	for _, r := range runners {
		for _, q := range r.queues {
			if q.Declared != nil && q.Declared.AutoDelete {
				return fmt.Errorf("cannot pause %q: the broker would delete its auto-delete queue %q", r.spec.Name, q.Name)
			}
		}
	}
	var runs []*run
	for _, r := range runners {
		runs = append(runs, r.pause()...)
	}
	for _, run := range runs {
		defer run.cutShortBefore(ctx)()
	}
	for _, run := range runs {
		select {
		case <-run.done:
		case <-ctx.Done():
			return fmt.Errorf("%q is still pausing: %w", run.runner.spec.Name, context.Cause(ctx))
		}
	}
	return nil
}

// Resume starts the named listeners, or all if none is named, after Pause or
// auto-startup: false. It waits, as Start does, until they consume; after an
// error they keep trying.
func (c *Container) Resume(ctx context.Context, names ...string) error {
	if err := c.running(); err != nil { // a handler must not wait for the Stop that waits for it
		return err
	}
	c.control.Lock()
	runners, err := c.find(names)
	var runs []*run
	for _, r := range runners {
		runs = append(runs, r.resume())
	}
	c.control.Unlock()
	if err != nil {
		return err
	}
	ctx, cancel := c.patience(ctx)
	defer cancel()
	return awaitConsuming(ctx, runs)
}

func (c *Container) find(names []string) ([]*runner, error) {
	if err := c.running(); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return c.runners, nil
	}
	var found []*runner
	for _, name := range names {
		i := slices.IndexFunc(c.runners, func(r *runner) bool { return r.spec.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("no handler is named %q", name)
		}
		found = append(found, c.runners[i])
	}
	return found, nil
}

func (c *Container) running() error {
	switch phase := c.phase.Load(); {
	case phase == stopped, c.stopping.Err() != nil:
		return errStopped
	case phase == created:
		return errors.New("the container has not started")
	}
	return nil
}
