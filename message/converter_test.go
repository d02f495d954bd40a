package message_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/springhare/springhare/message"
)

type order struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

func TestToMessage(t *testing.T) {
	raw := message.Message{Body: []byte("x"), Type: "kept"}
	for _, c := range []struct {
		value any
		want  message.Message
	}{
		{"你好", message.Message{Body: []byte("你好"), ContentType: "text/plain", ContentEncoding: "UTF-8"}},
		{[]byte{1}, message.Message{Body: []byte{1}, ContentType: "application/octet-stream"}},
		{order{1, "a"}, message.Message{Body: []byte(`{"id":1,"name":"a"}`), ContentType: "application/json", ContentEncoding: "UTF-8"}},
		{raw, raw},
		{&raw, raw},
	} {
		if got, err := (message.DefaultConverter{}).ToMessage(t.Context(), c.value); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %+v, %v", c.value, got, err)
		}
	}
	if _, err := (message.DefaultConverter{}).ToMessage(t.Context(), make(chan int)); err == nil {
		t.Error("a channel was converted")
	}
}

func TestFromMessage(t *testing.T) {
	const body = `{"id":1,"name":"é","extra":true}`
	for name, c := range map[string]struct {
		body, contentType, encoding string
		want                        any
		problem                     string
	}{
		"no content type":       {body: body, want: order{1, "é"}},
		"JSON as text":          {body: body, contentType: "text/plain", want: order{1, "é"}},
		"+json with parameters": {body: body, contentType: "application/x+json; charset=utf-8", want: order{1, "é"}},
		"byte order mark":       {body: "\uFEFF" + body, want: order{1, "é"}},
		"Latin-1 JSON":          {body: "{\"name\":\"\xe9\"}", encoding: "ISO-8859-1", want: order{0, "é"}},
		"GBK text":              {body: "\xc4\xe3\xba\xc3", encoding: "GBK", want: "你好"},
		"Java's UTF-16":         {body: "\xfe\xff\x00h\x00i", encoding: "UTF-16", want: "hi"},
		"charset parameter":     {body: "\xe9", contentType: "text/plain;charset=ISO-8859-1", want: "é"},
		"Jackson's String":      {body: `"a\nb"`, contentType: "application/json", want: "a\nb"},
		"quotes in text":        {body: `"a"`, contentType: "text/plain", want: `"a"`},
		"object as string":      {body: body, contentType: "application/json", want: body},
		"empty string":          {want: ""},
		"bytes":                 {body: "\xac\xed\x00\x05", encoding: "nonsense", want: []byte("\xac\xed\x00\x05")},
		"null slice":            {body: "null", want: []int(nil)},
		"empty struct":          {body: " ", want: order{}, problem: "empty"},
		"null struct":           {body: " null\n", want: order{}, problem: "null"},
		"null pointer":          {body: "null", want: (*order)(nil), problem: "null"},
		"wrong type":            {body: `{"id":"x"}`, want: order{}, problem: "does not fit the Go type int"},
		"trailing text":         {body: `{} x`, want: order{}, problem: "not JSON"},
		"unknown charset":       {body: "x", encoding: "klingon", want: "", problem: "klingon"},
		"Java by type":          {body: "x", contentType: "application/x-java-serialized-object", want: order{}, problem: "JSON converter"},
		"Java by its bytes":     {body: "\xac\xed\x00\x05t", want: "", problem: "JSON converter"},
	} {
		t.Run(name, func(t *testing.T) {
			target := reflect.New(reflect.TypeOf(c.want))
			m := message.Message{Body: []byte(c.body), ContentType: c.contentType, ContentEncoding: c.encoding}
			err := message.DefaultConverter{}.FromMessage(t.Context(), m, target.Interface())
			if c.problem != "" {
				if err == nil || !strings.Contains(err.Error(), c.problem) {
					t.Errorf("got %v, want an error with %q", err, c.problem)
				}
			} else if got := target.Elem().Interface(); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %#v, %v", got, err)
			}
		})
	}
}

func TestAHandlerCannotChangeTheOriginal(t *testing.T) {
	m := message.Message{Body: []byte("a"), Headers: message.Headers{"h": 1}}
	var body []byte
	var whole message.Message
	conv := message.DefaultConverter{}
	if err := errors.Join(conv.FromMessage(t.Context(), m, &body), conv.FromMessage(t.Context(), m, &whole)); err != nil {
		t.Fatal(err)
	}
	body[0], whole.Body[0], whole.Headers["h"] = 'b', 'c', 2
	if string(m.Body) != "a" || m.Headers["h"] != 1 {
		t.Errorf("the original is now %+v", m)
	}
}
