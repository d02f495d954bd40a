package template

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/handler"
	"github.com/springhare/springhare/internal/wire"
)

var errReplyTimeout = fmt.Errorf("template.reply-timeout passed: %w", context.DeadlineExceeded)

// ConvertSendAndReceive sends a request over direct reply-to, and decodes the
// answer into reply, a pointer, or discards it for nil.
//
// It waits for template.reply-timeout, or until ctx ends if that is sooner; the
// request expires in its queue at the same time. A timeout is ErrOutcomeUnknown
// and context.DeadlineExceeded, and a later reply is dropped. The error of a
// listener.Reply handler is a *RemoteError.
func (t *Template) ConvertSendAndReceive(ctx context.Context, exchange, key string, request, reply any, opts ...SendOption) error {
	c := t.client()
	if v := reflect.ValueOf(reply); reply != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return broker.NotSent(fmt.Errorf("the reply needs a pointer to decode into, not a %T", reply))
	}
	if c.Config().Template.ReplyTimeout >= 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Config().Template.ReplyTimeout, errReplyTimeout)
		defer cancel()
	}
	s, err := t.convert(ctx, exchange, key, request, opts)
	if err != nil {
		return err
	}
	if deadline, has := ctx.Deadline(); has && s.Expiration == "" {
		TTL(min(max(0, time.Until(deadline)), wire.MaxTTL))(s)
	}
	Header(wire.AcceptsError, true)(s)
	s.CorrelationID = cmp.Or(s.CorrelationID, broker.NewID())
	s.ReplyTo = ""
	m, err := c.Request(ctx, s.seal())
	if err != nil {
		return err
	}
	if text, failed := m.Headers[wire.RemoteError]; failed {
		return &RemoteError{Message: wire.Text(text)}
	}
	if reply == nil {
		return nil
	}
	if m, err = wire.Inflate(m, c.Config().MaxInboundMessageBodySize); err == nil {
		err = handler.ConverterFor(reply, c.Converter()).FromMessage(ctx, m, reply)
	}
	if err != nil {
		return fmt.Errorf("cannot decode the reply: %w", err)
	}
	return nil
}
