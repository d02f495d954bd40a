package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"time"
)

// Queue returns the queue with this name.
func (t Topology) Queue(name string) (Queue, bool) {
	for _, q := range t.Queues {
		if q.Name == name {
			return q, true
		}
	}
	return Queue{}, false
}

// AllArguments returns, in a new map, what to declare the queue with: its typed
// fields as x- arguments, and Arguments. Integers are int64, and the broker's
// own arguments have the type that it demands.
func (q Queue) AllArguments() Arguments {
	all := q.typedArguments()
	for name, v := range q.Arguments {
		// Validate reports a value that does not fit.
		all[name], _ = coerce(name, v)
	}
	return all
}

func (q Queue) typedArguments() Arguments {
	all := Arguments{
		"x-queue-type":              string(q.Type),
		"x-dead-letter-routing-key": q.DeadLetterRoutingKey,
		"x-message-ttl":             q.MessageTTL.Milliseconds(),
		"x-max-length":              int64(q.MaxLength),
		"x-max-priority":            int64(q.MaxPriority),
		"x-single-active-consumer":  q.SingleActiveConsumer,
	}
	maps.DeleteFunc(all, func(_ string, v any) bool { return reflect.ValueOf(v).IsZero() })
	if q.DeadLetterExchange != nil {
		all["x-dead-letter-exchange"] = *q.DeadLetterExchange
	}
	return all
}

// argumentKinds holds the arguments that the broker refuses in any other type.
var argumentKinds = map[string]kind{
	"x-message-ttl":                   kindDuration,
	"x-expires":                       kindDuration,
	"x-consumer-timeout":              kindDuration,
	"x-max-length":                    kindInt,
	"x-max-length-bytes":              kindInt,
	"x-max-priority":                  kindInt,
	"x-delivery-limit":                kindInt,
	"x-max-in-memory-length":          kindInt,
	"x-max-in-memory-bytes":           kindInt,
	"x-queue-version":                 kindInt,
	"x-quorum-initial-group-size":     kindInt,
	"x-quorum-target-group-size":      kindInt,
	"x-initial-cluster-size":          kindInt,
	"x-stream-max-segment-size-bytes": kindInt,
	"x-stream-filter-size-bytes":      kindInt,
	"x-single-active-consumer":        kindBool,
	"x-queue-type":                    kindText,
	"x-dead-letter-exchange":          kindText,
	"x-dead-letter-routing-key":       kindText,
	"alternate-exchange":              kindText,
}

// coerce gives an argument the type that the broker expects. With an error it
// returns v as it is.
func coerce(name string, v any) (any, error) {
	k, known := argumentKinds[name]
	if !known {
		if r := reflect.ValueOf(v); r.CanInt() {
			return r.Int(), nil
		} else if r.CanUint() && int64(r.Uint()) >= 0 {
			return int64(r.Uint()), nil
		}
		return v, nil
	}
	text, ok := scalarText(v)
	if !ok {
		return v, errors.New("takes a single value")
	}
	var out any = text
	var err error
	switch k {
	case kindDuration:
		var d time.Duration
		if d, err = parseDuration(text, "ms"); err == nil {
			err = checkMilliseconds(d)
		}
		out = d.Milliseconds()
	case kindInt:
		out, err = parseWhole(text)
	case kindBool:
		out, err = parseBool(text)
	}
	if err != nil {
		return v, err
	}
	return out, nil
}

func checkMilliseconds(d time.Duration) error {
	if d < 0 || d%time.Millisecond != 0 {
		return fmt.Errorf("%v does not fit; write whole milliseconds, from 0 up", d)
	}
	return nil
}

// scalarText spells a Go scalar as a file would.
func scalarText(v any) (string, bool) {
	if d, ok := v.(time.Duration); ok {
		return d.String(), true
	}
	switch r := reflect.ValueOf(v); {
	case r.Kind() == reflect.String:
		return r.String(), true
	case r.Kind() == reflect.Bool:
		return strconv.FormatBool(r.Bool()), true
	case r.CanInt():
		return strconv.FormatInt(r.Int(), 10), true
	case r.CanUint():
		return strconv.FormatUint(r.Uint(), 10), true
	case r.CanFloat():
		return strconv.FormatFloat(r.Float(), 'f', -1, r.Type().Bits()), true
	}
	return "", false
}
