package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/rig"
)

func TestSendOne(t *testing.T) {
	queue := rig.Name(t)
	o := newOperator(t, rig.Broker(t), "template.max-message-size: 16", "topology.queues: [{name: "+queue+", bindings: [{exchange: amq.direct, key: k"+queue+"}]}]")
	file := filepath.Join(t.TempDir(), "body")
	must(t, os.WriteFile(file, []byte("\xff\r\n\x00"), 0o600))
	o.run("send", "-e", "amq.direct", "k"+queue, `{"a": 1}`, "-t", "application/json", "-H", "a=1;b=2,3", "-H", "c=007").want(exitOK, "confirmed 1 message\n")
	o.run("send", queue, "-f", file).want(exitOK)
	o.pipe(strings.NewReader("a\nb\n"), "send", queue, "-f", "-").want(exitOK)
	o.pipe(strings.NewReader("unread\n"), "send", queue, "").want(exitOK)
	o.pipe(strings.NewReader(strings.Repeat("x", 17)), "send", queue, "-f", "-").want(exitFailure, "max-message-size")
	o.run("send", queue, "-f", file+".absent").want(exitFailure, "body.absent")
	o.run("send", queue+".absent", "x").want(exitFailure, "confirmed 0", "1 message not confirmed")

	var got []string
	for _, d := range drain(t, queue) {
		got = append(got, fmt.Sprintf("%q %s %v", d.Body, d.ContentType, d.Headers))
	}
	want := []string{`"{\"a\": 1}" application/json map[a:1;b=2,3 c:007]`, `"\xff\r\n\x00" application/octet-stream map[]`, `"a\nb\n" text/plain map[]`, `"" text/plain map[]`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLineReader(t *testing.T) {
	const limit = 200_000
	full := strings.Repeat("x", limit)
	for name, c := range map[string]struct {
		in   io.Reader
		want []string
	}{
		"empty":   {strings.NewReader(""), nil},
		"endings": {strings.NewReader("a\r\n\r\n b\rc \nd"), []string{"a", "", " b\rc ", "d"}},
		"UTF-8":   {strings.NewReader("\uFEFFé\n"), []string{"é"}},
		"UTF-16":  {strings.NewReader("\xff\xfe\xe9\x00\r\x00\n\x00b\x00"), []string{"é", "b"}},
		"binary":  {strings.NewReader("\xff\x00\xfe\n"), []string{"\xff\x00\xfe"}},
		"long":    {strings.NewReader(full + "\r\n" + full + "x\na\n" + full + full + "\nb\n" + full + full), []string{full, "long", "a", "long", "b", "long"}},
		"cut off": {io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(errors.New("broken"))), []string{"a", "broken"}},
	} {
		var got []string
		for r, err := newLineReader(c.in, limit), error(nil); err == nil; {
			var line []byte
			switch line, err = r.next(); {
			case err == nil:
				got = append(got, string(line))
			case errors.As(err, new(tooLong)):
				got, err = append(got, "long"), nil
			case !errors.Is(err, io.EOF):
				got = append(got, err.Error())
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %.20q, want %.20q", name, got, c.want)
		}
	}
}

// outcomes returns the outcome of each line that was not confirmed.
func outcomes(result tally) map[int]string {
	all := map[int]string{}
	for _, f := range result.NotConfirmed {
		for line := f.First; line <= f.Last; line++ {
			all[line] = f.Outcome
		}
	}
	return all
}

func TestSendNamesTheLinesThatFailed(t *testing.T) {
	queue := rig.Queue(t, amqp.Table{"x-max-length": int64(2), "x-overflow": "reject-publish"})
	o := newOperator(t, rig.Broker(t), "template.max-message-size: 4")
	result := decode[tally](o.pipe(strings.NewReader("a\r\n\r\nlarge\r\nb\r\nc\r\nd"), "send", queue, "--json").want(exitFailure, "line 3: not sent", "3 messages not confirmed"))
	if got := fmt.Sprint(result.Confirmed, outcomes(result), result.UnsentFrom); got != "2 map[3:not_sent 5:nacked 6:nacked] 0" {
		t.Error(got)
	}
	result = decode[tally](o.pipe(strings.NewReader("a\nb\n"), "send", queue+".absent", "--json").want(exitFailure))
	if got := fmt.Sprint(result.Confirmed, outcomes(result)); got != "0 map[1:unroutable 2:unroutable]" {
		t.Error(got)
	}
}

// endless reads as "1\n2\n" and on, and calls before ahead of each line.
type endless struct {
	n      int
	before func(line int)
}

func (e *endless) Read(p []byte) (int, error) {
	e.n++
	e.before(e.n)
	return copy(p, fmt.Sprintln(e.n)), nil
}

func TestSendAccountsForEveryLineWhenItStops(t *testing.T) {
	for _, why := range []string{"interrupt", "outage", "stall", "no exchange"} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			queue, proxy := rig.Queue(t, nil), rig.StartProxy(t, rig.Broker(t).Addr())
			o := newOperator(t, rig.Broker(t).Via(proxy), "template.send-timeout: 3s")
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			o.ctx = ctx
			args, status, fault := []string{"send", queue, "--json"}, exitFailure, func() {}
			switch why {
			case "interrupt":
				fault, status = interrupt, exitInterrupted
			case "outage":
				fault = func() { proxy.Refuse(); proxy.Cut() }
			case "stall":
				fault = proxy.Stall
			default:
				args = append(args, "-e", queue)
			}
			result := decode[tally](o.pipe(&endless{before: func(line int) {
				if line == 1500 {
					fault()
				}
			}}, args...).want(status, "on was sent"))
			failed, arrived, last := outcomes(result), map[int]bool{}, 0
			if result.Confirmed+len(failed) != result.UnsentFrom-1 {
				t.Fatalf("lines are unaccounted for: %+v", result)
			}
			for _, d := range drain(t, queue) {
				var line int
				if _, err := fmt.Sscan(string(d.Body), &line); err != nil || line <= last || line >= result.UnsentFrom {
					t.Fatalf("%q arrived after %d, with nothing sent from %d", d.Body, last, result.UnsentFrom)
				}
				arrived[line], last = true, line
			}
			for line := 1; line < result.UnsentFrom; line++ {
				if outcome := failed[line]; outcome != "outcome_unknown" && arrived[line] != (outcome == "") {
					t.Fatalf("line %d has the outcome %q, but arrived is %v", line, outcome, arrived[line])
				}
			}
		})
	}
}

func TestSendStreamsAndStopsWhileInputIsOpen(t *testing.T) {
	queue := rig.Queue(t, nil)
	o := newOperator(t, rig.Broker(t))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o.ctx = ctx
	in, feed := io.Pipe()
	defer feed.Close()
	done := make(chan output, 1)
	go func() { done <- o.pipe(in, "send", queue) }()
	fmt.Fprint(feed, "a\n")
	awaitDepth(t, queue, 1)
	fmt.Fprint(feed, "half a li")
	interrupt()
	(<-done).want(exitInterrupted, "confirmed 1 message\n", "nothing from line 2 on")
}
