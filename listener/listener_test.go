package listener_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

func deliveries(bodies ...string) (ds []listener.Delivery) {
	for _, body := range bodies {
		ds = append(ds, listener.Delivery{Message: message.Message{Body: []byte(body), MessageID: body}})
	}
	return ds
}

func specOf(l listener.Listener) handler.Spec[listener.Delivery] {
	return handler.Sealed[listener.Delivery](l).Spec()
}

// verdicts spells each item's result: ack, fail or permanent.
func verdicts(err error, n int) (text string) {
	for _, item := range handler.ItemErrors(err, n) {
		switch {
		case item == nil:
			text += "a"
		case handler.AsPermanent(item) != nil:
			text += "p"
		default:
			text += "f"
		}
	}
	return text
}

func TestBatchResults(t *testing.T) {
	failure := errors.New("failure")
	second := listener.Failed(map[int]error{1: failure})
	for want, results := range map[string][]error{
		"apaa": {nil, listener.Failed(nil), listener.Failed(map[int]error{0: nil})},
		"apfa": {second, fmt.Errorf("wrapped: %w", second), errors.Join(second, nil)},
		"appa": {listener.Permanent(second), listener.Failed(map[int]error{1: listener.Permanent(failure)})},
		"fpff": {failure, errors.Join(second, failure), listener.Failed(map[int]error{3: failure}), listener.Failed(map[int]error{-1: failure})},
		"pppp": {listener.Permanent(failure)},
	} {
		for _, result := range results {
			spec := specOf(listener.Batch("b", func(ctx context.Context, values []int) error {
				if ds := listener.DeliveriesFrom(ctx); !slices.Equal(values, []int{1, 2, 3}) || len(ds) != 3 || ds[1].MessageID != "2" {
					t.Errorf("got %v with %v", values, ds)
				}
				return result
			}))
			ds := deliveries("1", "undecodable", "2", "3")
			if got := verdicts(spec.Call(spec.Prepare(t.Context(), ds), message.DefaultConverter{}, ds), 4); got != want {
				t.Errorf("%v: got %s, want %s", result, got, want)
			}
		}
	}
}

func TestFailedSurvivesMiddlewareThatFiltersOrRebuildsABatch(t *testing.T) {
	spec := specOf(listener.Batch("b", func(context.Context, []int) error {
		return listener.Failed(map[int]error{0: errors.New("failure")})
	}))
	ds := deliveries("1", "2", "3")
	ctx := spec.Prepare(t.Context(), ds)
	for want, passedOn := range map[string][]listener.Delivery{"afa": ds[1:], "faa": deliveries("1", "2", "3"), "fff": deliveries("2", "3")} {
		if got := verdicts(spec.Call(ctx, message.DefaultConverter{}, passedOn), 3); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSwitch(t *testing.T) {
	took := func(name string) func(context.Context, string) error {
		return func(context.Context, string) error { return errors.New(name) }
	}
	a, b := listener.On("a", took("a")), listener.On("b", took("b"))
	for want, c := range map[string]struct {
		cases []listener.Case
		m     message.Message
	}{
		"a":                          {[]listener.Case{a, b}, message.Message{Type: "b", Headers: message.Headers{"__TypeId__": []byte("a")}}},
		"b":                          {[]listener.Case{a, b}, message.Message{Type: "b"}},
		"other":                      {[]listener.Case{listener.Otherwise(took("other")), a}, message.Message{}},
		`no case takes the type "c"`: {[]listener.Case{a}, message.Message{Type: "c"}},
	} {
		err := specOf(listener.Switch("s", c.cases...)).Call(t.Context(), message.DefaultConverter{}, []listener.Delivery{{Message: c.m}})
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for i, cases := range [][]listener.Case{nil, {a, a}, {{}}, {listener.Otherwise(took("")), listener.Otherwise(took(""))}} {
		if specOf(listener.Switch("s", cases...)).Err == nil {
			t.Errorf("mistake %d passed", i)
		}
	}
}

type failingConverter struct {
	message.DefaultConverter
	err error
}

func (c failingConverter) FromMessage(context.Context, message.Message, any) error { return c.err }

func TestAConvertersErrorIsPermanentUnlessMarked(t *testing.T) {
	failure := errors.New("failure")
	spec := specOf(listener.Func("f", func(context.Context, int) error { return nil }))
	for want, err := range map[string]error{"p": failure, "f": fmt.Errorf("wrapped: %w", message.Temporary(failure))} {
		if got := spec.Call(t.Context(), failingConverter{err: err}, deliveries("1")); verdicts(got, 1) != want || !errors.Is(got, failure) {
			t.Errorf("%v: got %v", err, got)
		}
	}
}
