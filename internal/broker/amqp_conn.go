package broker

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// amqpConn is Conn over amqp091-go, whose own recovery stays off: with it, an
// ack from before a reconnect can settle a different message.
type amqpConn struct {
	conn       *amqp.Connection
	socket     *socket
	rpcTimeout time.Duration
	block      atomic.Pointer[block]
	timedOut   atomic.Bool
	done       chan struct{}
	err        error
}

type block struct {
	reason string
	over   chan struct{}
}

// watch drains the notifications: one left unread stalls the connection.
func (c *amqpConn) watch(closes <-chan *amqp.Error, blocks <-chan amqp.Blocking) {
	for b := range blocks {
		var next *block
		if b.Active {
			next = &block{cmp.Or(b.Reason, "alarm"), make(chan struct{})}
		}
		if last := c.block.Swap(next); last != nil {
			close(last.over)
		}
	}
	c.err = closeCause(<-closes)
	if c.timedOut.Load() {
		c.err = errors.New("the broker did not answer within channel-rpc-timeout")
	}
	close(c.done)
}

func closeCause(e *amqp.Error) error {
	if e == nil {
		return errors.New("closed")
	}
	return translate(e)
}

// timed drops the connection if the broker does not answer f in time. A blocked
// connection is not broken, only waiting.
func (c *amqpConn) timed(f func() error) error {
	if c.rpcTimeout > 0 {
		defer time.AfterFunc(c.rpcTimeout, func() {
			if c.Blocked() == "" {
				c.timedOut.Store(true)
				c.Abort()
			}
		}).Stop()
	}
	return translate(f())
}

func (c *amqpConn) Blocked() string {
	if b := c.block.Load(); b != nil {
		return b.reason
	}
	return ""
}

func (c *amqpConn) Congested() <-chan struct{} {
	if b := c.block.Load(); b != nil {
		return b.over
	}
	return c.socket.behind(maxBacklog)
}

func (c *amqpConn) Err() error {
	if !c.conn.IsClosed() {
		return nil
	}
	<-c.done
	return c.err
}

func (c *amqpConn) Frame() int            { return c.conn.Config.FrameSize }
func (c *amqpConn) Done() <-chan struct{} { return c.done }
func (c *amqpConn) Close()                { _ = c.conn.Close() }
func (c *amqpConn) Abort()                { _ = c.socket.Close() }
