package template

import (
	"strconv"
	"time"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// SendOption changes one send, after conversion.
type SendOption func(*send)

// send is a message with the options that apply after packing.
type send struct {
	broker.Publishing
	ownsHeaders bool
	gzip        bool
	pack        int
}

// Header sets a header. message.Headers lists the types that a value may have.
func Header(name string, value any) SendOption {
	return func(s *send) {
		if !s.ownsHeaders { // the map may be the caller's
			s.Headers, s.ownsHeaders = wire.With(s.Headers, message.Headers{}), true
		}
		s.Headers[name] = value
	}
}

// MessageID replaces the random id that a message gets.
func MessageID(id string) SendOption { return func(s *send) { s.MessageID = id } }

// CorrelationID sets the correlation id. Requests in flight need different ones.
func CorrelationID(id string) SendOption { return func(s *send) { s.CorrelationID = id } }

// Priority sets the priority, for a queue that has max-priority.
func Priority(p uint8) SendOption { return func(s *send) { s.Priority = p } }

// TTL lets the broker discard the message after it has waited for d, rounded up
// to a millisecond.
func TTL(d time.Duration) SendOption {
	ms := d.Milliseconds()
	if d%time.Millisecond > 0 {
		ms++
	}
	return func(s *send) { s.Expiration = strconv.FormatInt(ms, 10) }
}

// TypeID sets __TypeId__, by which listener.Switch and Spring choose a type.
func TypeID(id string) SendOption { return Header(wire.TypeID, id) }

// Transient lets the broker lose the message on restart.
func Transient() SendOption { return func(s *send) { s.Transient = true } }

// Mandatory overrides template.mandatory. With false, a message that no queue
// takes is dropped without an error.
func Mandatory(on bool) SendOption { return func(s *send) { s.Mandatory = on } }

// Gzip compresses the body as Spring's GZipPostProcessor does.
func Gzip() SendOption { return func(s *send) { s.gzip = true } }

// Packed makes SendAll put up to n values in each broker message, in Spring's
// batch format, which every listener unpacks. Only neighbours with the same
// properties share a pack. Other sends ignore it.
func Packed(n int) SendOption { return func(s *send) { s.pack = min(n, wire.MaxParts) } }
