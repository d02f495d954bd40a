package memory

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/springhare/springhare/internal/broker"
)

// defaultDeliveryLimit is a quorum queue's, with no argument or policy.
const defaultDeliveryLimit = 20

type queue struct {
	broker   *Broker
	name     string
	settings queueSettings
	owner    *conn // nil unless exclusive
	deleted  bool

	ready     []*item
	consumers []*consumer // in turn, or with the single active one first
	arrivals  int
	expiry    *time.Timer
	// mixed says that the messages of a quorum queue differ in priority.
	mixed bool
}

// item is a message in one queue. Its Publishing is shared, and never changed
// in place.
type item struct {
	broker.Publishing
	deaths   []death // the latest first
	arrival  int
	returned int64
	expires  time.Time
}

func (q *queue) quorum() bool       { return q.settings.args[argType] == "quorum" }
func (q *queue) singleActive() bool { return q.settings.args[argSingleActive] == true }

func (q *queue) number(arg string) (n int64, set bool) {
	n, set = q.settings.args[arg].(int64)
	return n, set
}

func (q *queue) report(kind Kind, it *item, reason string) {
	q.broker.observe(Event{Kind: kind, Publishing: it.Publishing, Queue: q.name, Reason: reason})
}

// enqueue reports whether the queue took the message.
func (q *queue) enqueue(it *item) bool {
	limit, bounded := q.number(argMaxLength)
	if overflow := q.settings.args[argOverflow]; bounded && int64(len(q.ready)) >= limit && overflow != nil && overflow != "drop-head" {
		if q.quorum() || overflow != "reject-publish" { // a quorum queue overshoots by some
			_ = q.broker.unmodelled("the overflow of the queue %q with %v", q.name, overflow)
		}
		return false
	}
	ttl, expires := q.number(argTTL)
	if own, err := strconv.ParseInt(it.Expiration, 10, 64); err == nil && (!expires || own < ttl) {
		ttl, expires = own, true
	}
	if expires {
		it.expires = time.Now().Add(time.Duration(ttl) * time.Millisecond)
	}
	q.arrivals++
	it.arrival = q.arrivals
	q.mixed = q.quorum() && len(q.ready) > 0 && (q.mixed || q.ready[0].Priority != it.Priority)
	q.report(Enqueued, it, "")
	if q.quorum() {
		q.ready = append(q.ready, it)
	} else {
		q.insert(it)
	}
	if len(q.ready) == 1 { // a waiting consumer gets it even if its TTL is 0
		q.deliver()
	}
	q.dispatch()
	return true
}

// insert gives a message of a classic queue its place, by priority and arrival.
func (q *queue) insert(it *item) {
	top, _ := q.number(argMaxPriority)
	i, _ := slices.BinarySearchFunc(q.ready, it, func(a, b *item) int {
		return cmp.Or(cmp.Compare(min(int64(b.Priority), top), min(int64(a.Priority), top)), cmp.Compare(a.arrival, b.arrival))
	})
	q.ready = slices.Insert(q.ready, i, it)
}

func (q *queue) pop() *item {
	it := q.ready[0]
	q.ready = q.ready[1:]
	return it
}

func (q *queue) settle(it *item, how Kind) {
	switch {
	case q.deleted:
	case how == Died:
		q.deadLetter(it, rejected)
	case how == Acked:
		q.report(how, it, "")
	default:
		q.report(how, it, "")
		q.requeue(it, how)
	}
}

func (q *queue) requeue(it *item, how Kind) {
	it.returned++
	limit, set := q.number(argDeliveryLimit)
	if !set {
		limit = defaultDeliveryLimit
	}
	switch {
	case !q.quorum():
		q.insert(it)
	case limit >= 0 && it.returned > limit:
		q.deadLetter(it, "delivery_limit")
	case limit < 0 && how != Abandoned:
		q.ready = append(q.ready, it)
	default: // behind those that came back earlier, and ahead of the rest
		i := 0
		for i < len(q.ready) && q.ready[i].returned > 0 {
			i++
		}
		q.ready = slices.Insert(q.ready, i, it)
	}
}

// dispatch delivers and drops what is due. As in RabbitMQ, only the first
// message can expire.
func (q *queue) dispatch() {
	if q.expiry != nil {
		q.expiry.Stop()
	}
	limit, bounded := q.number(argMaxLength)
	for now := time.Now(); len(q.ready) > 0; {
		first := q.ready[0]
		expired := !first.expires.IsZero() && !now.Before(first.expires)
		switch {
		case !expired && q.deliver():
		case expired:
			q.deadLetter(q.pop(), "expired")
		case bounded && int64(len(q.ready)) > limit && q.settings.args[argOverflow] != "reject-publish":
			q.deadLetter(q.pop(), "maxlen")
		case first.expires.IsZero():
			return
		default:
			q.wakeAt(first.expires)
			return
		}
	}
}

func (q *queue) wakeAt(when time.Time) {
	if q.expiry != nil {
		q.expiry.Reset(time.Until(when))
		return
	}
	q.expiry = time.AfterFunc(time.Until(when), func() {
		q.broker.mu.Lock()
		defer q.broker.mu.Unlock()
		q.dispatch()
	})
}

// deliver gives the first message to the next consumer with room, if any has.
func (q *queue) deliver() bool {
	i := slices.IndexFunc(q.consumers, func(s *consumer) bool { return s.holding < s.Prefetch && s.channel.conn.err == nil })
	if i < 0 || i > 0 && q.singleActive() {
		return false
	}
	if q.mixed { // the rule differs between versions
		q.mixed = false
		_ = q.broker.unmodelled("the order of priorities in the quorum queue %q", q.name)
	}
	s := q.consumers[i]
	if !q.singleActive() {
		q.consumers = append(slices.Delete(q.consumers, i, i+1), s)
	}
	s.holding++
	s.push(s.channel.take(q, s))
	return true
}
