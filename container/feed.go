package container

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/ledger"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
)

// feed is one channel that consumes one queue. Its deliveries settle on it or
// not at all, so an ack from before a reconnect never reaches a new channel.
type feed struct {
	run     *run
	runner  *runner
	queue   *policy.Queue
	session *broker.Session
	ledger  *ledger.Ledger
	window  atomic.Int64
	tuner   *tuner // nil, except for prefetch: auto
	batch   batcher
	open    unsettled

	// These belong to the pump.
	stream  broker.Stream
	tag     string
	lastTag uint64
	pumped  chan struct{}

	// ctx is the calls' context. Once draining has ended, none starts.
	ctx, draining context.Context
	cancel, drain context.CancelFunc

	// busy counts what a drain waits for: calls, copies and open Ackers.
	busy     atomic.Int64
	idle     chan struct{}
	markIdle func()
}

func newFeed(n *run, q *policy.Queue, s *broker.Session) *feed {
	r := n.runner
	f := &feed{run: n, runner: r, queue: q, session: s, ledger: ledger.New(s, r.window()), pumped: make(chan struct{}), idle: make(chan struct{})}
	f.window.Store(int64(r.window()))
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.draining, f.drain = context.WithCancel(f.ctx)
	f.markIdle = sync.OnceFunc(func() { close(f.idle) })
	f.busy.Store(1) // the feed's own, which close gives up
	if r.settings.Prefetch == config.PrefetchAuto {
		f.tuner = newTuner(r.window(), r.settings.Workers())
	}
	return f
}

// consume starts a consumer with the current window.
func (f *feed) consume(ch broker.Channel) (broker.Stream, error) {
	f.tag = fmt.Sprintf("%s-%.8s", wire.Cut(f.runner.spec.Name, 200), broker.NewID())
	return ch.Consume(broker.Consumer{Queue: f.queue.Name, Tag: f.tag, Prefetch: int(f.window.Load()), Exclusive: f.runner.settings.Exclusive})
}

// begin reports whether new work may start. If so, end must follow it.
func (f *feed) begin() bool {
	f.hold()
	if f.draining.Err() != nil || f.session.Err() != nil {
		f.end()
		return false
	}
	return true
}

// hold is begin for work that continues work already begun.
func (f *feed) hold() { f.busy.Add(1) }

func (f *feed) end() {
	if f.busy.Add(-1) == 0 {
		f.markIdle()
	}
}

// close lets running work finish, and only then gives up the consumer: a standby
// on a single-active-consumer queue must not overtake.
func (f *feed) close() {
	f.drain()
	f.end()
	f.batch.discard()
	f.awaitWork()
	f.cancel()
	f.open.stop()
	defer context.AfterFunc(f.run.aborted, f.session.Conn.Abort)()
	if f.session.Err() == nil {
		f.ledger.Flush()
		select {
		case <-f.idle:
		case <-time.After(grace):
		case <-f.run.aborted.Done():
		}
	}
	cancelled := f.cancelFirst()
	f.ledger.Close(cancelled)
	if !cancelled {
		f.secureAcks()
	}
	f.session.Close()
}

// secureAcks keeps the close from discarding acks that the broker holds back for
// a quorum queue. A second consumer does that without giving up the first.
func (f *feed) secureAcks() {
	if f.ledger.Writes() > broker.SafeBurst && !f.queue.Classic && !f.runner.settings.Exclusive {
		_, _ = f.session.Consume(broker.Consumer{Queue: f.queue.Name, Tag: "closing", Prefetch: 1})
	}
}

func (f *feed) awaitWork() {
	r := f.runner
	if n := f.open.count(); n > 0 && f.session.Err() == nil {
		r.log.Warn("waiting for the handler to settle its open deliveries", "queue", f.queue.Name, "count", n)
	}
	var why string
	select {
	case <-f.idle:
	case <-f.session.Done():
	case <-time.After(r.settings.ShutdownTimeout):
		why = "shutdown-timeout passed; cancelling the calls, and their messages go back"
	case <-f.run.cancelled.Done():
		why = "the caller's deadline (with fx, fx.StopTimeout) came before shutdown-timeout; cancelling the calls, and their messages go back"
	}
	if why != "" && f.busy.Load() > 0 {
		r.log.Warn(why, "queue", f.queue.Name, "running", r.calls.Load(), "unsettled", f.open.count())
	}
}

// cancelFirst cancels the consumer if it is safe to return untouched messages
// with a nack, which from RabbitMQ 4.3 spares their delivery count. It is not
// where order matters: what was on its way returns first, and a standby, which
// only our own topology rules out, would overtake.
func (f *feed) cancelFirst() bool {
	r := f.runner
	inOrder := r.settings.Workers() == 1 || r.spec.Kind == handler.Ordered || r.settings.Exclusive || f.queue.Declared == nil || f.queue.SingleActive
	if inOrder || f.tuner != nil || f.ledger.Unacked() == 0 {
		return false
	}
	f.ledger.Flush()
	if f.session.Cancel(f.tag) != nil {
		return false
	}
	select {
	case <-f.pumped:
		return true
	case <-time.After(grace):
		return false
	}
}
