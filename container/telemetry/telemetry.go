// Package telemetry adds OpenTelemetry spans and metrics to sending and
// handling, under the messaging semantic conventions. It is a module of its own,
// so a program without it links no OpenTelemetry.
//
//	container.Module("config.yaml", telemetry.Enable())
//
// The trace context crosses the broker in plain headers, as Spring sends it, and
// stays on a message that is retried, parked or replayed.
package telemetry

import (
	"errors"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/messagingconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/template"
)

const scope = "github.com/springhare/springhare/container/telemetry"

// Enable instruments the handlers and the template of a container.Module. Put it
// before other middleware, so that the spans cover them. Without fx, use
// Container and Template.
func Enable(opts ...Option) container.Option {
	return container.Options(Container(opts...), container.WithTemplate(Template(opts...)))
}

// Container instruments the handlers of a container made with container.New.
func Container(opts ...Option) container.Option {
	in := newInstruments(opts)
	return container.Options(container.WithMiddleware(in.handle), container.WithSettleHook(in.settle))
}

// Template instruments the sends of a template made with template.New.
func Template(opts ...Option) template.Option {
	return template.WithMiddleware(newInstruments(opts).send)
}

// Option configures Enable, Container and Template.
type Option func(*options)

type options struct {
	tracers    trace.TracerProvider
	meters     metric.MeterProvider
	propagator propagation.TextMapPropagator
}

// WithTracerProvider replaces the global provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(o *options) { o.tracers = p } }

// WithMeterProvider replaces the global provider.
func WithMeterProvider(p metric.MeterProvider) Option { return func(o *options) { o.meters = p } }

// WithPropagator sets the format of the headers. The default is the global
// propagator if one is set by the first message, and else W3C trace context and
// baggage.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return func(o *options) { o.propagator = p }
}

func (o options) choosePropagator() propagation.TextMapPropagator {
	if o.propagator != nil {
		return o.propagator
	}
	if global := otel.GetTextMapPropagator(); len(global.Fields()) > 0 {
		return global
	}
	return propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
}

type instruments struct {
	tracer     trace.Tracer
	propagator func() propagation.TextMapPropagator

	sent, consumed, settled metric.Int64Counter
	sending, processing     metric.Float64Histogram
}

func newInstruments(opts []Option) *instruments {
	o := options{tracers: otel.GetTracerProvider(), meters: otel.GetMeterProvider()}
	for _, opt := range opts {
		opt(&o)
	}
	meter := o.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	// The SDK's own buckets are meant for milliseconds.
	seconds := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
	sent, err1 := messagingconv.NewClientSentMessages(meter)
	consumed, err2 := messagingconv.NewClientConsumedMessages(meter)
	sending, err3 := messagingconv.NewClientOperationDuration(meter, seconds)
	processing, err4 := messagingconv.NewProcessDuration(meter, seconds)
	settled, err5 := meter.Int64Counter("springhare.settled.messages", metric.WithUnit("{message}"),
		metric.WithDescription("Number of attempts at a message, by what became of it."))
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		otel.Handle(err) // The instruments are usable all the same.
	}
	return &instruments{
		tracer:     o.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		propagator: sync.OnceValue(o.choosePropagator),
		sent:       sent.Inst(), consumed: consumed.Inst(), settled: settled,
		sending: sending.Inst(), processing: processing.Inst(),
	}
}
