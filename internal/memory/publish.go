package memory

import (
	"bytes"
	"strings"
	"time"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// confirm is done from the start.
type confirm struct {
	done  chan struct{}
	acked bool
}

func (c *confirm) Done() <-chan struct{} { return c.done }
func (c *confirm) Acked() bool           { return c.acked }

func (c *channel) Publish(p *broker.Publishing) (broker.Confirm, error) {
	answer := &confirm{done: make(chan struct{})}
	close(answer.done)
	return answer, c.tell(func() (err error) { answer.acked, err = c.publish(*p); return err })
}

func (c *channel) publish(p broker.Publishing) (acked bool, err error) {
	b, sent := c.broker, p.Message
	if p.Exchange != "" {
		x, err := b.exchange(p.Exchange)
		if err != nil {
			return false, err
		}
		if x.settings.internal {
			return false, refuse(broker.AccessRefused, "ACCESS_REFUSED - cannot publish to the internal exchange '%s'", p.Exchange)
		}
	}
	if p.ReplyTo == wire.DirectReplyTo {
		p.ReplyTo = c.replyAddress
	}
	p.Headers = wire.With(p.Headers, nil)
	queues := b.route(&p)
	delete(p.Headers, wire.SendToken)
	delete(p.Headers, "BCC")
	p.Message = Clone(p.Message)
	switch {
	case p.Exchange == "" && strings.HasPrefix(p.RoutingKey, wire.DirectReplyTo+"."):
		if caller := b.callers[p.RoutingKey]; caller != nil {
			caller.push(delivery(p))
		}
	case len(queues) == 0 && p.Mandatory:
		c.returns = append(c.returns, sent)
		return true, nil
	}
	acked = true
	for _, q := range queues {
		acked = q.enqueue(&item{Publishing: p}) && acked
	}
	if acked {
		b.observe(Event{Kind: Published, Publishing: p, Sender: c.conn.name})
	}
	return acked, nil
}

func (c *channel) NextReturn() (m message.Message, ok bool) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	if ok = len(c.returns) > 0; ok {
		m, c.returns = c.returns[0], c.returns[1:]
	}
	return m, ok
}

// Clone returns m as it would come off the wire: sharing no memory, and with
// its times in whole seconds.
func Clone(m message.Message) message.Message {
	m.Body = bytes.Clone(m.Body)
	if !m.Timestamp.IsZero() {
		m.Timestamp = time.Unix(m.Timestamp.Unix(), 0)
	}
	if len(m.Headers) == 0 {
		m.Headers = nil
	} else {
		m.Headers = cloneField(map[string]any(m.Headers)).(map[string]any)
	}
	return m
}

func cloneField(v any) any {
	switch v := v.(type) {
	case []byte:
		return bytes.Clone(v)
	case time.Time:
		return time.Unix(v.Unix(), 0)
	case []any:
		list := make([]any, len(v))
		for i := range v {
			list[i] = cloneField(v[i])
		}
		return list
	case map[string]any:
		table := make(map[string]any, len(v))
		for key := range v {
			table[key] = cloneField(v[key])
		}
		return table
	}
	return v
}
