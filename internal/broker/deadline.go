package broker

import (
	"context"
	"fmt"
	"time"
)

var errSendTimeout = fmt.Errorf("template.send-timeout passed: %w", context.DeadlineExceeded)

// Bound gives ctx the send-timeout, if it has no deadline.
func (c *Client) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, has := ctx.Deadline(); has {
		return ctx, func() {}
	}
	timeout := c.cfg.Template.SendTimeout
	if ctx.Done() != nil {
		return context.WithTimeoutCause(ctx, timeout, errSendTimeout)
	}
	e := c.expiry.Load()
	if e == nil || time.Since(e.made) > timeout/1000 {
		e = &expiry{made: time.Now()}
		e.Context, e.cancel = context.WithTimeoutCause(context.Background(), timeout, errSendTimeout)
		c.expiry.Store(e)
	}
	return &expiring{e.Context, ctx}, func() {}
}

// expiry is a send-timeout that calls made at about the same time share, if
// nothing else can end them. A timer for each would cost a tenth of a send.
type expiry struct {
	context.Context
	cancel context.CancelFunc // never called, as others share it; it ends by itself
	made   time.Time
}

// expiring is an expiry with a caller's values.
type expiring struct {
	context.Context
	values context.Context
}

func (e *expiring) Value(key any) any {
	if v := e.Context.Value(key); v != nil { // how context.Cause finds the expiry's
		return v
	}
	return e.values.Value(key)
}

// BoundSteps is Bound for long work: each call of step starts the send-timeout
// again.
func (c *Client) BoundSteps(ctx context.Context) (_ context.Context, step, cancel func()) {
	if _, has := ctx.Deadline(); has {
		return ctx, func() {}, func() {}
	}
	ctx, end := context.WithCancelCause(ctx)
	timeout := c.cfg.Template.SendTimeout
	timer := time.AfterFunc(timeout, func() { end(errSendTimeout) })
	return ctx, func() { timer.Reset(timeout) }, func() { timer.Stop(); end(nil) }
}

// Early returns a context that ends a little before ctx's deadline, leaving
// time to clean up and report: fx discards a hook's error once its own time is
// up. The margin shrinks in proportion when little time is left.
func Early(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	deadline, has := ctx.Deadline()
	if !has {
		return context.WithCancel(ctx)
	}
	scale := min(1, max(0, time.Until(deadline).Seconds()/2.5))
	return context.WithDeadline(ctx, deadline.Add(-time.Duration(float64(margin)*scale)))
}
