package wire

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/springhare/springhare/message"
)

const (
	// MaxName is the longest name, key or short property, in bytes.
	MaxName = 255
	// DefaultFrame is the frame size that brokers offer by default. A message's
	// properties must fit one frame.
	DefaultFrame = 128 << 10
	// MaxTTL is the longest time to live that the broker accepts.
	MaxTTL = 10 * 365 * 24 * time.Hour

	// The broker takes more than these, but amqp091-go then cannot read the
	// message back, and every delivery of it kills the connection.
	maxItems = 8192
	maxDepth = 32
	// spareItems is room for the headers that the broker and our copies add.
	spareItems = 32
)

// CheckName refuses a name that AMQP cannot carry; writing one would kill the
// connection.
func CheckName(what, name string) error {
	if len(name) > MaxName {
		return fmt.Errorf("the %s is %d bytes long; AMQP allows %d", what, len(name), MaxName)
	}
	return nil
}

// Check refuses a message that would make the broker close the channel or the
// connection. Its headers must come from Normalize.
func Check(m *message.Message, username string) error {
	for i, s := range shortProperties(m) {
		if err := CheckName(shortNames[i], s); err != nil {
			return err
		}
	}
	if m.Expiration != "" {
		if ms, err := strconv.ParseUint(m.Expiration, 10, 63); err != nil || int64(ms) > MaxTTL.Milliseconds() {
			return fmt.Errorf("the expiration %q is not a number of milliseconds from 0 to ten years", m.Expiration)
		}
	}
	if m.UserID != "" && m.UserID != username {
		return fmt.Errorf("the user id %q is not the connection's username", m.UserID)
	}
	if m.ReplyTo == DirectReplyTo {
		return errors.New("direct reply-to works only through ConvertSendAndReceive")
	}
	for _, name := range [...]string{"CC", "BCC"} {
		if v, set := m.Headers[name]; set {
			if _, isList := v.([]any); !isList {
				return fmt.Errorf("the header %s must be a list of routing keys", name)
			}
		}
	}
	if n := len(m.Headers); n > maxItems-spareItems {
		return fmt.Errorf("the message has %d headers; the limit is %d", n, maxItems-spareItems)
	}
	return nil
}

var shortNames = [...]string{"content type", "content encoding", "message id", "correlation id", "reply address", "expiration", "type", "user id", "app id"}

func shortProperties(m *message.Message) [len(shortNames)]string {
	return [...]string{m.ContentType, m.ContentEncoding, m.MessageID, m.CorrelationID, m.ReplyTo, m.Expiration, m.Type, m.UserID, m.AppID}
}

// Normalize returns a copy of a table that holds only the types that AMQP has.
func Normalize(table map[string]any) (map[string]any, error) {
	if len(table) == 0 {
		return nil, nil
	}
	budget := DefaultFrame
	out := make(map[string]any, len(table))
	for key, v := range table {
		if err := CheckName("header or argument name", key); err != nil {
			return nil, err
		}
		v, err := normalize(v, 1, &budget)
		if err != nil {
			return nil, fmt.Errorf("header or argument %q: %w", key, err)
		}
		out[key] = v
	}
	return out, nil
}

// normalize spends one of budget for each value, which bounds the work on
// values that refer to themselves or each other.
func normalize(v any, depth int, budget *int) (any, error) {
	if *budget--; *budget < 0 {
		return nil, errors.New("it has more values than fit a frame")
	}
	switch v := v.(type) {
	case nil, bool, string, []byte, int8, int16, int32, int64, time.Time, message.Decimal:
		return v, nil
	case uint8: // an unsigned field kills the connection of older Java clients
		return int16(v), nil
	case uint16:
		return int32(v), nil
	case time.Duration:
		return v.Milliseconds(), nil
	}
	r := reflect.ValueOf(v)
	switch k := r.Kind(); {
	case k == reflect.String:
		return r.String(), nil
	case k == reflect.Bool:
		return r.Bool(), nil
	case r.CanInt():
		return r.Int(), nil
	case r.CanUint() && r.Uint() <= math.MaxInt64:
		return int64(r.Uint()), nil
	case r.CanUint():
		return nil, errors.New("the number is too large for AMQP")
	case r.CanFloat() && (math.IsNaN(r.Float()) || math.IsInf(r.Float(), 0)):
		return nil, errors.New("the broker cannot carry NaN or infinity")
	case k == reflect.Float32:
		return float32(r.Float()), nil
	case k == reflect.Float64:
		return r.Float(), nil
	case k == reflect.Slice && r.Type().Elem().Kind() == reflect.Uint8:
		return r.Bytes(), nil
	case k == reflect.Slice, k == reflect.Array, k == reflect.Map && r.Type().Key().Kind() == reflect.String:
		return normalizeItems(r, depth, budget)
	}
	return nil, fmt.Errorf("AMQP has no type for a %T", v)
}

func normalizeItems(r reflect.Value, depth int, budget *int) (_ any, err error) {
	if depth >= maxDepth || r.Len() >= maxItems {
		return nil, fmt.Errorf("lists and tables must have under %d items and nest under %d deep", maxItems, maxDepth)
	}
	if r.Kind() != reflect.Map {
		list := make([]any, r.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = normalize(r.Index(i).Interface(), depth+1, budget)
		}
		return list, err
	}
	table := make(map[string]any, r.Len())
	for it := r.MapRange(); err == nil && it.Next(); {
		key := it.Key().String()
		if err = CheckName("table key", key); err == nil {
			table[key], err = normalize(it.Value().Interface(), depth+1, budget)
		}
	}
	return table, err
}

// Size returns the bytes of the frame that carries m's properties, counting a
// headers table even if it is empty.
func Size(m *message.Message) int {
	const fixed = 8 + 14 + 1 // framing, content header, delivery mode
	n := fixed + fieldSize(map[string]any(m.Headers)) - 1 + min(1, int(m.Priority))
	if !m.Timestamp.IsZero() {
		n += 8
	}
	for _, s := range shortProperties(m) {
		n += min(1, len(s)) + len(s)
	}
	return n
}

// fieldSize returns the encoded size of a normalised value.
func fieldSize(v any) int {
	n := 5
	switch v := v.(type) {
	case nil:
		return 1
	case string:
		n += len(v)
	case []byte:
		n += len(v)
	case []any:
		for _, item := range v {
			n += fieldSize(item)
		}
	case map[string]any:
		for key, item := range v {
			n += 1 + len(key) + fieldSize(item)
		}
	case time.Time:
		return 9
	case message.Decimal:
		return 6
	default:
		return 1 + int(reflect.TypeOf(v).Size())
	}
	return n
}

// SendRoom is how much of a frame a sender may fill, leaving room for a copy's
// headers and the broker's.
func SendRoom(frame int) int { return frame - min(8<<10, frame/4) }

// copyRoom leaves room for the broker's own headers, such as x-death.
func copyRoom(frame int) int { return frame - min(4<<10, frame/8) }
