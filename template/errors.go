package template

import (
	"errors"
	"maps"
	"slices"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
)

// The outcomes of a failed send. Test for them with errors.Is.
var (
	// ErrNotSent means that no queue has the message: it was invalid, its
	// exchange is missing, or time ran out before it could be written.
	ErrNotSent = broker.ErrNotSent
	// ErrUnroutable means that the exchange had no queue for the message.
	ErrUnroutable = broker.ErrUnroutable
	// ErrNacked means that a queue refused the message, as a full one does.
	// Other queues that it was routed to may have taken it.
	ErrNacked = broker.ErrNacked
	// ErrOutcomeUnknown means that the message was written, but the time or the
	// connection ended before the confirm or reply. Resending may duplicate it.
	ErrOutcomeUnknown = broker.ErrOutcomeUnknown
)

// ErrNotFound is what Admin and Receive return for a missing queue or exchange.
var ErrNotFound = errors.New("not found")

// RemoteError is the error that a listener.Reply handler returned.
type RemoteError struct {
	Message string
}

func (e *RemoteError) Error() string { return "the handler of the request failed: " + e.Message }

// SendAllError says which values of a SendAll failed. All others were confirmed.
type SendAllError struct {
	// Failed holds each error by its value's index.
	Failed map[int]error
}

func (e *SendAllError) Error() string { return handler.Failed(e.Failed).Error() }

// Unwrap lets errors.Is see every failure.
func (e *SendAllError) Unwrap() []error { return slices.Collect(maps.Values(e.Failed)) }
