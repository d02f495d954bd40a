//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

type order struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

type price struct {
	Item  string `json:"item"`
	Cents int    `json:"cents"`
}

// What both sides send, and how Java prints it.
const (
	text      = "你好, café"
	javaText  = "text/plain " + text
	javaOrder = "application/json {count=Integer:3, item=String:胡萝卜}"
	javaPrice = "application/json {cents=Integer:120, item=String:胡萝卜}"
)

var (
	carrots     = order{"胡萝卜", 3}
	carrotPrice = price{"胡萝卜", 120}

	// everyHeaderType is Samples.everyHeaderType in Go.
	everyHeaderType = message.Headers{
		"array": []any{int32(1), "two"}, "bool": true, "byte": int8(-8), "bytes": []byte{1, 2},
		"decimal": message.Decimal{Scale: 2, Value: -1234}, "double": 2.5, "float": float32(1.5),
		"int": int32(-32), "long": int64(1 << 40), "short": int16(-16), "string": "兔",
		"table": map[string]any{"inner": true}, "time": time.Unix(1_700_000_000, 0), "void": nil,
	}
)

func TestFromJava(t *testing.T) {
	java := startPeer(t)
	for _, sample := range []string{"text", "quoted", "GB18030", "UTF-16", "text+gzip", "text+deflate", "text+zip", "GB18030+gzip"} {
		arrives(t, java, sample, text)
	}
	arrives(t, java, "ISO-8859-1", "café")
	arrives(t, java, "text+batch", text, text, text)
	arrives(t, java, "GB18030+batch+deflate", text, text, text)
	arrives(t, java, "json", carrots)
	arrives(t, java, "bare", carrots)
	arrives(t, java, "json+gzip", carrots)
	arrives(t, java, "json+batch+gzip", carrots, carrots, carrots)
}

func arrives[T any](t *testing.T, java *peer, sample string, want ...T) {
	t.Run(sample, func(t *testing.T) {
		queue, got := rig.Queue(t, nil), make(chan T, 10)
		listen(t, listener.Func(queue, into(got)))
		java.do(t, "send", queue, sample)
		expect(t, got, want...)
	})
}

func TestToJava(t *testing.T) {
	queue := rig.Queue(t, nil)
	java, tmpl := startPeer(t), newTemplate(t)
	java.do(t, "read", queue)
	for name, opts := range map[string][]template.SendOption{
		"plain":           nil,
		"gzip":            {template.Gzip()},
		"packed":          {template.Packed(2)},
		"packed and gzip": {template.Packed(2), template.Gzip()},
	} {
		t.Run(name, func(t *testing.T) {
			must(t, template.SendAll(t.Context(), tmpl, "", queue, []string{text, "", text}, opts...))
			expect(t, java.lines, javaText, "text/plain ", javaText)
			must(t, template.SendAll(t.Context(), tmpl, "", queue, []order{carrots, carrots, carrots}, opts...))
			expect(t, java.lines, javaOrder, javaOrder, javaOrder)
		})
	}
	t.Run("another charset", func(t *testing.T) {
		latin := message.Message{Body: []byte("caf\xe9"), ContentType: "text/plain", ContentEncoding: "ISO-8859-1"}
		must(t, tmpl.ConvertAndSend(t.Context(), "", queue, latin, template.Gzip()))
		expect(t, java.lines, "text/plain café")
	})
}

func TestTypeID(t *testing.T) {
	in, out := rig.Queue(t, nil), rig.Queue(t, nil)
	java, orders, prices := startPeer(t), make(chan order, 10), make(chan price, 10)
	tmpl := listen(t, listener.Switch(in, listener.On("com.example.Order", into(orders)), listener.On("com.example.Price", into(prices))))
	java.do(t, "send", in, "price")
	java.do(t, "send", in, "json+batch+gzip")
	expect(t, prices, carrotPrice)
	expect(t, orders, carrots, carrots, carrots)

	java.do(t, "properties", out)
	must(t, tmpl.ConvertAndSend(t.Context(), "", out, carrots, template.TypeID("com.example.Order"), template.MessageID("m1")))
	expect(t, java.lines, "encoding=UTF-8 mode=2 id=m1 type=com.example.Order")
}

func TestHeadersFromJava(t *testing.T) {
	queue, got := rig.Queue(t, nil), make(chan message.Headers, 1)
	listen(t, listener.Func(queue, func(_ context.Context, m message.Message) error {
		got <- m.Headers
		return nil
	}))
	startPeer(t).do(t, "send", queue, "headers")
	expect(t, got, everyHeaderType)
}

func TestHeadersToJava(t *testing.T) {
	for name, tc := range map[string]struct {
		headers message.Headers
		want    string
	}{
		"every type": {everyHeaderType, "{array=[Integer:1, String:two], bool=Boolean:true, byte=Byte:-8, bytes=bytes[1, 2], " +
			"decimal=BigDecimal:-12.34, double=Double:2.5, float=Float:1.5, int=Integer:-32, long=Long:1099511627776, " +
			"short=Short:-16, string=String:兔, table={inner=Boolean:true}, time=Date:2023-11-14T22:13:20Z, void=null}"},
		"Go's own types": {
			message.Headers{"duration": time.Second, "int": 1 << 40, "list": []string{"a"}, "map": map[string]int{"n": 1}},
			"{duration=Long:1000, int=Long:1099511627776, list=[String:a], map={n=Long:1}}",
		},
		// This client drops its connection on reading one of AMQP's unsigned types.
		"unsigned": {
			message.Headers{"a": uint8(200), "b": uint16(60_000), "c": uint32(4_000_000_000), "d": uint64(5)},
			"{a=Short:200, b=Integer:60000, c=Long:4000000000, d=Long:5}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			queue := rig.Queue(t, nil)
			java := startPeer(t)
			java.do(t, "headers", queue)
			must(t, newTemplate(t).ConvertAndSend(t.Context(), "", queue, message.Message{Headers: tc.headers}))
			expect(t, java.lines, tc.want)
		})
	}
}

func TestSerializedObjectIsParked(t *testing.T) {
	queue, got := rig.Queue(t, nil), make(chan order, 2)
	java, tmpl := startPeer(t), listen(t, listener.Func(queue, into(got)))
	java.do(t, "send", queue, "serialized")
	java.do(t, "send", queue, "json")
	expect(t, got, carrots)

	rig.Eventually(t, "the object to be parked", func() bool { return rig.Depth(t, queue+".dlq") == 1 })
	parked, err := tmpl.Admin().Parked(t.Context(), queue+".dlq", 0)
	must(t, err)
	p := parked[0]
	if !strings.Contains(p.Cause, "Java-serialized") || !strings.Contains(p.Cause, "JSON converter") {
		t.Errorf("the cause is %q", p.Cause)
	}
	equal(t, p.ContentType, "application/x-java-serialized-object")
	equal(t, bytes.Contains(p.Body, []byte("java.util.HashMap")), true)
	equal(t, len(got), 0)
}

func TestJavaCallsGo(t *testing.T) {
	queue, replies, routed := rig.Queue(t, nil), rig.Queue(t, nil), rig.Queue(t, nil)
	must(t, rig.Channel(t).QueueBind(routed, routed, "amq.direct", false, nil))
	listen(t, listener.Reply(queue, func(_ context.Context, o order) (price, error) { return price{o.Item, 40 * o.Count}, nil }))

	const direct = "amq.rabbitmq.reply-to"
	java := startPeer(t)
	java.do(t, "call", queue, direct, direct, "correlation-id")
	expect(t, java.lines, "call-1 "+javaPrice)
	java.do(t, "call", queue, replies, replies, "message-id")
	expect(t, java.lines, "message-1 "+javaPrice)
	java.do(t, "call", queue, routed, "amq.direct/"+routed, "correlation-id")
	expect(t, java.lines, "call-1 "+javaPrice)
}

func TestGoCallsJava(t *testing.T) {
	queue := rig.Queue(t, nil)
	tmpl := newTemplate(t)
	startPeer(t).do(t, "serve", queue)
	awaitConsumers(t, tmpl, queue, 1)
	var got price
	must(t, tmpl.ConvertSendAndReceive(t.Context(), "", queue, carrots, &got))
	equal(t, got, carrotPrice)
}

func TestSharedWorkQueue(t *testing.T) {
	var tasks []string
	for n := range 100 {
		tasks = append(tasks, fmt.Sprintf("task %03d", n))
	}
	queue, inGo := rig.Queue(t, nil), make(chan string, 2*len(tasks))
	java, tmpl := startPeer(t), listen(t, listener.Func(queue, into(inGo)))
	java.do(t, "work", queue)
	awaitConsumers(t, tmpl, queue, 2)
	must(t, template.SendAll(t.Context(), tmpl, "", queue, tasks))

	rig.Eventually(t, "every task to be handled", func() bool { return len(inGo)+len(java.lines) >= len(tasks) })
	var handled []string
	for side, ch := range map[string]chan string{"Go": inGo, "Java": java.lines} {
		if len(ch) == 0 {
			t.Errorf("%s got no task", side)
		}
		for len(ch) > 0 {
			handled = append(handled, <-ch)
		}
	}
	slices.Sort(handled)
	equal(t, handled, tasks)
}

func awaitConsumers(t *testing.T, tmpl *template.Template, queue string, n int) {
	t.Helper()
	rig.Eventually(t, "Java to consume", func() bool {
		info, err := tmpl.Admin().InspectQueue(t.Context(), queue)
		return err == nil && info.Consumers == n
	})
}
