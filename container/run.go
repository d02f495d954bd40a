package container

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/broker"
)

const (
	// cancelMargin and abortMargin are how long before the caller's deadline
	// calls are cancelled, and then sockets closed.
	cancelMargin = 500 * time.Millisecond
	abortMargin  = 250 * time.Millisecond
	// grace is how long cancelled calls have to return.
	grace = 200 * time.Millisecond
	// closeTimeout is how long the broker has to close a channel.
	closeTimeout = time.Second
)

// run is a listener from its start or resume to its pause or stop. It ends in up
// to three stages: drain, cancel the calls, abort the socket.
type run struct {
	runner        *runner
	subscriptions []*subscription
	done          chan struct{}

	draining, cancelled, aborted context.Context
	drain, cancel, abort         context.CancelFunc
}

// current returns the live run, or nil while paused or stopped.
func (r *runner) current() *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.live()
}

func (r *runner) live() *run {
	if n := len(r.runs); n > 0 && r.runs[n-1].draining.Err() == nil {
		return r.runs[n-1]
	}
	return nil
}

// resume returns the live run, starting one if need be.
func (r *runner) resume() *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if live := r.live(); live != nil {
		return live
	}
	n := &run{runner: r, done: make(chan struct{})}
	n.aborted, n.abort = context.WithCancel(context.Background())
	n.cancelled, n.cancel = context.WithCancel(n.aborted)
	n.draining, n.drain = context.WithCancel(n.cancelled)
	for _, q := range r.queues {
		n.subscriptions = append(n.subscriptions, newSubscription(n, q))
	}
	r.scheduler.keepWorkers(true)
	go n.supervise(slices.Clone(r.runs))
	r.runs = append(r.runs, n)
	return n
}

func (n *run) supervise(earlier []*run) {
	for _, e := range earlier { // until their messages are back, ours would overtake them
		<-e.done
	}
	var all sync.WaitGroup
	for _, s := range n.subscriptions {
		all.Go(s.supervise)
	}
	all.Wait()
	r := n.runner
	if r.container.running() == nil {
		r.log.Info("listener paused")
	} else {
		r.log.Info("listener stopped")
	}
	r.mu.Lock()
	r.runs = slices.DeleteFunc(r.runs, func(other *run) bool { return other == n })
	r.mu.Unlock()
	close(n.done)
}

// pause begins to drain, and returns the runs that have yet to end.
func (r *runner) pause() []*run {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.scheduler.keepWorkers(false)
	for _, n := range r.runs {
		n.drain()
		for _, s := range n.subscriptions {
			if f, _ := s.state(); f != nil {
				f.drain() // at once, so that no call starts after this returns
			}
		}
	}
	return slices.Clone(r.runs)
}

// cutShortBefore cancels the run's calls just before ctx ends.
func (n *run) cutShortBefore(ctx context.Context) (release func()) {
	early, cancel := broker.Early(ctx, cancelMargin)
	disarm := context.AfterFunc(early, n.cancel)
	return func() {
		if disarm(); early.Err() != nil {
			n.cancel()
		}
		cancel()
	}
}

func (r *runner) stop(ctx context.Context) {
	last, cancel := broker.Early(ctx, abortMargin)
	defer cancel()
	last, cancel = context.WithTimeout(last, r.settings.ShutdownTimeout+grace+closeTimeout)
	defer cancel()
	runs := r.pause()
	for _, n := range runs {
		defer n.cutShortBefore(ctx)()
		defer context.AfterFunc(last, n.abort)()
	}
	for _, n := range runs {
		<-n.done
	}
	// Calls on channels that were lost earlier are cancelled, but may be winding up.
	select {
	case <-r.scheduler.idle():
	case <-time.After(grace):
	case <-last.Done():
	}
}

// awaitConsuming returns once every subscription has its first answer.
func awaitConsuming(ctx context.Context, runs []*run) error {
	for _, n := range runs {
		for _, s := range n.subscriptions {
			var cause error
			select {
			case <-s.answered:
			case <-ctx.Done():
				cause = context.Cause(ctx)
			}
			_, err := s.state()
			tolerated := broker.Code(err) == broker.NotFound && !n.runner.settings.MissingQueuesFatal
			switch {
			case err == nil, tolerated:
			case cause != nil:
				return fmt.Errorf("handler %q cannot consume %q: %w; gave up waiting: %w", n.runner.spec.Name, s.queue.Name, err, cause)
			case broker.Code(err) != 0 && !s.consumed():
				return fmt.Errorf("handler %q cannot consume %q: %w", n.runner.spec.Name, s.queue.Name, err)
			}
		}
	}
	return nil
}
