package template

import (
	"context"
	"maps"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/wire"
)

// pipeline is how many messages of a SendAll are unconfirmed at most.
const pipeline = 1000

// SendAll sends values in order, without waiting for one confirm before the next
// send. It returns nil if all were confirmed, and else a *SendAllError. If ctx
// has no deadline, it gives up after a send-timeout without progress.
func SendAll[T any](ctx context.Context, t *Template, exchange, key string, values []T, opts ...SendOption) error {
	ctx, step, cancel := t.client().BoundSteps(ctx)
	defer cancel()
	all := sendAll{client: t.client(), step: step, failed: map[int]error{}}
	for i, value := range values {
		if ctx.Err() != nil {
			all.flush(ctx)
			all.fail(flight{first: i, n: len(values) - i}, broker.NotSent(context.Cause(ctx)))
			break
		}
		if s, err := t.convert(ctx, exchange, key, value, opts); err != nil {
			all.flush(ctx)
			all.failed[i] = err
		} else {
			all.add(ctx, i, s)
		}
	}
	all.flush(ctx)
	all.await(ctx, 0)
	if len(all.failed) > 0 {
		return &SendAllError{Failed: all.failed}
	}
	return nil
}

type sendAll struct {
	client   *broker.Client
	step     func()
	failed   map[int]error
	inFlight []flight
	noRoute  error // the exchange is missing, so the rest need not ask again

	// The pack being filled, which starts at the value first.
	head   *send
	first  int
	bodies [][]byte
	size   int
}

// flight is one broker message, holding n values from first on.
type flight struct {
	first, n int
	outcome  broker.Outcome
}

func (a *sendAll) add(ctx context.Context, index int, s *send) {
	size := wire.PartOverhead + len(s.Body)
	if a.head != nil && (a.size+size > a.client.Config().Template.MaxMessageSize || !wire.CanShare(&a.head.Message, &s.Message)) {
		a.flush(ctx)
	}
	if a.head == nil {
		a.head, a.first = s, index
	}
	a.bodies, a.size = append(a.bodies, s.Body), a.size+size
	if len(a.bodies) >= s.pack {
		a.flush(ctx)
	}
}

func (a *sendAll) flush(ctx context.Context) {
	if a.head == nil {
		return
	}
	s, f := a.head, flight{first: a.first, n: len(a.bodies)}
	if f.n > 1 {
		s.Message = wire.Pack(s.Message, a.bodies)
	}
	a.head, a.bodies, a.size = nil, a.bodies[:0], 0
	a.await(ctx, pipeline-1)
	err := a.noRoute
	if err == nil {
		f.outcome, err = a.client.SendAsync(ctx, s.seal())
	}
	if err != nil {
		if broker.Code(err) == broker.NotFound {
			a.noRoute = err
		}
		a.fail(f, err)
		return
	}
	a.step()
	a.inFlight = append(a.inFlight, f)
}

// await takes the outcomes of the oldest messages until at most n are in flight.
func (a *sendAll) await(ctx context.Context, n int) {
	for ; len(a.inFlight) > n; a.inFlight = a.inFlight[1:] {
		if err := a.inFlight[0].outcome.Wait(ctx); err != nil {
			a.fail(a.inFlight[0], err)
		}
	}
}

func (a *sendAll) fail(f flight, err error) {
	if f.n > len(a.failed) { // growing a large map bit by bit would take most of the time
		grown := make(map[int]error, len(a.failed)+f.n)
		maps.Copy(grown, a.failed)
		a.failed = grown
	}
	for i := range f.n {
		a.failed[f.first+i] = err
	}
}
