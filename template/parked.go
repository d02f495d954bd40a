package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/policy"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

const (
	// moveWindow is how many copies await their confirms together. Their acks
	// must not be held back when the channel closes.
	moveWindow = broker.SafeBurst
	// windDown is how long an interrupted walk may take to settle what it began.
	windDown = 2 * time.Second
)

// Parked is a message in a dead-letter queue, parked by us or dead-lettered by
// the broker.
type Parked struct {
	message.Message
	// Queue is where it failed, and where a replay sends it. Exchange and
	// RoutingKey are those of the first send.
	Queue, Exchange, RoutingKey string
	// Cause is the handler's error, or the broker's reason.
	Cause    string
	Attempts int
}

// Parked returns the first limit messages of a dead-letter queue, such as
// "orders.dlq", or all for 0, and leaves them there.
func (a *Admin) Parked(ctx context.Context, deadLetterQueue string, limit int) ([]Parked, error) {
	var list []Parked
	_, err := a.walk(ctx, deadLetterQueue, func(p Parked) (replay, more bool) {
		list = append(list, p)
		return false, len(list) != limit
	}, nil)
	return list, explain("list the queue", deadLetterQueue, err)
}

// ReplayOptions choose what Replay moves. The zero value moves everything.
type ReplayOptions struct {
	// Limit is the most messages to move; 0 means no limit.
	Limit int
	// Match, if not nil, picks the messages. The others stay parked.
	Match func(Parked) bool
	// Progress, if not nil, is told how many have moved so far.
	Progress func(moved int)
}

// Replay moves parked messages back to the queues where they failed, with a
// fresh attempt count, and returns how many it moved. Each is acked only after
// its copy is confirmed, so an interruption loses none. It looks at no more
// messages than the queue held at the start.
func (a *Admin) Replay(ctx context.Context, deadLetterQueue string, opts ReplayOptions) (int, error) {
	picked := 0
	moved, err := a.walk(ctx, deadLetterQueue, func(p Parked) (replay, more bool) {
		if replay = opts.Match == nil || opts.Match(p); replay {
			picked++
		}
		return replay, opts.Limit <= 0 || picked < opts.Limit
	}, opts.Progress)
	return moved, explain("replay the queue", deadLetterQueue, err)
}

// walk shows visit each message of a queue. It holds those that stay until it
// ends, so that it sees none twice.
func (a *Admin) walk(ctx context.Context, queue string, visit func(Parked) (replay, more bool), progress func(int)) (int, error) {
	c := a.t.client()
	if err := checkName(queue); err != nil {
		return 0, err
	}
	ctx, step, cancel := c.BoundSteps(ctx)
	defer cancel()
	s, err := c.Shared().Session(ctx)
	if err != nil {
		return 0, err
	}
	// A cancelled walk still settles what it has copied, sparing duplicates.
	settling, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			broker.Sleep(settling.Done(), windDown)
		}
		giveUp()
	})()
	m := mover{session: s, progress: progress}
	limits := a.t.policyOf(queue)
	info, err := broker.Call(ctx, s, func(ch broker.Channel) (broker.QueueInfo, error) { return ch.InspectQueue(queue) })
	defer func() {
		s.End(settling)
		a.awaitReturn(settling, queue, info.Messages-m.moved)
	}()
	for left, more := info.Messages, true; left > 0 && more && err == nil; left-- {
		var d broker.Delivery
		var found, replay bool
		if err = context.Cause(ctx); err == nil {
			d, found, err = get(settling, s, queue)
		}
		if !found {
			break
		}
		step()
		p := parkedOf(&d, queue)
		origin := wire.Origin{Queue: p.Queue, Exchange: p.Exchange, RoutingKey: p.RoutingKey}
		switch replay, more = visit(p); {
		case replay && p.Queue == "":
			err = fmt.Errorf("the message %q does not say which queue it came from", p.MessageID)
		case replay:
			fresh, _ := wire.Copy(d.Message, origin, "", c.Frame())
			err = m.move(ctx, c, d.Tag, p.Queue, fresh, true)
		case limits.NearLimit(policy.Deliveries(d.Headers, d.Redelivered) + 1):
			// Each look counts as a delivery, and a quorum queue would soon drop it.
			origin.Failures = p.Attempts
			same, _ := wire.Copy(d.Message, origin, p.Cause, c.Frame())
			err = m.move(ctx, c, d.Tag, queue, same, false)
		}
		if err == nil && len(m.moves) >= moveWindow {
			err = m.settle(settling)
		}
	}
	err = cmp.Or(m.settle(settling), err)
	return m.moved, err
}

// awaitReturn gives a quorum queue a moment to take back what a walk held, which
// it does only after the channel has closed. A walk straight after would miss it.
func (a *Admin) awaitReturn(ctx context.Context, queue string, depth int) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for depth > 0 {
		if info, err := a.InspectQueue(ctx, queue); err != nil || info.Messages >= depth || !broker.Sleep(ctx.Done(), 5*time.Millisecond) {
			return
		}
	}
}

func parkedOf(d *broker.Delivery, deadLetterQueue string) Parked {
	h := d.Headers
	p := Parked{
		Message: d.Message, Queue: wire.Text(h[wire.OriginalQueue]),
		Exchange: wire.Text(h[wire.OriginalExchange]), RoutingKey: wire.Text(h[wire.OriginalRoutingKey]),
		Cause: wire.Text(h[wire.ExceptionMessage]), Attempts: wire.Count(h[wire.RetryCount]),
	}
	// Our copies have no x-death, so one here is the later news.
	if deaths, _ := h["x-death"].([]any); len(deaths) > 0 {
		death, _ := deaths[0].(map[string]any)
		if queue := wire.Text(death["queue"]); queue != p.Queue {
			p.Queue, p.Exchange, p.RoutingKey, p.Cause = queue, wire.Text(death["exchange"]), "", ""
			if keys, _ := death["routing-keys"].([]any); len(keys) > 0 {
				p.RoutingKey = wire.Text(keys[0])
			}
		}
		p.Cause = cmp.Or(p.Cause, wire.Text(death["reason"]))
	}
	if source, ok := strings.CutSuffix(deadLetterQueue, ".dlq"); ok && p.Queue == "" {
		p.Queue = source
	}
	return p
}

// mover acks each original once its copy is confirmed.
type mover struct {
	session  *broker.Session
	progress func(int)
	moves    []move
	moved    int
}

type move struct {
	tag     uint64
	copy    *broker.Pending
	counted bool
}

func (m *mover) move(ctx context.Context, c *broker.Client, tag uint64, queue string, msg message.Message, counted bool) error {
	pending, err := c.Put(ctx, broker.Direct(queue, msg))
	if err == nil {
		m.moves = append(m.moves, move{tag, pending, counted})
	}
	return err
}

func (m *mover) settle(ctx context.Context) (first error) {
	for _, mv := range m.moves {
		err := mv.copy.Wait(ctx)
		if err == nil {
			err = m.session.Ack(mv.tag, false)
		}
		if first = cmp.Or(first, err); err == nil && mv.counted {
			if m.moved++; m.progress != nil {
				m.progress(m.moved)
			}
		}
	}
	m.moves = m.moves[:0]
	return first
}
