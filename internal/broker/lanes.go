package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// maxIdleLanes is the number of lanes beyond which idle ones are closed.
const maxIdleLanes = 64

// lanes keeps publishing channels apart by exchange. The broker answers a
// publish to a missing or forbidden exchange by closing the channel, which
// would fail every other send in flight on it.
type lanes struct {
	mu    sync.RWMutex
	byKey map[laneKey]*lane
	// retiring have been replaced, and may still await confirms.
	retiring []*lane
}

type laneKey struct {
	exchange string
	// requests says that the channel also consumes direct replies.
	requests bool
}

// lane returns a lane that was open a moment ago, waiting out any outage.
func (c *Client) lane(ctx context.Context, key laneKey) (*lane, error) {
	c.lanes.mu.RLock()
	l := c.lanes.byKey[key]
	c.lanes.mu.RUnlock()
	if l != nil && l.usable.Load() && l.ch.Err() == nil {
		return l, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.closing, func() { cancel(ErrClosed) })()
	for {
		conn, err := c.pub.Get(ctx)
		if err != nil {
			return nil, err
		}
		// Opening a channel is a write, which would pile up on a blocked connection.
		if conn.Blocked() != "" {
			if err := c.awaitRoom(ctx, conn, conn.Congested()); err != nil {
				return nil, err
			}
			continue
		}
		l = c.lanes.ensure(key, conn)
		select {
		case <-l.opened:
		case <-ctx.Done():
			return nil, fmt.Errorf("the broker did not open a channel: %w", context.Cause(ctx))
		}
		if l.openErr == nil || l.conn.Err() == nil {
			return l, l.openErr
		}
	}
}

// awaitRoom waits on what Conn.Congested returned.
func (c *Client) awaitRoom(ctx context.Context, conn Conn, congested <-chan struct{}) error {
	if congested == nil {
		return nil
	}
	cause := ErrClosed
	select {
	case <-congested:
		return nil
	case <-conn.Done():
		return nil
	case <-c.closing.Done():
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	return stuck(conn, cause)
}

// stuck adds an alarm, if there is one, to the cause of a timeout.
func stuck(conn Conn, cause error) error {
	if conn.Blocked() != "" {
		return fmt.Errorf("%w: %w", blockedError(conn), cause)
	}
	return cause
}

// ensure returns the key's lane, and starts to open one if it has none alive.
func (ls *lanes) ensure(key laneKey, conn Conn) *lane {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var before Channel
	if l := ls.byKey[key]; l != nil {
		if !l.dead() {
			return l
		}
		before = ls.remove(key)
	}
	if ls.byKey == nil {
		ls.byKey = map[laneKey]*lane{}
	}
	for k, l := range ls.byKey {
		if len(ls.byKey) < maxIdleLanes {
			break
		}
		if l.usable.Load() && l.idle() {
			l.mu.Lock()
			l.retire()
			l.mu.Unlock()
		}
		if l.dead() {
			ls.remove(k)
		}
	}
	l := newLane(conn)
	ls.byKey[key] = l
	go l.open(key, before)
	return l
}

// remove takes out a dead lane, and returns its channel if that is still open.
func (ls *lanes) remove(key laneKey) Channel {
	l := ls.byKey[key]
	delete(ls.byKey, key)
	ls.retiring = slices.DeleteFunc(ls.retiring, func(l *lane) bool { return l.ch.Err() != nil })
	if l.openErr != nil || l.ch.Err() != nil {
		return nil
	}
	ls.retiring = append(ls.retiring, l)
	return l.ch
}

// expected returns the unconfirmed sends whose callers have not given up.
func (ls *lanes) expected() (all []*Pending) {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	for _, l := range slices.AppendSeq(slices.Clone(ls.retiring), maps.Values(ls.byKey)) {
		l.mu.Lock()
		for _, p := range l.pending {
			if !p.abandoned.Load() {
				all = append(all, p)
			}
		}
		l.mu.Unlock()
	}
	return all
}

// errAgain says that nothing was written, and another lane may do.
var errAgain = errors.New("the channel closed")

// publish writes p once there is room, and does not wait for its confirm. Its
// error is an ErrNotSent.
func (c *Client) publish(ctx context.Context, p *Publishing, reply *call) (*Pending, error) {
	for {
		var err error
		if c.closing.Err() != nil {
			err = ErrClosed
		} else if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		var l *lane
		if err == nil {
			l, err = c.lane(ctx, laneKey{p.Exchange, reply != nil})
		}
		var pending *Pending
		if err == nil {
			pending, err = c.publishOn(ctx, l, p, reply)
		}
		if err == nil {
			return pending, nil
		}
		if !errors.Is(err, errAgain) {
			return nil, NotSent(err)
		}
	}
}

func (c *Client) publishOn(ctx context.Context, l *lane, p *Publishing, reply *call) (_ *Pending, err error) {
	if err := l.acquire(ctx, c.closing.Done()); err != nil {
		return nil, err
	}
	for err == nil {
		var pending *Pending
		var congested <-chan struct{}
		if pending, congested, err = l.write(p, reply); pending != nil {
			return pending, nil
		}
		if err == nil {
			err = c.awaitRoom(ctx, l.conn, congested)
		}
	}
	<-l.slots
	return nil, err
}
