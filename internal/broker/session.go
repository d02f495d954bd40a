package broker

import (
	"context"
	"fmt"
)

// Session is a channel lent to one goroutine, whose calls end with its context.
type Session struct {
	Channel
	Conn Conn
	link *Link
	// abandoned says that a call outlived its context. That call closes the channel.
	abandoned bool
}

// Session lends a spare channel, or else a new one.
func (l *Link) Session(ctx context.Context) (*Session, error) {
	for {
		select {
		case s := <-l.spare:
			if s.Err() == nil {
				return s, nil
			}
		default:
			return l.Open(ctx)
		}
	}
}

// Open opens a channel, waiting for a connection if need be.
func (l *Link) Open(ctx context.Context) (*Session, error) {
	for {
		conn, err := l.Get(ctx)
		if err != nil {
			return nil, err
		}
		ch, err := await(ctx, conn.Channel, closeIfOpen)
		if err == nil {
			return &Session{Channel: ch, Conn: conn, link: l}, nil
		}
		if conn.Err() == nil || ctx.Err() != nil {
			return nil, fmt.Errorf("cannot open a channel: %w", err)
		}
	}
}

func closeIfOpen(ch Channel) {
	if ch != nil {
		ch.Close()
	}
}

// Call runs f, which waits on the broker, until ctx ends.
func Call[T any](ctx context.Context, s *Session, f func(Channel) (T, error)) (T, error) {
	v, err := await(ctx, func() (T, error) { return f(s.Channel) }, func(T) { s.Close() })
	s.abandoned = s.abandoned || err != nil && ctx.Err() != nil
	return v, err
}

// Return gives back a session that has nothing unsettled.
func (s *Session) Return() {
	if !s.abandoned && s.Err() == nil {
		select {
		case s.link.spare <- s:
			return
		default:
		}
	}
	go s.Close()
}

// End closes the session's channel, which requeues what is unsettled, and waits
// for that until ctx ends.
func (s *Session) End(ctx context.Context) {
	_, _ = await(ctx, func() (struct{}, error) { s.Close(); return struct{}{}, nil }, func(struct{}) {})
}

// Do runs f on a spare channel, so that a refusal harms nothing else.
func Do[T any](ctx context.Context, l *Link, f func(Channel) (T, error)) (v T, err error) {
	s, err := l.Session(ctx)
	if err != nil {
		return v, err
	}
	defer s.Return()
	return Call(ctx, s, f)
}

// Apart runs f on a connection of its own, for a call that the broker may
// refuse by closing the whole connection.
func Apart[T any](ctx context.Context, l *Link, f func(Channel) (T, error)) (v T, err error) {
	if _, err := l.Get(ctx); err != nil {
		return v, err
	}
	conn, _, err := l.dial(ctx, 0)
	if err != nil {
		return v, err
	}
	defer hangUp(ctx, conn)
	defer context.AfterFunc(ctx, conn.Abort)()
	ch, err := conn.Channel()
	if err != nil {
		return v, err
	}
	return f(ch)
}

// await returns f's result, or ctx's cause if that comes first; late then gets
// the result. f ends at the latest with its connection.
func await[T any](ctx context.Context, f func() (T, error), late func(T)) (T, error) {
	type result struct {
		v   T
		err error
	}
	results := make(chan result)
	go func() {
		v, err := f()
		select {
		case results <- result{v, err}:
		case <-ctx.Done():
			late(v)
		}
	}()
	select {
	case r := <-results:
		return r.v, r.err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("no answer from the broker: %w", context.Cause(ctx))
	}
}
