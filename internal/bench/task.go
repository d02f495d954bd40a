package main

import (
	"encoding/json"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// task is what a child does, and what the parent must do around it.
type task struct {
	run func(*run) error
	// filled needs the messages in the queues beforehand.
	filled bool
	// sends leaves them in the queue, and parks in its dead-letter queue.
	// Otherwise the queues must end empty.
	sends, parks bool
}

// consumer starts handling r's queues, and marks each message. Its stop returns
// once the acks have reached the broker.
type consumer func(r *run) (stop func() error, err error)

// sender connects. Its send returns once the broker has confirmed the order.
type sender func(r *run) (send func(caller int, o order) error, err error)

// bulkSender connects. Its send returns once the broker has confirmed all orders.
type bulkSender func(r *run) (send func([]order) error, err error)

// draining times a consumer from before it connects until its last ack.
func draining(consume consumer) task {
	return task{filled: true, run: func(r *run) error {
		return r.timed(func() error { return r.consumeAll(consume, func() error { return nil }) })
	}}
}

func (r *run) consumeAll(consume consumer, meanwhile func() error) error {
	stop, err := consume(r)
	if err != nil {
		return err
	}
	if err := meanwhile(); err != nil {
		return err
	}
	if err := r.wait(); err != nil {
		return err
	}
	return stop()
}

func sending(connect sender) task {
	return task{sends: true, run: func(r *run) error {
		send, err := connect(r)
		if err != nil {
			return err
		}
		nth := orderMaker(r.Bytes)
		return r.timedCalls(func(caller, i int) error { return send(caller, nth(i)) })
	}}
}

func bulkSending(connect bulkSender) task {
	return task{sends: true, run: func(r *run) error {
		send, err := connect(r)
		if err != nil {
			return err
		}
		orders := newOrders(r.Count, r.Bytes)
		if err := r.timed(func() error { return send(orders) }); err != nil {
			return err
		}
		for i := range orders {
			r.mark(i)
		}
		return nil
	}}
}

// piping sends and consumes at once.
func piping(connect bulkSender, consume consumer) task {
	return task{run: func(r *run) error {
		send, err := connect(r)
		if err != nil {
			return err
		}
		orders := newOrders(r.Count, r.Bytes)
		return r.timed(func() error { return r.consumeAll(consume, func() error { return send(orders) }) })
	}}
}

// concurrently stands in for pipelining, in a library that has none.
func concurrently(connect sender) bulkSender {
	return func(r *run) (func([]order) error, error) {
		send, err := connect(r)
		return func(orders []order) error {
			return r.spread(func(caller, i int) error { return send(caller, orders[i]) })
		}, err
	}
}

// idling times a consumer that has nothing to do for r.Sleep.
func idling(consume consumer) task {
	return task{run: func(r *run) error {
		stop, err := consume(r)
		if err != nil {
			return err
		}
		debug.FreeOSMemory() // or the runtime would tidy up after the start on our clock
		if err := r.timed(func() error { time.Sleep(r.Sleep); return nil }); err != nil {
			return err
		}
		return stop()
	}}
}

// sleeping does the handlers' work with no broker. That is the ideal rate, given
// how long a sleep really takes on this machine.
func sleeping() task {
	return task{run: func(r *run) error {
		r.Callers = r.Workers
		return r.timedCalls(func(int, int) error { time.Sleep(r.Sleep); return nil })
	}}
}

// together runs n calls at once, so that their round trips overlap.
func together(n int, call func(int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// acksRead is the stop of a peer that cannot cancel its consumer. It makes a
// round trip behind the acks. Closing would drop those that a busy quorum queue
// has yet to take, so the queue gets time for that off the clock.
func (r *run) acksRead(conn *amqp.Connection) error {
	if r.Quorum {
		r.later(func() { time.Sleep(2 * settleTime) })
	}
	_, err := conn.Channel()
	return err
}

// handle is the handler of every peer. It returns the message's index.
func (r *run) handle(body []byte) int {
	var o order
	r.ok(json.Unmarshal(body, &o))
	time.Sleep(r.Sleep)
	return o.index()
}
