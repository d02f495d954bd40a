package container

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/ledger"
	"github.com/springhare/springhare/internal/policy"
)

var (
	errSettled  = errors.New("the delivery is already settled")
	errRequeued = errors.New("requeued by the handler")
	errRejected = errors.New("rejected by the handler")
)

// acker is a Manual call's listener.Acker. It is a piece of its feed's work
// until someone claims it.
type acker struct {
	job  *job
	kept atomic.Bool
	// These are guarded by the feed's unsettled.
	claimed bool
	cancel  context.CancelFunc
}

func newAcker(j *job) *acker {
	j.feed.hold()
	return &acker{job: j}
}

func (a *acker) Keep() { a.kept.Store(true) }

func (a *acker) Ack() error { return a.settle(policy.Result{}) }

func (a *acker) Requeue() error { return a.settle(policy.Result{Err: errRequeued, WantsRequeue: true}) }

func (a *acker) Reject(cause error) error {
	if cause == nil {
		cause = errRejected
	}
	handler.Touch(cause)
	return a.settle(policy.Result{Err: &handler.Permanent{Err: cause}})
}

func (a *acker) settle(result policy.Result) error {
	f := a.job.feed
	first := f.open.claim(a)
	stale := f.session.Err() != nil || f.ledger.Closed() || f.ctx.Err() != nil && (result.Err != nil || !first)
	switch {
	case !first && stale:
		return ledger.ErrClosed
	case !first:
		return errSettled
	}
	defer f.end()
	a.job.conclude(result, nil)
	if stale {
		return ledger.ErrClosed
	}
	return nil
}

// returned is called when the handler has returned err. It reports whether that
// result is to be decided as any handler's is; if not, it owns cancel.
func (a *acker) returned(err error, cancel context.CancelFunc) bool {
	j, f := a.job, a.job.feed
	// If middleware skipped the handler or hid its error, nobody is left to settle.
	if (err != nil || !a.kept.Load()) && f.open.claim(a) {
		f.end()
		return true
	}
	if err != nil {
		args := []any{"queue", j.origin.Queue, "message_id", j.raw.MessageID, "error", err}
		if p, ok := errors.AsType[*panicError](err); ok {
			args = append(args, "stack", string(p.stack))
		}
		f.runner.limited.Log(slog.LevelWarn, "handler failed after settling its message", args...)
	}
	if !f.open.leave(a, cancel) {
		a.abandon()
	}
	return false
}

// abandon frees what an open delivery holds, once its feed has ended.
func (a *acker) abandon() {
	if f := a.job.feed; f.open.claim(a) {
		a.job.finish(Returned, nil, nil)
		f.end()
	}
}

// unsettled watches the deliveries that a Manual handler has returned from
// without settling.
type unsettled struct {
	mu    sync.Mutex
	since map[*acker]time.Time
	timer *time.Timer // nil unless armed
	ended bool
}

// claim reports whether this is the first call for a.
func (u *unsettled) claim(a *acker) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	first := !a.claimed
	a.claimed = true
	delete(u.since, a)
	if a.cancel != nil {
		a.cancel()
	}
	return first
}

// leave starts to watch a, unless it is settled or the feed has ended. Its
// context lives until then.
func (u *unsettled) leave(a *acker, cancel context.CancelFunc) (watched bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if a.claimed || u.ended {
		if cancel != nil {
			cancel()
		}
		return false
	}
	if u.since == nil {
		u.since = map[*acker]time.Time{}
	}
	a.cancel, u.since[a] = cancel, time.Now()
	if u.timer == nil {
		u.watch(a.job.feed)
	}
	return true
}

// watch looks a little after the first may be overdue, so that one line counts
// the whole of a burst.
func (u *unsettled) watch(f *feed) {
	limit := f.runner.settings.UnsettledWarning
	u.timer = time.AfterFunc(limit+limit/10, func() {
		u.mu.Lock()
		overdue := 0
		for _, since := range u.since {
			if time.Since(since) >= limit {
				overdue++
			}
		}
		if u.timer = nil; len(u.since) > 0 && !u.ended {
			u.watch(f)
		}
		u.mu.Unlock()
		if overdue > 0 {
			f.runner.log.Warn("the handler has left deliveries unsettled: call Ack, Requeue or Reject for each", "queue", f.queue.Name, "count", overdue, "for", limit)
		}
	})
}

func (u *unsettled) count() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.since)
}

func (u *unsettled) stop() {
	u.mu.Lock()
	if u.ended = true; u.timer != nil {
		u.timer.Stop()
	}
	open := slices.Collect(maps.Keys(u.since))
	u.mu.Unlock()
	for _, a := range open {
		a.abandon()
	}
}
