// Package wire knows what messages look like on the broker: the limits of
// AMQP, Spring's batch and compression formats, and the headers of our copies.
package wire

import (
	"math"
	"reflect"
	"strconv"
)

// Spring's header names.
const (
	TypeID             = "__TypeId__"
	RetryCount         = "retry-count"
	ExceptionMessage   = "x-exception-message"
	OriginalExchange   = "x-original-exchange"
	OriginalRoutingKey = "x-original-routingKey"

	batchFormat    = "springBatchFormat"
	batchSize      = "amqp_batchSize"
	autoDecompress = "springAutoDecompress"
)

// Our header names.
const (
	// OriginalQueue says whose copy this is, and so where a replay goes.
	OriginalQueue = "x-original-queue"
	// AcceptsError marks a request whose caller understands RemoteError.
	AcceptsError = "x-springhare-accepts-error"
	// RemoteError holds a Reply handler's error text.
	RemoteError = "x-springhare-error"
	// SendToken tells apart unconfirmed sends that share a message id.
	SendToken = "x-springhare-send"
)

// DeliveryCount is a quorum queue's count of earlier deliveries.
const DeliveryCount = "x-delivery-count"

// DirectReplyTo is the broker's pseudo-queue for replies.
const DirectReplyTo = "amq.rabbitmq.reply-to"

// Text reads a header that clients send as a string or as bytes.
func Text(v any) string {
	if b, ok := v.([]byte); ok {
		return string(b)
	}
	s, _ := v.(string)
	return s
}

// Count reads a header that holds a count, in whichever type a client chose.
// Anything else is 0.
func Count(v any) int {
	var n float64
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		n = float64(r.Int())
	case r.CanUint():
		n = float64(r.Uint())
	case r.CanFloat():
		n = r.Float()
	case r.Kind() == reflect.String:
		n, _ = strconv.ParseFloat(r.String(), 64)
	}
	if n > 0 {
		return int(min(n, math.MaxInt32/2))
	}
	return 0
}
