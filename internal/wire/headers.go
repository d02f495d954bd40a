// Package wire knows what messages look like on the broker: the limits of
// AMQP, Spring's batch and compression formats, and the headers of our copies.
package wire

import (
	"math"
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
	switch v := v.(type) {
	case nil:
	case int64:
		n = float64(v)
	case int32:
		n = float64(v)
	case int16:
		n = float64(v)
	case int8:
		n = float64(v)
	case uint32:
		n = float64(v)
	case uint16:
		n = float64(v)
	case uint8:
		n = float64(v)
	case float64:
		n = v
	case string:
		n, _ = strconv.ParseFloat(v, 64)
	}
	if n > 0 {
		return int(min(n, math.MaxInt32/2))
	}
	return 0
}
