package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// window is about how many lines await their confirms together.
const window = 1000

type sendCmd struct {
	configFlag
	Key         string            `arg:"" help:"The routing key; with no exchange, a queue's name."`
	Body        *string           `arg:"" optional:"" help:"The body. Without it or --file, each line of standard input that is not empty is a message."`
	Exchange    string            `short:"e" placeholder:"NAME" help:"The exchange."`
	File        string            `short:"f" placeholder:"FILE" help:"Send this file as one message; - is standard input."`
	Header      map[string]string `short:"H" mapsep:"none" placeholder:"NAME=VALUE" help:"A header, as text. Repeat it for more."`
	ContentType string            `short:"t" placeholder:"TYPE" help:"The content type (default: text/plain, or application/octet-stream if the body is not UTF-8)."`
}

// Validate is called by kong.
func (cmd *sendCmd) Validate() error {
	if cmd.Body != nil && cmd.File != "" {
		return errors.New("give a body or --file, not both")
	}
	return nil
}

// flight is a line on its way. wait returns its outcome.
type flight struct {
	line int
	wait func(context.Context) error
}

func (cmd *sendCmd) Run(ctx context.Context, con *console) error {
	c, err := cmd.connect(ctx, con, true)
	if err != nil {
		return err
	}
	defer c.close()
	result := tally{con: con, numbered: cmd.Body == nil && cmd.File == "", NotConfirmed: []failure{}}

	// Once sending stops, what is in flight has a little longer for its confirm.
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	waiting, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(sending, func() { time.AfterFunc(grace, func() { giveUp(context.Cause(sending)) }) })()

	flights := make(chan flight, window)
	go func() {
		defer close(flights)
		if result.numbered {
			result.UnsentFrom, err = cmd.sendLines(sending, c, con, flights)
		} else {
			err = cmd.sendOne(sending, c, con, flights)
		}
	}()
	result.collect(waiting, flights, stop)
	if result.UnsentFrom > 0 {
		err = fmt.Errorf("nothing from line %d on was sent: %w", result.UnsentFrom, err)
	}
	return errors.Join(err, result.print())
}

func (cmd *sendCmd) sendOne(ctx context.Context, c *client, con *console, flights chan<- flight) error {
	body, err := interruptibly(ctx, func() ([]byte, error) { return cmd.read(con.stdin, c.cfg.Template.MaxMessageSize) })
	if err == nil {
		flights <- flight{1, cmd.send(ctx, c, body).Wait}
	}
	return err
}

func (cmd *sendCmd) read(in io.Reader, limit int) ([]byte, error) {
	if cmd.Body != nil {
		return []byte(*cmd.Body), nil
	}
	if cmd.File != "-" {
		f, err := os.Open(cmd.File)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		in = f
	}
	body, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if len(body) > limit {
		return nil, tooLong(limit)
	}
	return body, err
}

// sendLines returns the first line that it left unsent and why, or 0 at the end
// of the input.
func (cmd *sendCmd) sendLines(ctx context.Context, c *client, con *console, flights chan<- flight) (int, error) {
	if isTerminal(con.stdin) {
		con.report("note", "each line is a message; Ctrl-D ends")
	}
	lines := newLineReader(con.stdin, c.cfg.Template.MaxMessageSize)
	for n := 1; ; n++ {
		body, err := interruptibly(ctx, lines.next)
		switch {
		case errors.Is(err, io.EOF):
			return 0, nil
		case errors.As(err, new(tooLong)):
			flights <- flight{n, func(context.Context) error { return err }}
		case err != nil:
			return n, err
		case len(body) > 0:
			flights <- flight{n, cmd.send(ctx, c, body).Wait}
		}
	}
}

func (cmd *sendCmd) send(ctx context.Context, c *client, body []byte) *template.Confirmation {
	m := message.Message{Body: body, Headers: message.Headers{}, ContentType: cmp.Or(cmd.ContentType, "application/octet-stream")}
	if cmd.ContentType == "" && utf8.Valid(body) {
		m.ContentType, m.ContentEncoding = "text/plain", "UTF-8"
	}
	for name, value := range cmd.Header {
		m.Headers[name] = value
	}
	return c.ConvertAndSendAsync(ctx, cmd.Exchange, cmd.Key, m)
}
