package broker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
)

// SendFunc sends a message and waits for its outcome.
type SendFunc func(context.Context, *Publishing) error

// Outcome is a send under way.
type Outcome interface {
	// Done is closed once Wait will not block.
	Done() <-chan struct{}
	Wait(context.Context) error
}

// NewID returns 128 random bits in hex. The runtime's generator is seeded by
// the system, and costs no system call.
func NewID() string {
	var raw [16]byte
	binary.LittleEndian.PutUint64(raw[:], rand.Uint64())
	binary.LittleEndian.PutUint64(raw[8:], rand.Uint64())
	var text [32]byte
	hex.Encode(text[:], raw[:])
	return string(text[:])
}

// Send runs a user's message through middleware, checks and retries.
func (c *Client) Send(ctx context.Context, p *Publishing) error {
	if c.chain == nil {
		return c.send(ctx, p, nil)
	}
	return c.through(ctx, p, nil)
}

// SendAsync is Send that returns once the message is written, so that the
// caller's order is kept. ctx bounds only that.
func (c *Client) SendAsync(ctx context.Context, p *Publishing) (Outcome, error) {
	if c.chain != nil || c.cfg.Template.Retry.Enabled {
		return c.sendInBackground(ctx, p)
	}
	p, err := c.checked(p)
	if err != nil {
		return nil, err
	}
	pending, err := c.publish(ctx, p, nil)
	if err != nil {
		return nil, err
	}
	return pending, nil
}

// sendInBackground gives the send a goroutine, as middleware and retries go on
// after the write.
func (c *Client) sendInBackground(ctx context.Context, p *Publishing) (Outcome, error) {
	select {
	case c.background <- struct{}{}:
	case <-ctx.Done():
		return nil, NotSent(context.Cause(ctx))
	}
	sending, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	b := &backgroundSend{done: make(chan struct{})}
	written := make(chan struct{})
	go func() {
		defer func() { cancel(nil); <-c.background; close(b.done) }()
		deadline, _ := ctx.Deadline()
		ctx, cancel := context.WithTimeoutCause(sending, max(time.Until(deadline), c.cfg.Template.SendTimeout), errSendTimeout)
		defer cancel()
		once := sync.OnceFunc(func() { close(written) })
		b.err = c.through(ctx, p, func(ctx context.Context, p *Publishing) error {
			if c.cfg.Template.Retry.Enabled { // a retry outlives the caller's buffer
				p.Body = bytes.Clone(p.Body)
			}
			return c.send(ctx, p, once)
		})
	}()
	select {
	case <-written:
	case <-b.done:
	}
	return b, nil
}

type backgroundSend struct {
	done chan struct{}
	err  error
}

func (b *backgroundSend) Done() <-chan struct{} { return b.done }

func (b *backgroundSend) Wait(ctx context.Context) error {
	select {
	case <-b.done:
	case <-ctx.Done():
	}
	select {
	case <-b.done:
		return b.err
	default:
		return fmt.Errorf("%w: no confirm yet: %w", ErrOutcomeUnknown, context.Cause(ctx))
	}
}

type lastKey struct{}

var errForeignContext = errors.New("send middleware must call the next function, with a context derived from the one it was given")

// through runs the middleware around last, or around a plain send for nil. The
// chain is built once, so the context carries its end.
func (c *Client) through(ctx context.Context, p *Publishing, last SendFunc) error {
	if c.chain == nil {
		return last(ctx, p)
	}
	p.Headers = wire.With(p.Headers, nil) // middleware may write to it
	return c.chain(context.WithValue(ctx, lastKey{}, last), p)
}

func (c *Client) innermost(ctx context.Context, p *Publishing) error {
	if last, _ := ctx.Value(lastKey{}).(SendFunc); last != nil {
		return last(ctx, p)
	}
	ctx, cancel := c.Bound(ctx)
	defer cancel()
	return c.send(ctx, p, nil)
}

// send applies template.retry. Resending after a nack or a lost channel may
// duplicate; the other failures are not mended by trying again.
func (c *Client) send(ctx context.Context, p *Publishing, written func()) error {
	p, err := c.checked(p)
	if err != nil {
		return err
	}
	retry := c.cfg.Template.Retry
	var earlier error
	for attempt := 1; ; attempt++ {
		pending, err := c.publish(ctx, p, nil)
		if err == nil {
			if written != nil {
				written()
			}
			if err = pending.Wait(ctx); err == nil {
				return nil
			}
		}
		again := errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrNacked)
		// A later failure does not undo what an earlier attempt may have done.
		if earlier == nil || again && !errors.Is(earlier, ErrOutcomeUnknown) {
			earlier = err
		}
		if !again || !retry.Enabled || attempt >= retry.MaxAttempts || !c.pause(ctx, policy.RetryDelay(retry, attempt)) {
			return earlier
		}
	}
}

func (c *Client) pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-c.closing.Done():
	}
	return false
}

// checked returns p ready for the wire, or refuses it before it can harm the
// channel that it shares.
func (c *Client) checked(p *Publishing) (_ *Publishing, err error) {
	if len(p.Headers) > 0 || c.chain != nil {
		p = new(*p)
		p.Headers, err = wire.Normalize(p.Headers)
	}
	err = cmp.Or(err, wire.CheckName("exchange name", p.Exchange), wire.CheckName("routing key", p.RoutingKey), wire.Check(&p.Message, c.cfg.Username))
	switch limit := c.cfg.Template.MaxMessageSize; {
	case err != nil:
	case len(p.Body) > limit:
		err = fmt.Errorf("the body is %d bytes, over template.max-message-size (%d)", len(p.Body), limit)
	case len(p.Headers) > 0 && wire.Size(&p.Message) > wire.SendRoom(c.Frame()):
		err = fmt.Errorf("the headers and properties take %d bytes; the limit is %d", wire.Size(&p.Message), wire.SendRoom(c.Frame()))
	}
	if err != nil {
		return nil, NotSent(err)
	}
	return p, nil
}
