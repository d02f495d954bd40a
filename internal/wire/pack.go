package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"

	"github.com/springhare/springhare/message"
)

// MaxParts is the most parts in one pack.
const MaxParts = 65535

const lengthHeader4 = "lengthHeader4"

// PartOverhead is what a part adds to a pack besides its body.
const PartOverhead = 4

// Pack puts bodies into one message in Spring's batch format, with the
// properties of m.
func Pack(m message.Message, bodies [][]byte) message.Message {
	size := 0
	for _, b := range bodies {
		size += PartOverhead + len(b)
	}
	m.Body = make([]byte, 0, size)
	for _, b := range bodies {
		m.Body = append(binary.BigEndian.AppendUint32(m.Body, uint32(len(b))), b...)
	}
	m.Headers = With(m.Headers, message.Headers{batchFormat: lengthHeader4, batchSize: int32(len(bodies))})
	return m
}

// CanShare reports whether b can travel in a pack that has a's properties, and
// lose nothing by it.
func CanShare(a, b *message.Message) bool {
	return shortProperties(a) == shortProperties(b) &&
		a.Transient == b.Transient && a.Priority == b.Priority && a.Timestamp.Equal(b.Timestamp) &&
		(len(a.Headers)+len(b.Headers) == 0 || reflect.DeepEqual(a.Headers, b.Headers)) &&
		IsPlain(a, len(a.Body)) && !IsPack(a)
}

// With returns a copy of h with more set in it.
func With(h, more message.Headers) message.Headers {
	out := make(message.Headers, len(h)+len(more))
	maps.Copy(out, h)
	maps.Copy(out, more)
	return out
}

// without returns a copy of h less some names, or nil if nothing is left.
func without(h message.Headers, names ...string) message.Headers {
	h = maps.Clone(h)
	for _, name := range names {
		delete(h, name)
	}
	if len(h) == 0 {
		return nil
	}
	return h
}

// IsPack reports whether m is in Spring's batch format.
func IsPack(m *message.Message) bool { return Text(m.Headers[batchFormat]) == lengthHeader4 }

// Parts is a pack that has been split.
type Parts struct {
	shared message.Message
	bodies [][]byte
}

// Unpack splits a pack. It checks the whole of it first, so a corrupt pack
// gives no part.
func Unpack(m message.Message) (Parts, error) {
	var bodies [][]byte
	for rest := m.Body; len(rest) > 0; {
		if len(rest) < PartOverhead || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-PartOverhead) {
			return Parts{}, fmt.Errorf("the batch is corrupt: part %d runs past the end of the body", len(bodies))
		}
		if len(bodies) == MaxParts {
			return Parts{}, fmt.Errorf("the batch has more than %d parts", MaxParts)
		}
		end := PartOverhead + int(binary.BigEndian.Uint32(rest))
		bodies, rest = append(bodies, rest[PartOverhead:end:end]), rest[end:]
	}
	if len(bodies) == 0 {
		return Parts{}, errors.New("the batch is corrupt: it has no parts")
	}
	if n := Count(m.Headers[batchSize]); n != 0 && n != len(bodies) {
		return Parts{}, fmt.Errorf("the batch is corrupt: it has %d parts, but %s says %d", len(bodies), batchSize, n)
	}
	m.Headers = without(m.Headers, batchFormat, batchSize)
	return Parts{m, bodies}, nil
}

// Len returns the number of parts.
func (p Parts) Len() int { return len(p.bodies) }

// At returns part i as a message of its own. Its id is the pack's with "#i"
// added, so that a handler that skips ids it has seen skips no part.
func (p Parts) At(i int) message.Message {
	m := p.shared
	m.Body = p.bodies[i]
	if m.MessageID != "" && len(m.MessageID) <= MaxName-len("#65535") {
		m.MessageID += "#" + strconv.Itoa(i)
	}
	return m
}
