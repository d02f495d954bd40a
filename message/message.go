// Package message defines the AMQP message, and how Go values become one and
// come back.
package message

import (
	"context"
	"time"
)

// Headers are a message's application headers.
//
// Sent values may be nil, booleans, numbers, strings, []byte, time.Time,
// Decimal, and slices and string-keyed maps of these. An int goes as int64, an
// unsigned number as the next wider signed one, and a time.Duration as int64
// milliseconds. Received tables are map[string]any and received arrays are []any.
type Headers map[string]any

// Decimal is AMQP's decimal header value: Value divided by 10 to the Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// Message is a body with its AMQP properties.
type Message struct {
	Body    []byte
	Headers Headers
	// Transient lets the broker lose the message on restart, so the zero value
	// is persistent.
	Transient bool
	Priority  uint8

	ContentType string
	// ContentEncoding is a charset, as in Spring, after any compression:
	// "UTF-8" or "gzip, UTF-8".
	ContentEncoding string
	MessageID       string
	CorrelationID   string
	ReplyTo         string
	// Expiration is the time to live in milliseconds, as digits; "" means none.
	Expiration string
	Type       string
	// UserID, if set, must be the connection's username.
	UserID    string
	AppID     string
	Timestamp time.Time
}

// Converter turns values into messages and back. It must be safe for
// concurrent use.
type Converter interface {
	ToMessage(ctx context.Context, value any) (Message, error)
	// FromMessage decodes m into target, a pointer, and leaves m as it is. An
	// error is permanent, so the message is given up, unless marked Temporary.
	FromMessage(ctx context.Context, m Message, target any) error
}

// Temporary marks a converter's error as one that may pass, such as a schema
// registry being down. It is then treated like a handler's error. Temporary(nil)
// is nil.
func Temporary(err error) error {
	if err == nil {
		return nil
	}
	return temporary{err}
}

type temporary struct{ error }

func (temporary) Temporary() bool { return true }
func (t temporary) Unwrap() error { return t.error }
