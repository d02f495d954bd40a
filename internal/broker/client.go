package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/logs"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

const (
	publisher = "publisher"
	consumer  = "consumer"
)

// Options are a Client's settings that come from code. Zero means the default.
type Options struct {
	Logger     *slog.Logger
	Converter  message.Converter
	Middleware []func(SendFunc) SendFunc
	Dial       Dialer
}

// Client is what a template is: two links and what runs over them. The consumer
// link never publishes, so no alarm blocks it; it also serves administration
// and polling, so that exclusive queues declared there can be consumed.
type Client struct {
	cfg  config.Config
	opts Options
	dial Dialer
	// chain is the middleware, or nil.
	chain  SendFunc
	used   atomic.Bool
	frame  atomic.Int64
	expiry atomic.Pointer[expiry]

	pub, sub *Link
	pinned   sync.Once

	lanes      lanes
	background chan struct{} // a slot for each asynchronous send with a goroutine
	declaring  chan struct{} // one declare of our own queues at a time
	ripe       sync.Map      // the time.Time from which each new one may be trusted
	ripening   time.Duration
	temporary  sync.Map // names of the temporary queues that Admin declared
	closing    context.Context
	beginClose context.CancelFunc
}

// NewClient does no I/O.
func NewClient(cfg config.Config) *Client {
	c := &Client{cfg: cfg, background: make(chan struct{}, maxInFlight), declaring: make(chan struct{}, 1)}
	c.pub, c.sub = newLink(c, publisher), newLink(c, consumer)
	c.closing, c.beginClose = context.WithCancel(context.Background())
	c.frame.Store(wire.DefaultFrame)
	return c
}

// Configure changes the options of a Client that is not yet in use.
func (c *Client) Configure(change func(*Options)) error {
	if c.used.Load() {
		return errors.New("the template is already in use")
	}
	o := &c.opts
	change(o)
	o.Logger = logs.Safe(o.Logger)
	if o.Converter == nil {
		o.Converter = message.DefaultConverter{}
	}
	c.dial, c.ripening = o.Dial, 0
	if o.Dial == nil { // a real broker
		c.dial, c.ripening = Dial, ripening
	}
	if len(o.Middleware) > 0 {
		c.chain = c.innermost
		for _, m := range slices.Backward(o.Middleware) {
			c.chain = m(c.chain)
		}
	}
	return nil
}

// Config returns the configuration, which must not be changed.
func (c *Client) Config() *config.Config { return &c.cfg }

// Log returns the logger.
func (c *Client) Log() *slog.Logger { return c.opts.Logger }

// Converter returns the converter.
func (c *Client) Converter() message.Converter { return c.opts.Converter }

// Frame returns the frame size of the latest publishing connection.
func (c *Client) Frame() int { return int(c.frame.Load()) }

// Publisher returns the link that publishes.
func (c *Client) Publisher() *Link { return c.pub }

// Consumer returns the link that consumes, for a user that will Hold it.
func (c *Client) Consumer() *Link { return c.sub }

// Shared returns the link that consumes, and holds it until Close.
func (c *Client) Shared() *Link {
	c.pinned.Do(c.sub.Hold)
	return c.sub
}

// SetTemporary records whether a queue is exclusive or auto-delete.
func (c *Client) SetTemporary(queue string, temporary bool) {
	if temporary {
		c.temporary.Store(queue, nil)
	} else {
		c.temporary.Delete(queue)
	}
}

// IsTemporary returns what SetTemporary recorded.
func (c *Client) IsTemporary(queue string) bool {
	_, ok := c.temporary.Load(queue)
	return ok
}

// Ping makes a round trip on the publishing connection. It does not wait out an
// outage.
func (c *Client) Ping(ctx context.Context) error {
	conn, err := c.pub.get(ctx, true)
	if err != nil {
		return fmt.Errorf("%s connection: %w", publisher, err)
	}
	if err := c.pub.Problem(); err != nil {
		return err
	}
	_, err = await(ctx, func() (Channel, error) {
		ch, err := conn.Channel()
		closeIfOpen(ch)
		return nil, err
	}, closeIfOpen)
	return err
}

// Close refuses new sends, waits until ctx ends for the confirms that someone
// still expects, and closes both links.
func (c *Client) Close(ctx context.Context) error {
	c.beginClose()
	waiting, cancel := Early(ctx, 250*time.Millisecond)
	defer cancel()
	closing, cancel := Early(ctx, 125*time.Millisecond)
	defer cancel()
	unconfirmed := 0
	for _, p := range c.lanes.expected() {
		select {
		case <-p.confirm.Done():
		case <-waiting.Done():
			if !p.confirm.Acked() {
				unconfirmed++
			}
		}
	}
	var both sync.WaitGroup
	both.Go(func() { c.pub.close(closing) })
	c.sub.close(closing)
	both.Wait()
	if unconfirmed > 0 {
		return fmt.Errorf("%w: closed with %d sends unconfirmed: %w", ErrOutcomeUnknown, unconfirmed, waiting.Err())
	}
	return nil
}
