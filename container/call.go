package container

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

// call is one call of a handler, for jobs of one feed.
type call struct {
	jobs   []*job
	began  time.Time
	cancel context.CancelFunc // of the handler-timeout, or nil
	acker  *acker
	reply  **message.Message
}

// work is a worker. Every handler kind goes this way: middleware, decode,
// handler, decide, settle.
func (r *runner) work(fresh bool) {
	var one [1]*job
	for ; ; fresh, one[0] = false, nil { // a resting worker must not keep its last message
		j := r.scheduler.next(fresh)
		if j == nil {
			return
		}
		jobs := j.batch
		if j.batch = nil; jobs == nil {
			one[0], jobs = j, one[:]
		}
		if !j.feed.begin() {
			releaseAll(jobs)
			continue
		}
		if r.settings.AcknowledgeMode == config.AckNone {
			for _, j := range jobs {
				j.ackBeforeCall()
			}
			j.feed.ledger.Flush()
			j.feed.session.Flush()
		}
		r.attempt(jobs)
	}
}

func releaseAll(jobs []*job) {
	for _, j := range jobs {
		if j.whole != nil && j.whole.ackedEarly.Load() {
			j.feed.runner.limited.Log(slog.LevelError, "dropping an unhandled part, whose pack was acked under acknowledge-mode: none", "queue", j.origin.Queue, "message_id", j.raw.MessageID)
		}
		j.release()
	}
}

// attempt calls the handler until no job is left to retry in place.
func (r *runner) attempt(jobs []*job) {
	for len(jobs) > 0 {
		c := call{jobs: jobs}
		err := r.invoke(&c)
		jobs = r.after(c, err)
	}
}

var errGoexit = errors.New("the handler called runtime.Goexit")

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprint("panic: ", p.value) }

func (r *runner) invoke(c *call) (err error) {
	ctx := r.prepare(c)
	deliveries := make([]listener.Delivery, len(c.jobs))
	for i, j := range c.jobs {
		deliveries[i] = j.view()
	}
	if r.spec.Prepare != nil {
		ctx = r.spec.Prepare(ctx, deliveries)
	}
	r.calls.Add(1)
	returned := false
	defer func() {
		r.calls.Add(-1)
		if v := recover(); v != nil {
			err = &panicError{v, debug.Stack()}
		} else if !returned { // this goroutine is ending, as on t.Fatal, so another takes over
			go func(c call) {
				r.attempt(r.after(c, errGoexit))
				r.work(false)
			}(*c)
		}
	}()
	err = r.handle(ctx, deliveries)
	handler.Touch(err)
	returned = true
	return err
}

// prepare returns the call's context.
func (r *runner) prepare(c *call) context.Context {
	f := c.jobs[0].feed
	ctx := f.ctx
	if f.tuner != nil {
		c.began = time.Now()
	}
	if limit := r.settings.HandlerTimeout; limit > 0 {
		ctx, c.cancel = context.WithTimeoutCause(ctx, limit, errHandlerTimeout)
	}
	switch r.spec.Kind {
	case handler.Manual:
		c.acker = newAcker(c.jobs[0])
		return context.WithValue(ctx, handler.AckerKey{}, c.acker)
	case handler.Reply:
		c.reply = new(*message.Message)
		return context.WithValue(ctx, handler.ReplyKey{}, c.reply)
	default:
		return ctx
	}
}

var errHandlerTimeout = fmt.Errorf("handler-timeout passed: %w", context.DeadlineExceeded)

// after settles a call's jobs. It returns those to call again, once their delay
// has passed, and else ends the feed's piece of work.
func (r *runner) after(c call, err error) (again []*job) {
	f := c.jobs[0].feed
	if f.tuner != nil {
		f.tuner.observe(time.Since(c.began), c.jobs)
	}
	if c.acker != nil && !c.acker.returned(err, c.cancel) {
		f.end()
		return nil
	}
	if c.cancel != nil {
		c.cancel()
	}
	var errs []error
	if err != nil && r.spec.Kind == handler.Batch {
		errs = handler.ItemErrors(err, len(c.jobs))
	}
	var reply *message.Message
	if c.reply != nil {
		reply = *c.reply
	}
	var delay time.Duration
	for i, j := range c.jobs {
		result := policy.Result{Err: err}
		if errs != nil {
			result.Err = errs[i]
		}
		if d, retry := j.conclude(result, reply); retry {
			again, delay = append(again, j), max(delay, d)
		}
	}
	if len(c.jobs) > 1 {
		f.ledger.Flush()
	}
	switch {
	case again == nil:
	case r.spec.Kind == handler.Ordered: // holds its key, but frees the worker for other keys
		go func(j *job) {
			broker.Sleep(f.draining.Done(), delay)
			r.scheduler.again(j)
		}(again[0])
	case broker.Sleep(f.draining.Done(), delay) && f.draining.Err() == nil:
		return again
	default:
		releaseAll(again)
	}
	f.end()
	return nil
}
