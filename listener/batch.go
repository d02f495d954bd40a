package listener

import (
	"context"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/message"
)

// Batch hands fn up to batch-size messages of one queue, waiting at most
// batch-wait to fill the batch. Returning nil acks them all, Failed settles them
// one by one, and any other error fails them all. An undecodable message is
// given up and never reaches fn.
func Batch[T any](name string, fn func(context.Context, []T) error) Listener {
	return build(spec{Name: name, Kind: handler.Batch,
		Prepare: func(ds []Delivery) {
			for i := range ds {
				ds[i].slot = i
			}
		},
		Call: func(ctx context.Context, conv message.Converter, ds []Delivery) error {
			failed := map[int]error{}
			values, decoded := make([]T, 0, len(ds)), make([]Delivery, 0, len(ds))
			for i, d := range ds {
				if v, err := handler.Decode[T](WithDelivery(ctx, ds[i:i+1]...), conv, d.Message); err != nil {
					failed[d.slot] = err
				} else {
					values, decoded = append(values, v), append(decoded, d)
				}
			}
			if len(values) == 0 {
				return Failed(failed)
			}
			if err := fn(WithDelivery(ctx, decoded...), values); err != nil {
				for i, itemErr := range handler.ItemErrors(err, len(decoded)) {
					failed[decoded[i].slot] = itemErr
				}
			}
			return Failed(failed)
		},
	}, fn == nil)
}
