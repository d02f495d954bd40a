package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/springhare/springhare/template"
)

// tally is the result of a send.
type tally struct {
	Confirmed int `json:"confirmed"`
	// NotConfirmed is kept only for --json.
	NotConfirmed []failure `json:"not_confirmed"`
	// UnsentFrom is the line where sending stopped, before the end of the input.
	UnsentFrom int `json:"unsent_from,omitempty"`

	con      *console
	numbered bool
	failed   int
	open     failure // not yet reported, unless First is 0
}

// failure is a run of lines that failed alike.
type failure struct {
	First   int    `json:"first_line"`
	Last    int    `json:"last_line"`
	Outcome string `json:"outcome"`
	Error   string `json:"error"`
}

var errEarlier = errors.New("stopped by an earlier failure")

// collect takes each outcome in turn. It calls stop on a failure that every
// later line would share, each perhaps after a timeout of its own.
func (t *tally) collect(ctx context.Context, flights <-chan flight, stop func(error)) {
	defer t.flush()
	tick := time.NewTicker(time.Second) // for input that stays open
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			t.flush()
		case f, more := <-flights:
			if !more {
				return
			}
			err := f.wait(ctx)
			if errors.Is(err, template.ErrNotSent) || errors.Is(err, context.DeadlineExceeded) {
				stop(errEarlier)
			}
			t.add(f.line, err)
		}
	}
}

func (t *tally) add(line int, err error) {
	if err == nil {
		t.Confirmed++
		return
	}
	t.failed++
	if t.open.Last != line-1 || t.open.Error != err.Error() {
		t.flush()
		t.open = failure{First: line, Outcome: outcomeOf(err), Error: err.Error()}
	}
	t.open.Last = line
}

func outcomeOf(err error) string {
	switch {
	case errors.Is(err, template.ErrOutcomeUnknown):
		return "outcome_unknown"
	case errors.Is(err, template.ErrUnroutable):
		return "unroutable"
	case errors.Is(err, template.ErrNacked):
		return "nacked"
	}
	return "not_sent"
}

func (t *tally) flush() {
	f := t.open
	switch t.open = (failure{}); {
	case f.First == 0:
		return
	case !t.numbered:
		t.con.report("error", f.Error)
	case f.First == f.Last:
		t.con.report("error", fmt.Sprintf("line %d: %s", f.First, f.Error))
	default:
		t.con.report("error", fmt.Sprintf("lines %d-%d: %s", f.First, f.Last, f.Error))
	}
	if t.con.json {
		t.NotConfirmed = append(t.NotConfirmed, f)
	}
}

// print writes the result, and returns an error unless all was confirmed.
func (t *tally) print() error {
	err := t.con.print(t, "confirmed "+count(t.Confirmed)+"\n")
	if t.failed > 0 {
		return errors.Join(err, fmt.Errorf("%s not confirmed", count(t.failed)))
	}
	return err
}
