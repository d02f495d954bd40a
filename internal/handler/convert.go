package handler

import (
	"context"
	"errors"

	"github.com/springhare/springhare/message"
)

// ConverterFor spares a custom converter from having to know Message.
func ConverterFor(target any, conv message.Converter) message.Converter {
	if _, raw := target.(*message.Message); raw {
		return message.DefaultConverter{}
	}
	return conv
}

// Decode converts m to a T. Its error is Undecodable, unless the converter
// marked it temporary.
func Decode[T any](ctx context.Context, conv message.Converter, m message.Message) (T, error) {
	var v T
	err := ConverterFor(&v, conv).FromMessage(ctx, m, &v)
	if err == nil {
		return v, nil
	}
	var marked interface{ Temporary() bool }
	if errors.As(err, &marked) && marked.Temporary() {
		return v, err
	}
	return v, Undecodable(err)
}

// Encode converts a value, passing a Message as it is.
func Encode(ctx context.Context, conv message.Converter, value any) (message.Message, error) {
	if m, raw := value.(message.Message); raw {
		return m, nil
	}
	return conv.ToMessage(ctx, value)
}
