package container

import (
	"log/slog"
	"runtime/debug"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// partWeight is about what a job takes in memory, besides its body.
const partWeight = 512

// pump turns deliveries into jobs, until the consumer ends. It does not wait for
// workers: a message close to its delivery limit is saved on arrival.
func (f *feed) pump() {
	defer close(f.pumped)
	for f.take(f.stream) {
		if f.tuner != nil && f.draining.Err() == nil {
			if window, due := f.tuner.due(); due && !f.resize(window) {
				return
			}
		}
	}
}

func (f *feed) take(stream broker.Stream) bool {
	j := newJob(f)
	if !stream(&j.raw) {
		return false
	}
	f.accept(j)
	return true
}

func (f *feed) accept(j *job) {
	f.lastTag = j.raw.Tag
	if !f.ledger.Open(&j.ticket, j.raw.Tag) || f.draining.Err() != nil {
		return
	}
	j.origin = wire.OriginOf(j.raw.Headers, f.queue.Name, j.raw.Exchange, j.raw.RoutingKey)
	if n := j.deliveries(); f.queue.NearLimit(n) {
		j.overdue = true
		j.refuse(&handler.Permanent{Err: f.queue.LimitError(n), Undecodable: true})
		return
	}
	m, limit := &j.raw.Message, f.runner.container.cfg.MaxInboundMessageBodySize
	if !wire.IsPlain(m, limit) {
		inflated, err := wire.Inflate(*m, limit)
		if err != nil {
			j.refuse(handler.Undecodable(err))
			return
		}
		m, j.inflated, j.weight = &inflated, &inflated, len(inflated.Body)
	}
	if f.runner.settings.DeBatchingEnabled && wire.IsPack(m) {
		f.unpack(j, *m)
	} else {
		f.dispatch(j)
	}
}

func (f *feed) unpack(whole *job, m message.Message) {
	parts, err := wire.Unpack(m)
	if err != nil {
		whole.refuse(handler.Undecodable(err))
		return
	}
	whole.inflated, whole.parts = nil, parts.Len()
	whole.partsLeft.Store(int32(parts.Len()))
	for i := 0; i < parts.Len() && f.draining.Err() == nil; i++ {
		part := newJob(f)
		part.whole, part.origin = whole, whole.origin
		part.raw.Message, part.raw.Redelivered = parts.At(i), whole.raw.Redelivered
		part.weight = partWeight + len(part.raw.Body)
		f.dispatch(part)
	}
}

func (f *feed) dispatch(j *job) {
	r := f.runner
	if r.spec.Kind == handler.Ordered && !f.findKey(j) {
		return
	}
	// The window bounds messages as they travel, not as they inflate or unpack.
	if j.weight > 0 && !r.scheduler.reserve(j.weight, f.draining.Done()) {
		return
	}
	j.scheduled = true
	if r.spec.Kind == handler.Batch {
		f.batch.add(j)
	} else {
		r.scheduler.submit(j)
	}
}

// findKey holds up the queue while the converter fails temporarily: without its
// key, a message could be overtaken.
func (f *feed) findKey(j *job) bool {
	for pause := 1; ; pause++ {
		err := j.readKey()
		switch {
		case err == nil, handler.IsUndecodable(err): // middleware may yet mend it
			return true
		case handler.AsPermanent(err) != nil:
			j.refuse(err)
			return false
		}
		f.runner.limited.Log(slog.LevelWarn, "cannot read a key; trying again", "queue", f.queue.Name, "message_id", j.raw.MessageID, "error", err)
		if !broker.Sleep(f.draining.Done(), policy.RequeueDelay(f.runner.settings.RequeueDelay, pause)) {
			return false
		}
	}
}

func (j *job) readKey() (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = &handler.Permanent{Err: &panicError{v, debug.Stack()}}
		}
	}()
	r := j.feed.runner
	j.key, err = r.spec.Key(j.feed.ctx, r.converter, j.view())
	return err
}

// refuse gives up a job that no worker will see.
func (j *job) refuse(cause error) {
	if j.feed.begin() {
		defer j.feed.end()
		j.conclude(policy.Result{Err: cause}, nil)
	}
}
