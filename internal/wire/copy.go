package wire

import (
	"strings"
	"unicode/utf8"

	"github.com/springhare/springhare/message"
)

// maxCause is the longest error text in a header, in bytes. Java clients hand
// a longer one over as a LongString, not a String.
const maxCause = 1024

// Origin is where a message was first sent, and how often it has failed there.
type Origin struct {
	Queue, Exchange, RoutingKey string
	Failures                    int
}

// OriginOf returns the origin of a delivery from queue, seeing through our
// copies. The headers of another queue's copy do not count.
func OriginOf(h message.Headers, queue, exchange, key string) Origin {
	o := Origin{Queue: queue, Exchange: exchange, RoutingKey: key}
	if len(h) == 0 {
		return o
	}
	owner := Text(h[OriginalQueue])
	if owner == queue && exchange == "" {
		o.Exchange, o.RoutingKey = Text(h[OriginalExchange]), Text(h[OriginalRoutingKey])
	}
	if owner == queue || owner == "" {
		o.Failures = Count(h[RetryCount])
	}
	return o
}

// stale are the broker's counts, which mislead on a copy and can make the
// broker drop it as a dead-letter cycle.
var stale = []string{
	"x-death", DeliveryCount, "x-acquired-count",
	"x-first-death-exchange", "x-first-death-queue", "x-first-death-reason",
	"x-last-death-exchange", "x-last-death-queue", "x-last-death-reason",
}

type header struct {
	name  string
	value any
}

// neutralize takes out of m whatever would make the broker drop it, refuse it or
// route it elsewhere.
func neutralize(m message.Message) (_ message.Message, moved []header) {
	for _, name := range [...]string{"CC", "BCC"} {
		if v, ok := m.Headers[name]; ok {
			moved = append(moved, header{"x-original-" + name, v})
		}
	}
	if m.Expiration != "" {
		moved = append(moved, header{"x-original-expiration", m.Expiration})
	}
	if m.UserID != "" {
		moved = append(moved, header{"x-original-user-id", m.UserID})
	}
	m.Headers = With(m.Headers, nil)
	for _, name := range append([]string{"CC", "BCC"}, stale...) {
		delete(m.Headers, name)
	}
	m.Expiration, m.UserID, m.Transient = "", "", false
	return m, moved
}

// Copy returns the form of m that is retried, parked or replayed, with its
// origin and the cause. Its expiry, user id and CC move to x-original-* headers,
// where the broker does not act on them. whole is false if m's own headers leave
// no room for the origin.
func Copy(m message.Message, o Origin, cause string, frame int) (_ message.Message, whole bool) {
	m, moved := neutralize(m)
	for _, name := range [...]string{RetryCount, ExceptionMessage, "x-exception-stacktrace", OriginalQueue} {
		delete(m.Headers, name)
	}
	origin := []header{{OriginalExchange, o.Exchange}, {OriginalRoutingKey, o.RoutingKey}, {OriginalQueue, o.Queue}}
	if o.Failures > 0 {
		origin = append(origin, header{RetryCount, int64(o.Failures)})
	}
	whole = addWhatFits(&m, frame, origin...)
	addWhatFits(&m, frame, moved...)
	room := copyRoom(frame) - Size(&m) - len(ExceptionMessage) - 1 - fieldSize("")
	if cause = Cut(cause, room); cause != "" {
		addWhatFits(&m, frame, header{ExceptionMessage, cause})
	}
	return m, whole
}

// addWhatFits adds headers in order, and reports whether all of them fitted.
func addWhatFits(m *message.Message, frame int, headers ...header) bool {
	room := copyRoom(frame) - Size(m)
	for _, h := range headers {
		room -= 1 + len(h.name) + fieldSize(h.value)
		if room < 0 || len(m.Headers) >= maxItems-len(stale) {
			return false
		}
		m.Headers[h.name] = h.value
	}
	return true
}

// Cut makes error text fit a header: valid UTF-8 of at most room bytes.
func Cut(text string, room int) string {
	room = max(0, min(room, maxCause))
	text = strings.ToValidUTF8(text[:min(len(text), room+utf8.UTFMax)], "\uFFFD")
	if len(text) <= room {
		return text
	}
	for room > 0 && !utf8.RuneStart(text[room]) {
		room--
	}
	return text[:room]
}

// ReplyAddress splits a reply_to as Spring does: "exchange/key", or a queue's
// name, after any "type://".
func ReplyAddress(replyTo string) (exchange, key string) {
	if strings.HasPrefix(replyTo, DirectReplyTo) {
		return "", replyTo
	}
	if kind, rest, ok := strings.Cut(replyTo, "://"); ok && !strings.Contains(kind, "/") {
		replyTo = rest
	}
	if exchange, key, ok := strings.Cut(replyTo, "/"); ok {
		return exchange, key
	}
	return "", replyTo
}
