package container

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/ledger"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

// job is one message, or one part of a pack, from its arrival until it is
// settled.
type job struct {
	feed   *feed
	ticket ledger.Ticket
	// raw is what a copy is made from, and so is never shown to user code.
	raw      broker.Delivery
	inflated *message.Message
	origin   wire.Origin
	// overdue says that it arrived close to the delivery limit, and so may be healthy.
	overdue bool

	// A part has a whole, which has the ticket.
	whole     *job
	parts     int
	partsLeft atomic.Int32
	// ackedEarly is for acknowledge-mode: none.
	ackedEarly atomic.Bool

	// These belong to the scheduler.
	scheduled bool
	key       string
	arrival   uint64
	weight    int
	next      *job
	batch     []*job // on the first job of a batch
}

// spareJobs saves the garbage collector most of what a quickly acked message costs.
var spareJobs = sync.Pool{New: func() any { return new(job) }}

func newJob(f *feed) *job {
	j := spareJobs.Get().(*job)
	j.feed = f
	return j
}

// recycle is for a job that is settled, and that nothing refers to any more.
func (j *job) recycle() {
	*j = job{}
	spareJobs.Put(j)
}

// view returns the delivery of the next attempt.
func (j *job) view() listener.Delivery {
	d := listener.Delivery{
		Message: j.raw.Message, Queue: j.origin.Queue, Exchange: j.origin.Exchange, RoutingKey: j.origin.RoutingKey,
		Redelivered: j.raw.Redelivered, Attempt: j.origin.Failures + 1, Listener: j.feed.runner.spec.Name,
	}
	if j.inflated != nil {
		d.Message = *j.inflated
	}
	d.Headers = maps.Clone(d.Headers)
	return d
}

// deliveries returns how often a quorum queue has handed the message out
// before. A part goes back as a new message, so its count does not matter.
func (j *job) deliveries() int {
	if j.whole != nil {
		return 0
	}
	return policy.Deliveries(j.raw.Headers, j.raw.Redelivered)
}

// ack settles the job. A pack is acked with its last part.
func (j *job) ack() error {
	f := j.feed
	switch {
	case j.acksBeforeCall():
		return nil
	case f.session.Err() != nil:
		return ledger.ErrClosed
	case j.whole == nil:
		return f.ledger.Ack(&j.ticket)
	case j.whole.partsLeft.Add(-1) == 0:
		return f.ledger.Ack(&j.whole.ticket)
	}
	return nil
}

// acksBeforeCall is acknowledge-mode: none, for a job that goes to a worker.
func (j *job) acksBeforeCall() bool {
	return j.scheduled && j.feed.runner.settings.AcknowledgeMode == config.AckNone
}

// ackBeforeCall acks a pack with its first part.
func (j *job) ackBeforeCall() {
	if j.whole != nil {
		j = j.whole
	}
	if !j.ackedEarly.Swap(true) {
		_ = j.feed.ledger.Ack(&j.ticket) // on a dead channel the message comes again
	}
}

// ownsTicket reports whether a reject would settle this job, and only this.
func (j *job) ownsTicket() bool {
	return j.whole == nil && !j.acksBeforeCall()
}

// report counts an attempt's outcome, or Returned if settling it failed.
func (j *job) report(outcome Outcome, cause, settleErr error) {
	r := j.feed.runner
	if settleErr != nil {
		outcome = Returned
	}
	r.counts[outcome].Add(1)
	for _, hook := range r.hooks {
		hook(Settlement{Delivery: j.view(), Outcome: outcome, Err: cause})
	}
}

// finish is report for the job's last outcome.
func (j *job) finish(outcome Outcome, cause, settleErr error) {
	j.report(outcome, cause, settleErr)
	j.release()
}

func (j *job) release() {
	if j.scheduled {
		j.feed.runner.scheduler.finish(j)
	}
}
