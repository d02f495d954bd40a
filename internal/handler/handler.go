// Package handler is what the listener package builds and the container runs,
// kept out of the public API.
package handler

import (
	"context"

	"github.com/springhare/springhare/message"
)

// Kind says how the container schedules and settles a handler's calls.
type Kind uint8

// The kinds. Switch is a Func.
const (
	Func Kind = iota
	Manual
	Ordered
	Batch
	Reply
)

// Spec is a handler with its payload type erased. D is listener.Delivery, which
// this package cannot import.
type Spec[D any] struct {
	Name   string
	Queues []string
	Kind   Kind
	// Err is a mistake in building the handler; it fails the start.
	Err error
	// Call decodes the deliveries and calls the user's function.
	Call func(context.Context, message.Converter, []D) error
	// Prepare, if not nil, marks the deliveries before middleware sees them.
	Prepare func(context.Context, []D) context.Context
	// Key returns an Ordered handler's key.
	Key func(context.Context, message.Converter, D) (string, error)
}

// Sealed hides a Spec, so that a public type defined over it shows no field.
type Sealed[D any] struct{ spec Spec[D] }

// Seal hides s.
func Seal[D any](s Spec[D]) Sealed[D] { return Sealed[D]{s} }

// Spec returns what Seal hid.
func (s Sealed[D]) Spec() Spec[D] { return s.spec }

// AckerKey is the context key of a Manual call's listener.Acker, which is also a
// Keeper.
type AckerKey struct{}

// Keeper is told that a Manual handler ran and returned nil, and so will settle
// for itself.
type Keeper interface{ Keep() }

// ReplyKey is the context key of the **message.Message where a Reply call
// leaves its answer.
type ReplyKey struct{}
