package main

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/template"
)

// maxScale keeps ids at one length.
const maxScale = 1000

// The contenders that most workloads have.
const (
	us          = "springhare"
	plain       = "amqp091-go"
	mill        = "watermill"
	cloud       = "gocloud"
	ceilingName = "no-ack ceiling"
)

// shape is the size and settings of a workload, equal for all contenders.
type shape struct {
	// Count is the messages at scale 1, sized for about a second on two cores.
	Count, Bytes int
	QueueCount   int
	// Quorum picks the queue type. Typed messages have a __TypeId__.
	Quorum, Typed bool
	// Workers and Window are for each queue. A Window of 0 is each library's default.
	Workers, Window int
	// Sleep is how long the handler takes.
	Sleep time.Duration
	// Callers is the goroutines that send.
	Callers int
}

type role uint8

const (
	ours role = iota
	peer
	// yardstick is a limit that no library is expected to pass.
	yardstick
)

type contender struct {
	name string
	role role
	task
	// share cuts the count of a slow contender, and window replaces the shape's;
	// 0 leaves them.
	share  float64
	window int
}

func (c contender) withShare(share float64) contender { c.share = share; return c }
func (c contender) withWindow(window int) contender   { c.window = window; return c }

// we is a contender of ours, with a variant's name if the workload has several.
func we(variant string, t task) contender {
	if variant != "" {
		variant = " " + variant
	}
	return contender{name: us + variant, role: ours, task: t}
}

func they(name string, t task) contender { return contender{name: name, role: peer, task: t} }

type workload struct {
	name, title string
	shape
	contenders []contender
}

func define(name, title string, s shape, contenders ...contender) workload {
	s.Bytes, s.QueueCount = cmp.Or(s.Bytes, 200), cmp.Or(s.QueueCount, 1)
	s.Workers, s.Callers = cmp.Or(s.Workers, 1), cmp.Or(s.Callers, 1)
	return workload{name, title, s, contenders}
}

func (w workload) shapeFor(c contender, scale float64) shape {
	s := w.shape
	s.Window = cmp.Or(c.window, s.Window)
	if s.Count == 0 { // an idle run, whose size is its length
		s.Sleep = time.Duration(float64(s.Sleep) * min(1, scale))
	}
	s.Count = int(math.Ceil(float64(s.Count) * scale * cmp.Or(c.share, 1)))
	if s.Count > 100 { // whole batches, so that none sits out batch-wait
		s.Count -= s.Count % 100
	}
	return s
}

// drainers are all four libraries, with the shares of the two slow ones.
func drainers(millShare, cloudShare float64) []contender {
	return []contender{
		we("", draining(listening(funcKind))),
		they(plain, draining(plainConsumer(false))),
		they(mill, draining(watermillConsumer)).withShare(millShare),
		they(cloud, draining(gocloudConsumer)).withShare(cloudShare),
	}
}

func senders() []contender {
	return []contender{
		we("", sending(convertAndSend())),
		they(plain, sending(plainSender(1))),
		they(mill, sending(watermillSender)),
		they(cloud, sending(gocloudSender(1))),
	}
}

func workloads() (all []workload) {
	add := func(name, title string, s shape, contenders ...contender) {
		all = append(all, define(name, title, s, contenders...))
	}
	const window = defaultWindow
	drain := draining(listening(funcKind))

	ceiling := contender{name: ceilingName, role: yardstick, task: draining(plainConsumer(true))}
	for _, kind := range []string{"classic", "quorum"} {
		for _, workers := range []int{1, 16} {
			add(fmt.Sprintf("drain-%s-%d", kind, workers), fmt.Sprintf("Drain a %s queue: concurrency %d, window 250", kind, workers),
				shape{Count: 45_000, Quorum: kind == "quorum", Workers: workers, Window: window}, append(drainers(1, 0.07), ceiling)...)
		}
	}
	add("drain-defaults", "Drain, each library on its own defaults", shape{Count: 45_000}, drainers(0.15, 1)...)
	add("send-64", "Confirmed sends from 64 goroutines", shape{Count: 20_000, Callers: 64}, append(senders(),
		they(plain+", 4 channels", sending(plainSender(4))),
		they(cloud+", 4 topics", sending(gocloudSender(4))))...)
	add("packed", "Send and consume: Packed(100) against one value to a message", shape{Count: 200_000, Window: window, Callers: 64},
		we("", piping(sendAll(template.Packed(100)), listening(funcKind))),
		they(plain, piping(plainPipeline, plainConsumer(false))).withShare(0.075),
		they(mill, piping(concurrently(watermillSender), watermillConsumer)).withShare(0.04),
		they(cloud, piping(concurrently(gocloudSender(1)), gocloudConsumer)).withShare(0.015))

	add("auto-drain", "Drain: prefetch auto against fixed ones", shape{Count: 45_000},
		we("auto", drain).withWindow(config.PrefetchAuto),
		we("prefetch 50", drain).withWindow(50),
		we("prefetch 250", drain).withWindow(250),
		we("prefetch 1000", drain).withWindow(1000))
	uneven := draining(listening(funcKind, slowKind))
	add("auto-uneven", "Two handlers on one queue, of 2 ms and 20 ms", shape{Count: 400, Sleep: 2 * time.Millisecond},
		we("auto", uneven).withWindow(config.PrefetchAuto),
		we("prefetch 1", uneven).withWindow(1),
		we("prefetch 250", uneven).withWindow(250).withShare(0.15))

	add("single-send", "Confirmed sends, one at a time", shape{Count: 2000}, senders()...)
	add("single-drain", "Drain at prefetch 1", shape{Count: 5000, Window: 1}, drainers(1, 0.002)...)
	// Neither Watermill nor the Go CDK can use direct reply-to.
	requesters := func() []contender { return []contender{we("", requesting()), they(plain, plainRequesting())} }
	add("single-request", "Request and reply, one at a time", shape{Count: 1500, Window: window}, requesters()...)
	add("request-64", "Request and reply: 64 callers, 64 Reply workers", shape{Count: 6000, Callers: 64, Workers: 64, Window: window}, requesters()...)

	add("send-64k", "Confirmed sends of 64 KiB from 16 goroutines", shape{Count: 2000, Bytes: 64 << 10, Callers: 16}, senders()...)
	add("send-1m", "Confirmed sends of 1 MiB from 16 goroutines", shape{Count: 200, Bytes: 1 << 20, Callers: 16}, senders()...)
	add("drain-64k", "Drain bodies of 64 KiB, window 250", shape{Count: 1500, Bytes: 64 << 10, Window: window}, drainers(1, 1)...)
	add("drain-1m", "Drain bodies of 1 MiB, window 16", shape{Count: 100, Bytes: 1 << 20, Window: 16}, drainers(1, 1)...)
	for _, n := range []int{20, 200} {
		add(fmt.Sprintf("queues-%d", n), fmt.Sprintf("Subscribe to %d queues and drain them", n),
			shape{Count: 100 * n, QueueCount: n, Window: window}, drainers(1, 1)...)
	}
	for _, n := range []int{200, 2000} {
		add(fmt.Sprintf("workers-%d", n), fmt.Sprintf("Drain with %d workers and a 50 ms handler", n),
			shape{Count: 12 * n, Workers: n, Window: 2 * n, Sleep: 50 * time.Millisecond}, drainers(0.5, 0.5)...)
	}
	add("idle", "Idle: 20 queues with 16 workers each", shape{QueueCount: 20, Workers: 16, Window: window, Sleep: time.Second},
		we("", idling(listening(funcKind))),
		they(plain, idling(plainConsumer(false))))

	add("ordered", "Ordered: 64 workers, a 5 ms handler, 1,000 keys", shape{Count: 12_800, Workers: 64, Sleep: 5 * time.Millisecond},
		we("", draining(listening(orderedKind))),
		contender{name: "ideal", role: yardstick, task: sleeping(), share: 0.5})
	add("send-all", "Sending from one goroutine", shape{Count: 25_000},
		we("SendAll", bulkSending(sendAll())),
		we("Async", bulkSending(sendAsync)),
		we("loop", sending(convertAndSend())).withShare(0.04),
		they(plain+", pipelined", bulkSending(plainPipeline)))
	add("kinds", "Drain with each handler kind", shape{Count: 20_000, Typed: true},
		we("Func", drain),
		we("Manual", draining(listening(manualKind))),
		we("Batch", draining(listening(batchKind))),
		we("Switch", draining(listening(switchKind))),
		we("Ordered", draining(listening(orderedKind))))
	add("gzip", "Confirmed sends with Gzip from 64 goroutines", shape{Count: 10_000, Callers: 64}, we("", sending(convertAndSend(template.Gzip()))))
	add("receive", "Polling with Receive", shape{Count: 2000}, we("", receiving()))
	add("failure", "Every message fails: parked, or handled again after 10 ms", shape{Count: 6000, Workers: 16},
		we("park", parking()),
		we("requeue", draining(failingOnce(requeue))),
		we("retry in place", draining(failingOnce(retry(config.RetryInPlace)))).withShare(0.25),
		we("retry in a queue", draining(failingOnce(retry(config.RetryQueue)))).withShare(0.3))
	add("config", "Loading a configuration", shape{Count: 2000},
		we("1 handler", loading(1)),
		we("500 handlers", loading(500)).withShare(0.005))
	return all
}
