package broker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

const (
	// maxInFlight bounds a lane's unconfirmed sends, and so its unread returns.
	maxInFlight = 1024
	// sweepEvery is how often a full lane looks for confirms that nobody awaits.
	sweepEvery = 5 * time.Millisecond
)

// lane is a confirming channel. It has no goroutine of its own: whoever waits
// for a confirm resolves it, so that a slow queue delays no other send.
type lane struct {
	conn    Conn
	ch      Channel
	born    time.Time
	opened  chan struct{}
	openErr error
	usable  atomic.Bool
	slots   chan struct{}

	mu       sync.Mutex
	pending  map[sendKey]*Pending
	calls    map[string]*call
	tokens   int64
	waiting  int // for a slot
	sweeping bool
	lost     int // sends unconfirmed when the channel closed
}

// sendKey finds the send that a return is for. A return has no tag, and users'
// ids can repeat, so a repeat carries a token in a header.
type sendKey struct {
	id    string
	token int64
}

func newLane(conn Conn) *lane {
	return &lane{conn: conn, born: time.Now(), opened: make(chan struct{}), slots: make(chan struct{}, maxInFlight), pending: map[sendKey]*Pending{}}
}

// open lets the channel that this one replaces, if any, route what it was given
// first: an answer from it shows that it has.
func (l *lane) open(key laneKey, before Channel) {
	defer close(l.opened)
	if before != nil {
		_ = before.Cancel("none")
	}
	l.ch, l.openErr = l.conn.Channel()
	if l.openErr == nil && key.exchange != "" {
		switch err := l.ch.InspectExchange(key.exchange); Code(err) {
		case NotFound:
			l.openErr = fmt.Errorf("the exchange %q does not exist: %w", key.exchange, err)
		case AccessRefused: // a user may be allowed to publish but not to look
			l.ch, l.openErr = l.conn.Channel()
		}
	}
	if l.openErr == nil {
		l.openErr = l.ch.Confirm(maxInFlight)
	}
	if l.openErr == nil && key.requests {
		l.openErr = l.listen()
	}
	l.usable.Store(l.openErr == nil)
}

func (l *lane) dead() bool {
	select {
	case <-l.opened:
		return !l.usable.Load() || l.ch.Err() != nil
	default:
		return false
	}
}

// idle reports whether nobody expects a confirm or a reply.
func (l *lane) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep()
	for _, p := range l.pending {
		if !p.abandoned.Load() {
			return false
		}
	}
	return len(l.calls) == 0
}

// retire takes no more sends, and closes the channel once those in flight are
// over. It needs the lock.
func (l *lane) retire() {
	if l.usable.Swap(false) {
		go func() {
			for open := true; open && !l.idle(); {
				open = Sleep(l.ch.Done(), 10*sweepEvery)
			}
			l.ch.Close()
		}()
	}
}

// acquire takes one of the lane's slots.
func (l *lane) acquire(ctx context.Context, closing <-chan struct{}) error {
	select {
	case l.slots <- struct{}{}:
		return nil
	default:
	}
	l.addWaiting(1)
	defer l.addWaiting(-1)
	select {
	case l.slots <- struct{}{}:
		return nil
	case <-l.ch.Done():
		return errAgain
	case <-closing:
		return ErrClosed
	case <-ctx.Done():
		return stuck(l.conn, fmt.Errorf("%d earlier sends are unconfirmed: %w", maxInFlight, context.Cause(ctx)))
	}
}

func (l *lane) addWaiting(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting += n; l.waiting > 0 && !l.sweeping {
		l.sweeping = true
		go l.sweepWhileWanted()
	}
}

func (l *lane) sweepWhileWanted() {
	for wanted := true; wanted; {
		l.mu.Lock()
		l.sweep()
		l.mu.Unlock()
		Sleep(l.ch.Done(), sweepEvery)
		l.mu.Lock()
		wanted = l.waiting > 0 && l.ch.Err() == nil
		l.sweeping = wanted
		l.mu.Unlock()
	}
}

func (l *lane) sweep() {
	for _, p := range l.pending {
		select {
		case <-p.confirm.Done():
			l.resolve(p)
		default:
		}
	}
}

// write publishes p, unless the connection is congested.
func (l *lane) write(p *Publishing, reply *call) (_ *Pending, congested <-chan struct{}, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.usable.Load() || l.ch.Err() != nil {
		return nil, nil, errAgain
	}
	if congested = l.conn.Congested(); congested != nil {
		return nil, congested, nil
	}
	if reply != nil && l.calls[p.CorrelationID] != nil {
		return nil, nil, fmt.Errorf("a request with the correlation id %q is already in flight", p.CorrelationID)
	}
	key := sendKey{id: p.MessageID}
	if l.pending[key] != nil || p.Headers[wire.SendToken] != nil {
		l.tokens = l.tokens%(1<<29) + 1
		key.token = l.tokens
		if p.Mandatory {
			marked := *p
			marked.Headers = wire.With(p.Headers, message.Headers{wire.SendToken: key.token})
			p = &marked
		}
	}
	if len(p.Headers) > 0 && wire.Size(&p.Message) > l.conn.Frame() {
		return nil, nil, fmt.Errorf("the headers do not fit the broker's frame of %d bytes", l.conn.Frame())
	}
	confirm, err := l.ch.Publish(p)
	if err != nil {
		if !Sleep(l.ch.Done(), goodbye) { // a failed write ends the channel in a moment
			err = errAgain
		}
		return nil, nil, err
	}
	pending := &Pending{lane: l, key: key, confirm: confirm, exchange: p.Exchange, routingKey: p.RoutingKey}
	l.pending[key] = pending
	if reply != nil {
		l.calls[p.CorrelationID] = reply
	}
	return pending, nil, nil
}
