package container

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/policy"
)

// subscription keeps one queue of a run consumed, through one feed after
// another.
type subscription struct {
	run   *run
	queue *policy.Queue
	// answered is closed once the broker has accepted or refused the consumer.
	answered chan struct{}
	answer   func()

	mu      sync.Mutex
	feed    *feed
	problem error
	wasUp   bool
}

func newSubscription(n *run, q *policy.Queue) *subscription {
	s := &subscription{run: n, queue: q, answered: make(chan struct{}), problem: errors.New("waiting for the broker")}
	s.answer = sync.OnceFunc(func() { close(s.answered) })
	return s
}

// state returns the live feed, or why there is none.
func (s *subscription) state() (*feed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.feed, s.problem
}

func (s *subscription) consumed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wasUp
}

func (s *subscription) set(f *feed, problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feed, s.problem, s.wasUp = f, problem, s.wasUp || f != nil
}

func (s *subscription) supervise() {
	defer s.answer()
	r, draining := s.run.runner, s.run.draining
	refusedWith := 0
	// Every new consumer counts toward a quorum queue's delivery limit, so even a
	// quick retry waits.
	for pause := broker.NewBackOff(); ; {
		session, err := r.client.Consumer().Open(draining) // a spare one may have used tags
		var f *feed
		if err == nil {
			f, err = s.subscribe(session)
		}
		switch code := broker.Code(err); {
		case err == nil:
			refusedWith = 0
			since := time.Now()
			s.consume(f)
			if time.Since(since) > broker.Steady || session.Conn.Err() != nil { // the link has its own back-off
				pause.Reset()
			}
		case session != nil && session.Conn.Err() == nil && code != 0:
			s.set(nil, err)
			s.answer()
			if code != refusedWith {
				refusedWith = code
				r.log.Warn("cannot consume; still trying", "queue", s.queue.Name, "error", err)
			}
		default:
			s.set(nil, err)
		}
		if !broker.Sleep(draining.Done(), pause.NextBackOff()) {
			return
		}
	}
}

// subscribe starts a consumer on the session, or ends the session. A queue of
// ours that has gone is declared again, for the next try.
func (s *subscription) subscribe(session *broker.Session) (*feed, error) {
	f := newFeed(s.run, s.queue, session)
	began := time.Now()
	stream, err := broker.Call(s.run.draining, session, f.consume)
	if err == nil {
		f.stream = stream
		if f.tuner != nil {
			f.tuner.roundTrip(time.Since(began))
		}
		return f, nil
	}
	f.cancel()
	if cfg := &s.run.runner.container.cfg; broker.Code(err) == broker.NotFound && s.queue.Declared != nil && cfg.Dynamic {
		q := *s.queue.Declared
		// An auto-delete exchange went with the queue's bindings.
		exchanges := slices.DeleteFunc(slices.Clone(cfg.Topology.Exchanges), func(e config.Exchange) bool {
			return !slices.ContainsFunc(q.Bindings, func(b config.Binding) bool { return b.Exchange == e.Name })
		})
		err = errors.Join(err, session.Declare(s.run.draining, config.Topology{Exchanges: exchanges, Queues: []config.Queue{q}}))
	}
	go session.Close()
	return nil, err
}

var errCancelled = errors.New("the broker cancelled the consumer, as it does when a queue is deleted")

// consume runs a feed to its end.
func (s *subscription) consume(f *feed) {
	r := s.run.runner
	s.set(f, nil)
	r.limited.Log(slog.LevelInfo, "consuming", "queue", s.queue.Name, "workers", r.settings.Workers(), "window", f.window.Load())
	if s.run.draining.Err() != nil { // a pause that came before set could not tell the feed
		f.drain()
	}
	go f.pump()
	s.answer()
	select {
	case <-s.run.draining.Done():
	case <-f.pumped:
	case <-f.session.Done():
	}
	if s.run.draining.Err() == nil {
		err := errCancelled
		if closed := f.session.Err(); closed != nil {
			err = fmt.Errorf("the channel closed: %w", closed)
		}
		s.set(nil, err)
		if f.session.Conn.Err() == nil { // else the link says it, once for all
			r.limited.Log(slog.LevelWarn, "consumer lost; resubscribing", "queue", s.queue.Name, "error", err)
		}
	}
	f.close()
}
