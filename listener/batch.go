package listener

import (
	"context"
	"errors"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/message"
)

// Batch hands fn up to batch-size messages of one queue, waiting at most
// batch-wait to fill the batch. Returning nil acks them all, Failed settles them
// one by one, and any other error fails them all. An undecodable message is
// given up and never reaches fn.
func Batch[T any](name string, fn func(context.Context, []T) error) Listener {
	return build(spec{Name: name, Kind: handler.Batch,
		Prepare: func(ctx context.Context, ds []Delivery) context.Context {
			for i := range ds {
				ds[i].slot = i + 1
			}
			return context.WithValue(ctx, batchSizeKey{}, len(ds))
		},
		Call: func(ctx context.Context, conv message.Converter, ds []Delivery) error {
			if err := findSlots(ctx, ds); err != nil {
				return err
			}
			failed := map[int]error{}
			values, decoded := make([]T, 0, len(ds)), make([]Delivery, 0, len(ds))
			for i, d := range ds {
				if v, err := handler.Decode[T](WithDelivery(ctx, ds[i:i+1]...), conv, d.Message); err != nil {
					failed[d.slot-1] = err
				} else {
					values, decoded = append(values, v), append(decoded, d)
				}
			}
			if len(values) == 0 {
				return Failed(failed)
			}
			if err := fn(WithDelivery(ctx, decoded...), values); err != nil {
				for i, itemErr := range handler.ItemErrors(err, len(decoded)) {
					if slot := decoded[i].slot - 1; failed[slot] == nil {
						failed[slot] = itemErr
					}
				}
			}
			return Failed(failed)
		},
	}, fn == nil)
}

type batchSizeKey struct{}

// findSlots places deliveries that middleware built itself by their position,
// which tells only if it kept their number.
func findSlots(ctx context.Context, ds []Delivery) error {
	for i := range ds {
		if ds[i].slot != 0 {
			continue
		}
		if ctx.Value(batchSizeKey{}) != len(ds) {
			return errors.New("middleware that filters a batch must pass on the deliveries it was given, or copies of them")
		}
		ds[i].slot = i + 1
	}
	return nil
}
