package broker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/wire"
)

// Pending is a message that has been written.
type Pending struct {
	lane                 *lane
	key                  sendKey
	confirm              Confirm
	exchange, routingKey string
	abandoned            atomic.Bool

	// Guarded by the lane.
	returned, resolved bool
	err                error
}

// Done is closed once Wait will not block.
func (p *Pending) Done() <-chan struct{} { return p.confirm.Done() }

// Wait returns nil once the message is routed and confirmed.
func (p *Pending) Wait(ctx context.Context) error {
	select {
	case <-p.Done():
	default:
		p.abandoned.Store(false)
		select {
		case <-p.Done():
		case <-ctx.Done():
			p.abandoned.Store(true)
			return fmt.Errorf("%w: no confirm yet: %w", ErrOutcomeUnknown, stuck(p.lane.conn, context.Cause(ctx)))
		}
	}
	p.lane.mu.Lock()
	defer p.lane.mu.Unlock()
	p.lane.resolve(p)
	return p.err
}

// resolve decides a send whose confirm is done. A returned message is acked
// too, so the returns, which come first, are read first.
func (l *lane) resolve(p *Pending) {
	if p.resolved {
		return
	}
	for m, ok := l.ch.NextReturn(); ok; m, ok = l.ch.NextReturn() {
		if sent := l.pending[sendKey{m.MessageID, int64(wire.Count(m.Headers[wire.SendToken]))}]; sent != nil {
			sent.returned = true
		}
	}
	switch {
	case p.returned:
		p.err = fmt.Errorf("%w: no queue takes the key %q on the exchange %q", ErrUnroutable, p.routingKey, p.exchange)
	case p.confirm.Acked():
	case l.ch.Err() == nil:
		p.err = fmt.Errorf("%w: a queue for the key %q on the exchange %q is full or failing", ErrNacked, p.routingKey, p.exchange)
		// On RabbitMQ 3.10, a channel that has lost a quorum queue's leader nacks for good.
		if time.Since(l.born) > Steady {
			l.retire()
		}
	default:
		p.err = l.closedError()
	}
	p.resolved = true
	delete(l.pending, p.key)
	<-l.slots
}

// closedError is the outcome of a send that was in flight when the channel
// closed. If the broker refused a publish and there was only one, it was this.
func (l *lane) closedError() error {
	if l.lost == 0 {
		for _, p := range l.pending {
			if !p.confirm.Acked() {
				l.lost++
			}
		}
	}
	err := l.ch.Err()
	if l.lost == 1 && ChannelRefused(err) {
		return NotSent(err)
	}
	return fmt.Errorf("%w: the channel closed before the confirm: %w", ErrOutcomeUnknown, err)
}

// The outcomes of a send, as the template package documents them.
var (
	ErrNotSent        = errors.New("message not sent")
	ErrUnroutable     = errors.New("message unroutable")
	ErrNacked         = errors.New("message refused by the broker")
	ErrOutcomeUnknown = errors.New("outcome of the send unknown")
)

// NotSent marks the cause of a send that certainly reached no queue.
func NotSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }
