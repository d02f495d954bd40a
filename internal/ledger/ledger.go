// Package ledger is the one owner of settlement on a channel. It coalesces
// acks without ever covering a delivery that has not finished.
package ledger

import (
	"errors"
	"sync"
	"time"
)

// Linger is the longest that a finished delivery waits for its ack.
const Linger = 2 * time.Millisecond

// ErrClosed means that the delivery has gone back to its queue.
var ErrClosed = errors.New("the delivery's channel is closed, so the message has gone back to its queue")

// Channel is the part of an AMQP channel that settles. Its calls do not block.
type Channel interface {
	Ack(tag uint64, multiple bool) error
	Reject(tag uint64, requeue bool) error
	// Nack requeues.
	Nack(tag uint64, multiple bool) error
}

// Ticket is an open delivery. It is settled at most once.
type Ticket struct {
	tag        uint64
	prev, next *Ticket // nil once settled
}

// Ledger settles the deliveries of one channel, and dies with it.
type Ledger struct {
	ch Channel

	mu       sync.Mutex
	window   int
	open     Ticket // the head of a ring, in tag order
	nOpen    int
	lastTag  uint64
	finished []uint64 // not yet acked
	flushed  time.Time
	writes   int
	timer    *time.Timer
	armed    bool
	held     bool
	closed   bool
}

// New returns the ledger of a channel whose prefetch is window.
func New(ch Channel, window int) *Ledger {
	l := &Ledger{ch: ch, window: window}
	l.open.prev, l.open.next = &l.open, &l.open
	return l
}

// Open records a delivery in t. Tags must come in order; Open returns false for
// one that does not, or that comes after Close, which must then be ignored.
func (l *Ledger) Open(t *Ticket, tag uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || tag <= l.lastTag {
		return false
	}
	// The client drops what arrives for a cancelled consumer. Left unsettled,
	// such a tag would be covered by the next multiple-ack.
	for l.lastTag++; l.lastTag < tag; l.lastTag++ {
		_ = l.ch.Nack(l.lastTag, false)
	}
	*t = Ticket{tag: tag, prev: l.open.prev, next: &l.open}
	t.prev.next, l.open.prev = t, t
	l.nOpen++
	if l.starved() {
		l.flush()
	}
	return true
}

// Ack finishes a delivery. The ack goes out at once if the broker is waiting
// for it or traffic is light, and otherwise within Linger.
func (l *Ledger) Ack(t *Ticket) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.remove(t); err != nil {
		return err
	}
	l.finished = append(l.finished, t.tag)
	switch {
	case l.starved(), len(l.finished) >= l.window/2:
		l.flush()
	case l.armed:
	case time.Since(l.flushed) >= Linger:
		l.flush()
	case l.timer == nil:
		l.armed, l.timer = true, time.AfterFunc(Linger, l.expire)
	default:
		l.armed = true
		l.timer.Reset(Linger)
	}
	return nil
}

// Reject settles a failed delivery at once. From RabbitMQ 4.3 only a reject,
// not a nack, counts toward a quorum queue's delivery limit.
func (l *Ledger) Reject(t *Ticket, requeue bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.remove(t); err != nil {
		return err
	}
	l.writes++
	return l.ch.Reject(t.tag, requeue)
}

// Flush writes the acks of all finished deliveries, even during a Hold.
func (l *Ledger) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write()
}

// Hold keeps acks back until Resize, so that a consumer that is being replaced
// gets no more credit.
func (l *Ledger) Hold() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = true
}

// Resize sets the window and ends a Hold.
func (l *Ledger) Resize(window int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window, l.held = window, false
	l.write()
}

// Unacked returns how many deliveries are open.
func (l *Ledger) Unacked() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return 0
	}
	return l.nOpen
}

// Writes returns how many acks and rejects have been written.
func (l *Ledger) Writes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writes
}

// Closed reports whether Close has been called.
func (l *Ledger) Closed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

// Close writes the last acks and refuses all else from then on. With nack, it
// returns the open deliveries itself, rather than leave that to the channel's
// close.
func (l *Ledger) Close(nack bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write()
	if nack && !l.closed && l.nOpen > 0 {
		_ = l.ch.Nack(l.open.prev.tag, true)
	}
	l.closed = true
	if l.timer != nil {
		l.timer.Stop()
	}
}

func (l *Ledger) remove(t *Ticket) error {
	if l.closed || t.next == nil {
		return ErrClosed
	}
	t.prev.next, t.next.prev = t.next, t.prev
	t.prev, t.next = nil, nil
	l.nOpen--
	return nil
}

// starved reports whether the broker can send nothing more until we settle.
func (l *Ledger) starved() bool { return l.nOpen+len(l.finished) >= l.window }

func (l *Ledger) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.armed = false
	l.flush()
}

func (l *Ledger) flush() {
	if !l.held {
		l.write()
	}
}

// write covers the finished deliveries below the oldest open one with one ack,
// and acks the others singly. A failed write means that the channel is dead,
// which its owner learns from the channel.
func (l *Ledger) write() {
	if len(l.finished) == 0 {
		return
	}
	var top uint64
	covered := 0
	for _, tag := range l.finished {
		if l.nOpen == 0 || tag < l.open.next.tag {
			top = max(top, tag)
			covered++
		}
	}
	if covered > 0 {
		_ = l.ch.Ack(top, covered > 1)
	}
	for _, tag := range l.finished {
		if tag > top {
			_ = l.ch.Ack(tag, false)
		}
	}
	l.writes += len(l.finished) - covered + min(1, covered)
	l.finished, l.flushed = l.finished[:0], time.Now()
}
