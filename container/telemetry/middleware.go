package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

func (in *instruments) send(next template.SendFunc) template.SendFunc {
	return func(ctx context.Context, out *template.Outgoing) error {
		// A message from an outbox brings its trace along.
		if len(out.Headers) > 0 && !trace.SpanContextFromContext(ctx).IsValid() {
			ctx = in.propagator().Extract(ctx, carrier(out.Headers))
		}
		target := stableName(cmp.Or(out.Exchange, out.RoutingKey, defaultExchange))
		ctx, span := in.tracer.Start(ctx, "send "+target, trace.WithSpanKind(trace.SpanKindProducer),
			trace.WithAttributes(sendOperation...),
			trace.WithAttributes(describe(&out.Message, out.Exchange, out.RoutingKey, "")...))
		if out.Headers == nil {
			out.Headers = map[string]any{}
		}
		delete(out.Headers, "tracestate") // a forwarded message's belongs to its old traceparent
		in.propagator().Inject(ctx, carrier(out.Headers))
		return observe(span, func() error { return next(ctx, out) }, func(seconds float64, failure []attribute.KeyValue) {
			with := measured(sendOperation, failure, semconv.MessagingDestinationName(target))
			in.sent.Add(ctx, 1, with)
			in.sending.Record(ctx, seconds, with)
		})
	}
}

func (in *instruments) handle(next listener.Handler) listener.Handler {
	return func(ctx context.Context, ds []listener.Delivery) error {
		if len(ds) == 0 { // outer middleware filtered them all
			return next(ctx, ds)
		}
		first, n := &ds[0], len(ds)
		queue, name := stableName(first.Queue), listenerKey.String(first.Listener)
		var attrs []attribute.KeyValue
		var links []trace.Link
		for i := range ds {
			d := &ds[i]
			sender := in.propagator().Extract(ctx, carrier(d.Headers))
			own := append(describe(&d.Message, d.Exchange, d.RoutingKey, d.Queue), attemptKey.Int(d.Attempt))
			link := trace.LinkFromContext(sender)
			if n == 1 { // A span has only one parent, so a batch has just its links.
				ctx, attrs = sender, own
			} else {
				link.Attributes = own
			}
			if link.SpanContext.IsValid() {
				links = append(links, link)
			}
		}
		if n > 1 {
			attrs = []attribute.KeyValue{semconv.MessagingDestinationName(first.Queue), semconv.MessagingBatchMessageCount(n)}
		}
		ctx, span := in.tracer.Start(ctx, "process "+queue, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...),
			trace.WithAttributes(processOperation...), trace.WithAttributes(append(attrs, name)...))
		return observe(span, func() error { return next(ctx, ds) }, func(seconds float64, failure []attribute.KeyValue) {
			with := measured(processOperation, failure, semconv.MessagingDestinationName(queue), name)
			in.consumed.Add(ctx, int64(n), with)
			in.processing.Record(ctx, seconds, with)
		})
	}
}

func (in *instruments) settle(s container.Settlement) {
	in.settled.Add(context.Background(), 1, metric.WithAttributeSet(attribute.NewSet(
		semconv.MessagingDestinationName(stableName(s.Delivery.Queue)), semconv.MessagingSystemNameRabbitMQ,
		listenerKey.String(s.Delivery.Listener), outcomeKey.String(s.Outcome.String()))))
}

// panicked is the result of a call that did not return.
type panicked struct{ value any }

func (p panicked) Error() string { return fmt.Sprint("panic: ", p.value) }

// ErrorType is what semconv.ErrorType looks for.
func (panicked) ErrorType() string { return "panic" }

// observe ends span and calls record, however call ends. failure is empty, or
// holds error.type. A panic goes on, with its stack.
func observe(span trace.Span, call func() error, record func(seconds float64, failure []attribute.KeyValue)) (err error) {
	began, returned := time.Now(), false
	defer func() {
		v := recover()
		if !returned {
			err = panicked{cmp.Or[any](v, "runtime.Goexit")}
		}
		var failure []attribute.KeyValue
		if err != nil {
			failure = append(failure, errorType(err))
			span.SetAttributes(failure...)
			span.SetStatus(codes.Error, valid(err.Error()))
		}
		record(time.Since(began).Seconds(), failure)
		span.End()
		if v != nil {
			panic(v)
		}
	}()
	err = call()
	returned = true
	return err
}
