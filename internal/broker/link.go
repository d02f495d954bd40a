package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// goodbye bounds a graceful close.
const goodbye = time.Second

// SpareChannels is how many idle channels a link keeps for Do.
const SpareChannels = 8

// ErrClosed is the cause of every failure after Client.Close.
var ErrClosed = errors.New("the template is closed")

// Link is a connection that comes back. It dials on first use, and declares
// the topology each time.
type Link struct {
	client *Client
	role   string
	spare  chan *Session

	mu      sync.Mutex
	conn    Conn
	problem error // why it is down, or which declare is failing
	refused bool  // the problem is in the settings, and it has never been up
	changed chan struct{}
	cancel  context.CancelFunc // nil while not running
	stopped chan struct{}
	holders int
	closed  bool
}

func newLink(c *Client, role string) *Link {
	return &Link{client: c, role: role, spare: make(chan *Session, SpareChannels), changed: make(chan struct{})}
}

// Get waits for a live connection. It gives up early only on a Refusal of a
// link that has never been up.
func (l *Link) Get(ctx context.Context) (Conn, error) { return l.get(ctx, false) }

// get with impatient set gives up on any failed attempt.
func (l *Link) get(ctx context.Context, impatient bool) (Conn, error) {
	for {
		l.mu.Lock()
		if ctx.Err() == nil {
			l.start()
		}
		conn, problem, refused, changed, closed := l.conn, l.problem, l.refused, l.changed, l.closed
		l.mu.Unlock()
		switch {
		case closed:
			return nil, ErrClosed
		case conn != nil && conn.Err() == nil:
			return conn, nil
		case refused, impatient && problem != nil:
			return nil, problem
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if problem == nil {
				problem = fmt.Errorf("no answer from the broker at %v (check host and port, or addresses)", l.client.cfg.Endpoints())
			}
			return nil, fmt.Errorf("%w; gave up waiting: %w", problem, context.Cause(ctx))
		}
	}
}

// Problem returns nil if the link is up and able, or else why not.
func (l *Link) Problem() error {
	l.mu.Lock()
	conn, problem := l.conn, l.problem
	l.mu.Unlock()
	switch {
	case problem != nil:
	case conn == nil:
		problem = errors.New("not connected yet")
	case conn.Blocked() != "":
		problem = blockedError(conn)
	default:
		if problem = conn.Err(); problem == nil {
			return nil
		}
	}
	return fmt.Errorf("%s connection: %w", l.role, problem)
}

func blockedError(conn Conn) error { return fmt.Errorf("blocked by the broker: %s", conn.Blocked()) }

// Wake starts the link, without waiting for it.
func (l *Link) Wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start()
}

// Hold starts the link, and keeps it up until Release.
func (l *Link) Hold() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holders++
	l.start()
}

// Release ends a Hold. The last one closes the connection, by ctx's end.
func (l *Link) Release(ctx context.Context) {
	l.mu.Lock()
	if l.holders--; l.holders > 0 {
		l.mu.Unlock()
		return
	}
	l.stopAndUnlock(ctx)
}

func (l *Link) close(ctx context.Context) {
	l.mu.Lock()
	l.closed = true
	l.stopAndUnlock(ctx)
}

func (l *Link) start() {
	if l.cancel != nil || l.closed {
		return
	}
	l.client.used.Store(true)
	var ctx context.Context
	ctx, l.cancel = context.WithCancel(context.Background())
	l.stopped = make(chan struct{})
	go l.run(ctx, l.stopped)
}

func (l *Link) stopAndUnlock(ctx context.Context) {
	cancel, stopped, conn := l.cancel, l.stopped, l.conn
	if cancel != nil {
		cancel()
	}
	l.cancel = nil
	l.setLocked(nil, nil, false)
	l.mu.Unlock()
	if conn != nil {
		hangUp(ctx, conn)
	}
	if stopped != nil {
		<-stopped
	}
}

func hangUp(ctx context.Context, conn Conn) {
	ctx, cancel := context.WithTimeout(ctx, goodbye)
	defer cancel()
	defer context.AfterFunc(ctx, conn.Abort)()
	if conn.Blocked() == "" {
		conn.Close()
	}
	conn.Abort()
	<-conn.Done()
}

// set publishes a new state, unless this run has been stopped.
func (l *Link) set(ctx context.Context, conn Conn, problem error, refused bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	l.setLocked(conn, problem, refused)
	return true
}

func (l *Link) setLocked(conn Conn, problem error, refused bool) {
	l.conn, l.problem, l.refused = conn, problem, refused
	close(l.changed)
	l.changed = make(chan struct{})
}
