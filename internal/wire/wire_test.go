package wire_test

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

func TestNormalize(t *testing.T) {
	type name string
	got, err := wire.Normalize(map[string]any{
		"int": 30 * 24 * 3600 * 1000, "uint": uint32(7), "byte": byte(255), "duration": 2 * time.Second, "named": name("n"),
		"strings": []string{"a"}, "table": message.Headers{"in": map[string]int{"n": 1}},
	})
	want := map[string]any{
		"int": int64(2592000000), "uint": int64(7), "byte": int16(255), "duration": int64(2000), "named": "n",
		"strings": []any{"a"}, "table": map[string]any{"in": map[string]any{"n": int64(1)}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, cycle
	var bomb any = 1
	for range 25 {
		bomb = []any{bomb, bomb, bomb}
	}
	for i, bad := range []any{math.NaN(), float32(math.Inf(1)), uint64(math.MaxUint64), struct{}{}, map[int]int{}, cycle, bomb,
		make([]int, 8192), map[string]int{strings.Repeat("k", 256): 1}} {
		if _, err := wire.Normalize(map[string]any{"h": bad}); err == nil || !strings.Contains(err.Error(), `"h"`) {
			t.Errorf("value %d: %v", i, err)
		}
	}
}

func TestPackIsSpringsFormat(t *testing.T) {
	m := wire.Pack(message.Message{MessageID: "id", Headers: message.Headers{"h": "v"}}, [][]byte{[]byte("ab"), nil})
	want := message.Headers{"h": "v", "springBatchFormat": "lengthHeader4", "amqp_batchSize": int32(2)}
	if string(m.Body) != "\x00\x00\x00\x02ab\x00\x00\x00\x00" || !reflect.DeepEqual(m.Headers, want) {
		t.Fatalf("got %q, %v", m.Body, m.Headers)
	}
	parts, err := wire.Unpack(m)
	first := message.Message{Body: []byte("ab"), MessageID: "id#0", Headers: message.Headers{"h": "v"}}
	if err != nil || parts.Len() != 2 || !reflect.DeepEqual(parts.At(0), first) {
		t.Errorf("got %+v, %v", parts, err)
	}
}

// checkUnpack holds for any body: it is refused, or is exactly its parts.
func checkUnpack(t *testing.T, body []byte) (ok bool) {
	parts, err := wire.Unpack(message.Message{Body: body})
	if err != nil {
		return false
	}
	var bodies [][]byte
	for i := range parts.Len() {
		bodies = append(bodies, parts.At(i).Body)
	}
	if again := wire.Pack(message.Message{}, bodies).Body; !bytes.Equal(again, body) {
		t.Fatalf("%q unpacked to %q", body, bodies)
	}
	return true
}

func TestUnpackSeededFuzz(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	accepted := 0
	const rounds = 20_000
	for range rounds {
		bodies := make([][]byte, 1+random.IntN(4))
		for i := range bodies {
			bodies[i] = make([]byte, random.IntN(12))
		}
		body := wire.Pack(message.Message{}, bodies).Body
		body[random.IntN(len(body))] = byte(random.IntN(256))
		if checkUnpack(t, body[:len(body)-random.IntN(2)]) {
			accepted++
		}
	}
	if accepted == 0 || accepted == rounds {
		t.Errorf("%d of %d accepted", accepted, rounds)
	}
	if checkUnpack(t, make([]byte, 4*(wire.MaxParts+1))) || checkUnpack(t, nil) {
		t.Error("accepted too many parts, or none")
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ab\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, body []byte) { checkUnpack(t, body) })
}

func TestInflate(t *testing.T) {
	text := bytes.Repeat([]byte("ab"), 50)
	gzipped := wire.Gzip(message.Message{Body: text, ContentEncoding: "UTF-8"})
	if gzipped.ContentEncoding != "gzip, UTF-8" || gzipped.Headers["springAutoDecompress"] != true {
		t.Errorf("Gzip gave %+v", gzipped)
	}
	var deflated, zipped bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(text)
	_ = z.Close()
	archive := zip.NewWriter(&zipped)
	entry, _ := archive.Create("amqp")
	_, _ = entry.Write(text)
	_ = archive.Close()
	for encoding, body := range map[string][]byte{"gzip, GBK": gzipped.Body, "GZIP:GBK": gzipped.Body, "deflate,GBK": deflated.Bytes(), "zip:GBK": zipped.Bytes()} {
		m := message.Message{Body: body, ContentEncoding: encoding}
		if got, err := wire.Inflate(m, len(text)); err != nil || !bytes.Equal(got.Body, text) || got.ContentEncoding != "GBK" {
			t.Errorf("%s: %+v, %v", encoding, got, err)
		}
		if _, err := wire.Inflate(m, len(text)-1); err == nil || !strings.Contains(err.Error(), "max-inbound-message-body-size") {
			t.Errorf("%s over the limit: %v", encoding, err)
		}
		m.Body = body[:len(body)/2]
		if _, err := wire.Inflate(m, len(text)); err == nil || !strings.Contains(err.Error(), "corrupt") {
			t.Errorf("%s cut short: %v", encoding, err)
		}
	}
}

// What a copy looks like is a stored format: later releases must read it.
func TestCopyFormat(t *testing.T) {
	m := message.Message{Body: []byte("b"), MessageID: "id", Expiration: "5", UserID: "other", Transient: true, Priority: 3,
		Headers: message.Headers{"mine": 1.5, "CC": []any{"q"}, "x-death": []any{}, "x-delivery-count": int64(3)}}
	origin := wire.Origin{Queue: "q", Exchange: "x", RoutingKey: "k", Failures: 2}
	got, whole := wire.Copy(m, origin, "why", wire.DefaultFrame)
	want := message.Message{Body: []byte("b"), MessageID: "id", Priority: 3, Headers: message.Headers{
		"mine": 1.5, "retry-count": int64(2), "x-exception-message": "why",
		"x-original-queue": "q", "x-original-exchange": "x", "x-original-routingKey": "k",
		"x-original-CC": []any{"q"}, "x-original-expiration": "5", "x-original-user-id": "other",
	}}
	if !whole || !reflect.DeepEqual(got, want) || len(m.Headers) != 4 {
		t.Errorf("got %+v", got)
	}
	if back := wire.OriginOf(got.Headers, "q", "", "q"); back != origin {
		t.Errorf("the origin reads as %+v", back)
	}
	if other := wire.OriginOf(got.Headers, "q.dlq", "", "q.dlq"); other != (wire.Origin{Queue: "q.dlq", RoutingKey: "q.dlq"}) {
		t.Errorf("on another queue it reads as %+v", other)
	}
}

func TestACopyAlwaysFits(t *testing.T) {
	cause := strings.Repeat("错\xff", 100_000)
	for size := wire.DefaultFrame - 6000; size < wire.DefaultFrame-100; size += 97 {
		m := message.Message{Headers: message.Headers{"big": make([]byte, size)}}
		got, _ := wire.Copy(m, wire.Origin{Queue: "q", Failures: 1}, cause, wire.DefaultFrame)
		text := wire.Text(got.Headers[wire.ExceptionMessage])
		if wire.Size(&got) > max(wire.Size(&m), wire.DefaultFrame-4096) || len(text) > 1024 || !utf8.ValidString(text) {
			t.Fatalf("headers of %d bytes: the copy has %d, and a cause of %d", size, wire.Size(&got), len(text))
		}
	}
}

func TestReplyAddress(t *testing.T) {
	for address, want := range map[string]string{
		"q": "|q", "/q": "|q", "x/k/l": "x|k/l", "x/": "x|", "direct://x/k": "x|k",
		"amq.rabbitmq.reply-to.a/b": "|amq.rabbitmq.reply-to.a/b",
	} {
		if exchange, key := wire.ReplyAddress(address); fmt.Sprint(exchange, "|", key) != want {
			t.Errorf("%q gave %q and %q", address, exchange, key)
		}
	}
}

func TestCount(t *testing.T) {
	for v, want := range map[any]int{nil: 0, int8(3): 3, uint32(4): 4, 5.0: 5, "6": 6, int64(-1): 0, "many": 0, true: 0, 1e300: math.MaxInt32 / 2} {
		if got := wire.Count(v); got != want {
			t.Errorf("%#v reads as %d", v, got)
		}
	}
}
