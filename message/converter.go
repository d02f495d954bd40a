package message

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
)

const (
	typeText  = "text/plain"
	typeBytes = "application/octet-stream"
	typeJSON  = "application/json"
	typeJava  = "application/x-java-serialized-object"
	utf8Name  = "UTF-8"
)

var errJava = errors.New("the body is a Java-serialized object, which Go cannot read: " +
	"have the sender use a JSON converter, such as Spring's JacksonJsonMessageConverter")

// DefaultConverter writes a string as text/plain in UTF-8, a []byte as
// application/octet-stream, a Message as it is, and all else as
// application/json.
//
// It reads by the target's type, not the content type: a []byte or Message gets
// the body as it is, a string gets the text in the message's charset, and all
// else is decoded as JSON.
type DefaultConverter struct{}

// ToMessage implements Converter.
func (DefaultConverter) ToMessage(_ context.Context, value any) (Message, error) {
	switch v := value.(type) {
	case string:
		return Message{Body: []byte(v), ContentType: typeText, ContentEncoding: utf8Name}, nil
	case []byte:
		return Message{Body: v, ContentType: typeBytes}, nil
	case Message:
		return v, nil
	case *Message:
		if v != nil {
			return *v, nil
		}
	}
	body, err := encodeJSON(value)
	return Message{Body: body, ContentType: typeJSON, ContentEncoding: utf8Name}, err
}

// FromMessage implements Converter.
func (DefaultConverter) FromMessage(_ context.Context, m Message, target any) error {
	// Handlers get copies, so that what they change is not what is retried or parked.
	switch t := target.(type) {
	case *[]byte:
		*t = bytes.Clone(m.Body)
		return nil
	case *Message:
		*t = detach(m)
		return nil
	case **Message:
		*t = new(detach(m))
		return nil
	}
	text, err := textOf(m)
	if err != nil {
		return err
	}
	s, isString := target.(*string)
	if !isString {
		return decodeJSON(bytes.TrimPrefix(text, []byte("\uFEFF")), target)
	}
	// Spring's JSON converter sends a String quoted.
	quoted := bytes.HasPrefix(text, []byte(`"`)) && strings.Contains(strings.ToLower(m.ContentType), "json")
	if !quoted || decodeJSON(text, s) != nil {
		*s = string(text)
	}
	return nil
}

func detach(m Message) Message {
	m.Body, m.Headers = bytes.Clone(m.Body), maps.Clone(m.Headers)
	return m
}

// textOf returns the body in UTF-8.
func textOf(m Message) ([]byte, error) {
	if strings.HasPrefix(m.ContentType, typeJava) || bytes.HasPrefix(m.Body, []byte("\xac\xed\x00\x05")) {
		return nil, errJava
	}
	charset := m.ContentEncoding
	if strings.Contains(m.ContentType, ";") {
		if _, params, err := mime.ParseMediaType(m.ContentType); err == nil && params["charset"] != "" {
			charset = params["charset"]
		}
	}
	for _, plain := range [...]string{utf8Name, "", "utf8", "ascii", "identity", "binary"} {
		if strings.EqualFold(charset, plain) {
			return m.Body, nil
		}
	}
	enc, err := ianaindex.IANA.Encoding(charset)
	if err != nil || enc == nil {
		return nil, fmt.Errorf("the content encoding %q is not a charset that can be read", charset)
	}
	return enc.NewDecoder().Bytes(m.Body)
}
