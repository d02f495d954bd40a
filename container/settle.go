package container

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// slowStore is how long a copy may await its confirm before Ready says so.
const slowStore = 5 * time.Second

// conclude decides a result and acts on it. It is called within a piece of the
// feed's work, and reports whether to call the handler again after a delay.
func (j *job) conclude(result policy.Result, reply *message.Message) (time.Duration, bool) {
	f := j.feed
	var answer *broker.Publishing
	if result.Err == nil && reply != nil {
		answer, result.Err = j.answer(*reply)
	}
	cause := result.Err
	if cause != nil {
		result.Kind, result.Attempt, result.Deliveries = f.runner.spec.Kind, j.origin.Failures+1, j.deliveries()
		result.Interrupted = f.ctx.Err() != nil || f.session.Err() != nil
	}
	action, delay := f.queue.Decide(result)
	if action != policy.Ack && action != policy.GoBack && !result.WantsRequeue {
		j.logFailure(action, cause)
	}
	switch action {
	case policy.Ack:
		if answer == nil {
			err := j.ack()
			// After a failed ack the ledger still holds the ticket, and an Acker holds its job.
			if j.finish(Acked, nil, err); err == nil && f.runner.spec.Kind != handler.Manual {
				j.recycle()
			}
		} else {
			j.ackAfterReply(answer)
		}
	case policy.GoBack:
		j.finish(Returned, cause, nil)
	case policy.Drop:
		j.finish(Rejected, cause, nil)
	case policy.RetryInPlace:
		j.report(Retried, cause, nil)
		j.origin.Failures++
		return delay, true
	case policy.Requeue:
		j.inBackground(func() { j.requeue(cause) })
	case policy.RetryInQueue:
		j.inBackground(func() { j.retryInQueue(delay, cause) })
	case policy.GiveUp:
		j.inBackground(func() { j.giveUp(cause) })
	}
	return 0, false
}

func (j *job) ackAfterReply(answer *broker.Publishing) {
	j.inBackground(func() { j.finish(Acked, nil, j.ackAfter(j.deliver(answer))) })
}

// inBackground runs what waits on the broker or a timer, so that it holds the
// delivery and not the worker. The window bounds these goroutines, except under
// acknowledge-mode: none, where the worker must do the waiting.
func (j *job) inBackground(settle func()) {
	f := j.feed
	if j.acksBeforeCall() {
		settle()
		return
	}
	f.hold()
	go func() {
		defer f.end()
		settle()
	}()
}

func (j *job) logFailure(action policy.Action, cause error) {
	r := j.feed.runner
	r.lastError.Store(&cause)
	level, text := slog.LevelWarn, "handler failed; the message will be tried again"
	switch {
	case action == policy.GiveUp && j.wantsError() && !handler.IsUndecodable(cause):
		text = "handler failed; its caller gets the error"
	case action == policy.GiveUp, action == policy.Drop:
		level, text = slog.LevelError, "giving up on a message"
	}
	args := []any{"queue", j.origin.Queue, "message_id", j.raw.MessageID, "attempt", j.origin.Failures + 1, "error", cause}
	if p, ok := errors.AsType[*panicError](cause); ok {
		r.limited.Log(slog.LevelError, "handler panicked", append(args, "stack", string(p.stack))...)
		if level != slog.LevelError {
			return
		}
	}
	r.limited.Log(level, text, args...)
}

func (j *job) ackAfter(err error) error {
	if err != nil {
		return err
	}
	return j.ack()
}

// requeue puts the message back after its pause. A part goes back as a message
// of its own, so that the rest of its pack need not run again.
func (j *job) requeue(cause error) {
	f := j.feed
	waited := broker.Sleep(f.draining.Done(), f.runner.pacer.pause(j))
	switch {
	case j.whole != nil && (waited || j.whole.partsLeft.Load() == 1):
		j.finish(Requeued, cause, j.ackAfter(j.keepTrying("requeue a part", func(ctx context.Context) error {
			m, _ := wire.Copy(j.raw.Message, j.origin, "", f.runner.client.Frame())
			return f.runner.client.Deliver(ctx, broker.Direct(f.queue.Name, m))
		})))
	case waited:
		j.finish(Requeued, cause, f.ledger.Reject(&j.ticket, true))
	default: // the channel's close takes it back, with any pack
		j.finish(Returned, cause, nil)
	}
}

func (j *job) retryInQueue(delay time.Duration, cause error) {
	if _, whole := j.copy(cause); !whole {
		j.giveUp(fmt.Errorf("its headers leave no room to count attempts: %w", cause))
		return
	}
	q := j.feed.queue.Waiting(delay)
	j.finish(Retried, cause, j.ackAfter(j.keepTrying(fmt.Sprintf("copy to %q", q.Name), func(ctx context.Context) error {
		m, _ := j.copy(cause)
		return j.feed.runner.client.Store(ctx, q, m)
	})))
}

// wantsError reports whether this is a request whose caller takes a RemoteError.
func (j *job) wantsError() bool {
	return j.feed.runner.spec.Kind == handler.Reply && j.raw.Headers[wire.AcceptsError] == true && j.raw.ReplyTo != ""
}

func (j *job) giveUp(cause error) {
	q := j.feed.queue
	if j.wantsError() {
		answer, err := j.answer(message.Message{Headers: message.Headers{wire.RemoteError: wire.Cut(cause.Error(), wire.DefaultFrame)}})
		if err == nil {
			err = j.deliver(answer)
		}
		// A request that no handler saw is kept as well.
		if err != nil || !handler.IsUndecodable(cause) {
			j.finish(Acked, cause, j.ackAfter(err))
			return
		}
	}
	mightVanish := j.overdue && !q.HasDeadLetterExchange
	if j.ownsTicket() && q.CanReject(j.origin, j.raw.RoutingKey) && !mightVanish {
		j.finish(Rejected, cause, j.feed.ledger.Reject(&j.ticket, false))
	} else {
		j.keep(cause)
	}
}

func (j *job) keep(cause error) {
	f, outcome := j.feed, Rejected
	err := j.keepTrying(fmt.Sprintf("dead-letter or park in %q", f.queue.Parking.Name), func(ctx context.Context) error {
		m, _ := j.copy(cause)
		parked, err := f.runner.client.Keep(ctx, f.queue, j.origin, m)
		if parked && err == nil {
			outcome = Parked
		}
		return err
	})
	j.finish(outcome, cause, j.ackAfter(err))
}

func (j *job) copy(cause error) (message.Message, bool) {
	origin := j.origin
	origin.Failures++
	return wire.Copy(j.raw.Message, origin, cause.Error(), j.feed.runner.client.Frame())
}

// answer addresses a reply. It returns nil for a request with no reply address.
func (j *job) answer(reply message.Message) (*broker.Publishing, error) {
	r := j.feed.runner
	if j.raw.ReplyTo == "" {
		r.limited.Log(slog.LevelWarn, "a request has no reply address; dropping the reply", "queue", j.origin.Queue, "message_id", j.raw.MessageID)
		return nil, nil
	}
	answer, err := r.client.Answer(&j.raw.Message, reply)
	if err != nil {
		return nil, &handler.Permanent{Err: fmt.Errorf("cannot send the reply: %w", err)}
	}
	return answer, nil
}

func (j *job) deliver(answer *broker.Publishing) error {
	r := j.feed.runner
	return j.keepTrying("send a reply", func(ctx context.Context) error {
		err := r.client.Deliver(ctx, answer)
		if broker.Nowhere(err) {
			r.limited.Log(slog.LevelWarn, "the reply address has gone; dropping the reply", "queue", j.origin.Queue, "message_id", j.raw.MessageID, "error", err)
			return nil
		}
		return err
	})
}

// keepTrying holds the delivery until try succeeds, and tells Ready meanwhile.
// It fails only when the feed is ending, which sends the delivery back.
func (j *job) keepTrying(what string, try func(context.Context) error) error {
	f, r := j.feed, j.feed.runner
	over := false
	setStuck := func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if over = over || err == nil; over {
			delete(r.stuck, j)
		} else {
			r.stuck[j] = fmt.Errorf("cannot %s: %w", what, err)
		}
	}
	defer setStuck(nil)
	defer time.AfterFunc(slowStore, func() { setStuck(errors.New("no confirm yet")) }).Stop()
	for pause := broker.NewBackOff(); ; {
		err := try(f.ctx)
		if err == nil || f.ctx.Err() != nil {
			return err
		}
		setStuck(err)
		r.limited.Log(slog.LevelError, "cannot store a message; holding it and trying again", "queue", j.origin.Queue, "message_id", j.raw.MessageID, "action", what, "error", err)
		if !broker.Sleep(f.draining.Done(), pause.NextBackOff()) {
			return err
		}
	}
}
