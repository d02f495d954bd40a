package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// preview is how many bytes of a body are shown without --json.
const preview = 200

type listCmd struct {
	dlqArgs
	Limit uint32 `short:"n" default:"20" placeholder:"N" help:"Show at most this many, or all for 0 (default: ${default})."`
}

type listResult struct {
	DeadLetterQueues []string `json:"dead_letter_queues"`
	// Total counts all that they hold.
	Total    int         `json:"total"`
	Messages []parkedRow `json:"messages"`
}

type parkedRow struct {
	MessageID     string          `json:"message_id"`
	CorrelationID string          `json:"correlation_id,omitempty"`
	Queue         string          `json:"queue"`
	Exchange      string          `json:"exchange"`
	RoutingKey    string          `json:"routing_key"`
	Attempts      int             `json:"attempts"`
	Cause         string          `json:"cause"`
	ContentType   string          `json:"content_type"`
	Headers       message.Headers `json:"headers"`
	// Body is set if it is UTF-8, and else Binary.
	Body   *string `json:"body,omitempty"`
	Binary []byte  `json:"body_base64,omitempty"`
}

func (cmd *listCmd) Run(ctx context.Context, con *console) error {
	p, err := cmd.open(ctx, con)
	if err != nil {
		return err
	}
	defer p.close()
	result := listResult{p.queues, p.ready, []parkedRow{}}
	var text strings.Builder
	shown := 0
	// Nothing is printed during the walk, where a pager would hold the messages.
	err = p.look(ctx, func(m template.Parked) bool {
		if inflated, err := wire.Inflate(m.Message, p.cfg.MaxInboundMessageBodySize); err == nil {
			m.Message = inflated
		}
		if con.json {
			result.Messages = append(result.Messages, rowOf(m))
		} else {
			text.WriteString(paragraphOf(m))
		}
		shown++
		return shown != int(cmd.Limit)
	})
	if err != nil {
		return err
	}
	if p.ready == 0 {
		text.WriteString("no parked messages\n")
	} else {
		fmt.Fprintf(&text, "%d of %s in %s\n", shown, count(p.ready), escape(strings.Join(p.queues, " and ")))
	}
	return con.print(result, text.String())
}

var errEnough = errors.New("seen enough")

// look shows visit each message that is meant, until it returns false. It is a
// replay that picks none, as Admin.Parked can neither filter nor drop the bodies.
func (p *parking) look(ctx context.Context, visit func(template.Parked) bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for _, queue := range p.queues {
		_, err := p.Admin().Replay(ctx, queue, template.ReplayOptions{Match: func(m template.Parked) bool {
			if ctx.Err() == nil && p.means(m) && !visit(m) {
				stop(errEnough)
			}
			return false
		}})
		if errors.Is(context.Cause(ctx), errEnough) {
			break
		} else if err != nil {
			return fmt.Errorf("cannot list the queue %q: %w", queue, cmp.Or(errors.Unwrap(err), err))
		}
	}
	return nil
}

func rowOf(m template.Parked) parkedRow {
	row := parkedRow{
		MessageID: m.MessageID, CorrelationID: m.CorrelationID, Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey,
		Attempts: m.Attempts, Cause: m.Cause, ContentType: m.ContentType, Headers: message.Headers{},
	}
	for name, v := range m.Headers {
		if _, err := json.Marshal(v); err != nil { // such as a timestamp sent in milliseconds
			v = fmt.Sprint(v)
		}
		row.Headers[name] = v
	}
	if utf8.Valid(m.Body) {
		row.Body = new(string(m.Body))
	} else {
		row.Binary = m.Body
	}
	return row
}

func paragraphOf(m template.Parked) string {
	body := fmt.Sprintf("(%d bytes, not UTF-8)", len(m.Body))
	if utf8.Valid(m.Body) {
		if body = wire.Cut(string(m.Body), preview); len(body) < len(m.Body) {
			body += fmt.Sprintf("... (%d bytes)", len(m.Body))
		}
	}
	from := cmp.Or(m.Queue, "(unknown)")
	if m.Exchange != "" {
		from += fmt.Sprintf(", through %s with the key %s", m.Exchange, m.RoutingKey)
	}
	if m.Attempts > 0 {
		from += fmt.Sprintf(", attempts: %d", m.Attempts)
	}
	return fmt.Sprintf("id     %s\nqueue  %s\ncause  %s\nbody   %s\n\n",
		escape(cmp.Or(m.MessageID, "(none)")), escape(from), escape(cmp.Or(m.Cause, "(unknown)")), escape(body))
}
