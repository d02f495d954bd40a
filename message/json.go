package message

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	fast "github.com/goccy/go-json"
)

func encodeJSON(value any) ([]byte, error) { return json.Marshal(value) }

func decodeJSON(text []byte, target any) error {
	switch string(bytes.TrimSpace(text)) {
	case "":
		return errors.New("the body is empty, and so is not JSON")
	case "null":
		if !takesNull(target) {
			return errors.New("the body is JSON null")
		}
	}
	// encoding/json would take about a quarter of a small message's CPU time.
	if err := fast.Unmarshal(text, target); err != nil {
		return withoutBody(err)
	}
	return nil
}

// takesNull reports whether nil is a value that the handler can use.
func takesNull(target any) bool {
	t := reflect.TypeOf(target)
	if t == nil || t.Kind() != reflect.Pointer {
		return false
	}
	k := t.Elem().Kind()
	return k == reflect.Map || k == reflect.Slice || k == reflect.Interface
}

// withoutBody rewords the errors that quote the body, as they end up in logs.
func withoutBody(err error) error {
	if e, ok := errors.AsType[*fast.SyntaxError](err); ok {
		return fmt.Errorf("the body is not JSON: syntax error at byte %d", e.Offset)
	}
	if e, ok := errors.AsType[*fast.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(e.Value, " ")
		if field, _, _ := strings.Cut(e.Field, "."); e.Struct != "" { // deeper names may be a map's keys
			kind += fmt.Sprintf(" in the field %q", field)
		}
		return fmt.Errorf("the JSON %s at byte %d does not fit the Go type %s", kind, e.Offset, e.Type)
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok {
		return errors.New("a time in the JSON is not in RFC 3339 form")
	}
	return fieldError{err}
}

// fieldError hides the text of a field's own decoder, which tends to quote the value.
type fieldError struct{ cause error }

func (e fieldError) Error() string {
	return fmt.Sprintf("a value in the JSON does not fit its field (%T)", e.cause)
}
func (e fieldError) Unwrap() error { return e.cause }
