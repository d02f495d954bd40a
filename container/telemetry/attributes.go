package telemetry

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

const (
	listenerKey = attribute.Key("springhare.listener")
	attemptKey  = attribute.Key("springhare.attempt")
	outcomeKey  = attribute.Key("springhare.outcome")

	defaultExchange = "amq.default"
)

var (
	sendOperation    = []attribute.KeyValue{semconv.MessagingOperationName("send"), semconv.MessagingOperationTypeSend, semconv.MessagingSystemNameRabbitMQ}
	processOperation = []attribute.KeyValue{semconv.MessagingOperationName("process"), semconv.MessagingOperationTypeProcess, semconv.MessagingSystemNameRabbitMQ}
)

// describe returns the span attributes of one message. queue is "" for a send.
func describe(m *message.Message, exchange, key, queue string) []attribute.KeyValue {
	if queue == key {
		queue = ""
	}
	parts := slices.DeleteFunc([]string{exchange, key, queue}, func(part string) bool { return part == "" })
	attrs := make([]attribute.KeyValue, 0, 6) // with room for the caller's
	add := func(name attribute.Key, value string) {
		if value != "" {
			attrs = append(attrs, name.String(valid(value)))
		}
	}
	add(semconv.MessagingDestinationNameKey, cmp.Or(strings.Join(parts, ":"), defaultExchange))
	add(semconv.RabbitMQDestinationRoutingKeyKey, key)
	add(semconv.MessagingMessageIDKey, m.MessageID)
	add(semconv.MessagingMessageConversationIDKey, m.CorrelationID)
	return attrs
}

// stableName is a destination as span names and metrics have it. They leave out
// generated names, as they do routing keys, which would make series without end.
func stableName(name string) string {
	for _, prefix := range [...]string{"amq.gen-", "spring.gen-", "amq.rabbitmq.reply-to"} {
		if strings.HasPrefix(name, prefix) {
			return "(temporary)"
		}
	}
	return valid(name)
}

// valid mends text from the wire: one invalid string fails a whole OTLP export.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func measured(operation, failure []attribute.KeyValue, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(slices.Concat(failure, more, operation)...))
}

func errorType(err error) attribute.KeyValue {
	switch {
	case errors.Is(err, template.ErrOutcomeUnknown):
		return semconv.ErrorTypeKey.String("outcome_unknown")
	case errors.Is(err, template.ErrUnroutable):
		return semconv.ErrorTypeKey.String("unroutable")
	case errors.Is(err, template.ErrNacked):
		return semconv.ErrorTypeKey.String("nacked")
	case errors.Is(err, template.ErrNotSent):
		return semconv.ErrorTypeKey.String("not_sent")
	}
	return semconv.ErrorType(err)
}

// carrier lets a propagator read and write headers.
type carrier message.Headers

func (c carrier) Get(name string) string {
	if raw, ok := c[name].([]byte); ok { // as .NET clients send text
		return string(raw)
	}
	text, _ := c[name].(string)
	return text
}

func (c carrier) Set(name, value string) { c[name] = value }

func (c carrier) Keys() []string { return slices.Collect(maps.Keys(c)) }
