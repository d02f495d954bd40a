package listener

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// Case is one branch of a Switch.
type Case struct {
	typeID    string
	otherwise bool
	call      call
}

// On takes the messages of one type.
func On[T any](typeID string, fn func(context.Context, T) error) Case {
	if fn == nil {
		return Case{}
	}
	return Case{typeID: typeID, call: single(fn)}
}

// Otherwise takes the messages of every other type.
func Otherwise[T any](fn func(context.Context, T) error) Case {
	c := On("", fn)
	c.otherwise = true
	return c
}

// Switch picks a case by the __TypeId__ header, else the type property. A
// message that no case takes is given up, with its type as the cause.
func Switch(name string, cases ...Case) Listener {
	s := spec{Name: name}
	byType := map[string]call{}
	var otherwise call
	for _, c := range cases {
		switch {
		case c.call == nil:
			s.Err = errors.New("one of its cases has no function")
		case c.otherwise && otherwise != nil:
			s.Err = errors.New("it has two Otherwise cases")
		case c.otherwise:
			otherwise = c.call
		case byType[c.typeID] != nil:
			s.Err = fmt.Errorf("it has two cases for the type %q", c.typeID)
		default:
			byType[c.typeID] = c.call
		}
	}
	if len(cases) == 0 {
		s.Err = errors.New("it has no cases")
	}
	s.Call = func(ctx context.Context, conv message.Converter, ds []Delivery) error {
		var typeID string
		if len(ds) > 0 {
			typeID = cmp.Or(wire.Text(ds[0].Headers[wire.TypeID]), ds[0].Type)
		}
		if take := byType[typeID]; take != nil {
			return take(ctx, conv, ds)
		}
		if otherwise != nil {
			return otherwise(ctx, conv, ds)
		}
		return &handler.Permanent{Err: fmt.Errorf("no case takes the type %q", typeID), Undecodable: true}
	}
	return build(s, false)
}
