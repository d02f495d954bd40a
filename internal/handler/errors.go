package handler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Permanent is an error that no retry can mend.
type Permanent struct {
	Err error
	// Undecodable says that the handler never saw the message.
	Undecodable bool
}

func (p *Permanent) Error() string { return p.Err.Error() }
func (p *Permanent) Unwrap() error { return p.Err }

// Undecodable marks an error that kept a message from its handler.
func Undecodable(err error) error {
	return &Permanent{Err: fmt.Errorf("cannot decode the message: %w", err), Undecodable: true}
}

// AsPermanent finds the mark, however err wraps or joins it, or returns nil.
// The mark on one item of a batch says nothing about the whole.
func AsPermanent(err error) *Permanent {
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case *Permanent:
		return e
	case Failed:
	case interface{ Unwrap() error }:
		return AsPermanent(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			if p := AsPermanent(inner); p != nil {
				return p
			}
		}
	}
	return nil
}

// IsUndecodable reports whether err kept a message from its handler.
func IsUndecodable(err error) bool {
	p := AsPermanent(err)
	return p != nil && p.Undecodable
}

// Touch calls the methods of err and all that it wraps. A typed nil panics in
// them, which must happen where the panic is recovered.
func Touch(err error) {
	if err == nil {
		return
	}
	_ = err.Error()
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			Touch(inner)
		}
	}
	Touch(errors.Unwrap(err))
}

// Failed holds the errors of some items, by index. It is never empty.
type Failed map[int]error

func (f Failed) Error() string {
	first := slices.Min(slices.Collect(maps.Keys(f)))
	return fmt.Sprintf("%d of the items failed; the first is item %d: %v", len(f), first, f[first])
}

// Unwrap lets errors.Is see the items' errors.
func (f Failed) Unwrap() []error { return slices.Collect(maps.Values(f)) }

// ItemErrors spreads the error of a call over its n items. Only a Failed that
// stands for the whole error, and fits n, spares any of them.
func ItemErrors(err error, n int) []error {
	errs := make([]error, n)
	permanent := false
	for e := err; e != nil; e = onlyCause(e) {
		switch e := e.(type) { //nolint:errorlint // the loop unwraps
		case *Permanent:
			permanent = true
		case Failed:
			for i, item := range e {
				if i < 0 || i >= n {
					return slices.Repeat([]error{fmt.Errorf("listener.Failed names item %d of a batch of %d: %w", i, n, err)}, n)
				}
				if errs[i] = item; permanent {
					errs[i] = &Permanent{Err: item}
				}
			}
			return errs
		}
	}
	return slices.Repeat([]error{err}, n)
}

func onlyCause(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) == 1 {
		return joined.Unwrap()[0]
	}
	return errors.Unwrap(err)
}
