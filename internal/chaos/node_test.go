package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
)

// quorumAge is how old a quorum queue must be to be sure of surviving a SIGKILL
// of its only node.
const quorumAge = 2 * time.Second

func TestBrokerKilled(t *testing.T) {
	measured(t)
	node := rig.StartNode(t)
	t.Run("under load", func(t *testing.T) { killUnderLoad(t, node) })
	t.Run("just after the first copy", func(t *testing.T) { killAfterFirstCopy(t, node) })
}

// restart boots a killed node, and returns when its port opened.
func restart(t *testing.T, node *rig.Node) time.Time {
	booted := make(chan error, 1)
	go func() { booted <- node.Start() }()
	rig.Within(t, 3*time.Minute, "the port to open", func() bool {
		conn, err := net.Dial("tcp", node.Addr())
		if err == nil {
			conn.Close()
		}
		return err == nil || len(booted) > 0
	})
	opened := time.Now()
	must(t, <-booted)
	return opened
}

func killUnderLoad(t *testing.T, node *rig.Node) {
	cfg := node.Config()
	cfg.Listener.Simple.Concurrency = 8
	var ledgers []*ledger
	var listeners []listener.Listener
	for _, kind := range queueTypes {
		l := newLedger(t, node.Queue(t, ofType(kind)))
		ledgers, listeners = append(ledgers, l), append(listeners, l.flakyListener())
	}
	s := start(t, cfg, listeners...)
	var stops []func()
	for _, l := range ledgers {
		stops = append(stops, l.load(s, 16))
	}
	for _, l := range ledgers {
		rig.Eventually(t, "the first parked message", func() bool { return s.Stats()[l.queue].Parked > 0 })
	}
	r, kills := random(t), size(1, 3)
	var slowest time.Duration
	for range kills {
		time.Sleep(quorumAge + upTo(r, 500*time.Millisecond))
		node.Kill()
		s.awaitDown("publisher connection", "consumer connection")
		opened := restart(t, node)
		for _, l := range ledgers {
			l.awaitMore(1)
		}
		slowest = max(slowest, time.Since(opened))
	}
	if slowest > 5*time.Second {
		t.Errorf("consuming again only %v after the port opened", slowest)
	}
	for i, l := range ledgers {
		l.awaitMore(100)
		stops[i]()
	}
	for i, l := range ledgers {
		result(t, "%s, %d kills, consuming again within %v of the port opening: %v", queueTypes[i], kills, ms(slowest), l.audit(node.Endpoint, s))
	}
}

// Dead-letter and retry queues are declared when first needed, so the node can
// die before they are safely on its disk.
func killAfterFirstCopy(t *testing.T, node *rig.Node) {
	cfg := node.Config()
	cfg.Listener.Simple.Retry = config.Retry{
		Enabled: true, Mode: config.RetryQueue, MaxAttempts: 2, InitialInterval: time.Hour, Multiplier: 1, MaxInterval: time.Hour,
	}
	type subject struct{ queue, keeper string }
	subjects := make([]subject, 2)
	var listeners []listener.Listener
	for i := range subjects {
		queue, failure, suffix := node.Queue(t, nil), errors.New("failed"), ".retry.3600000"
		if i%2 == 1 {
			failure, suffix = listener.Permanent(failure), ".dlq"
		}
		subjects[i] = subject{queue: queue, keeper: queue + suffix}
		listeners = append(listeners, listener.Func(queue, func(context.Context, int) error { return failure }))
	}
	s := start(t, cfg, listeners...)
	for i, sub := range subjects {
		must(t, s.ConvertAndSend(t.Context(), "", sub.queue, i))
	}
	for _, sub := range subjects {
		rig.Eventually(t, "the original's ack", func() bool { return s.Stats()[sub.queue].Parked+s.Stats()[sub.queue].Retried > 0 })
	}
	node.Kill()
	s.shutDown() // so that no redelivered original mends a loss
	restart(t, node)

	admin := build(t, cfg).Admin()
	depth := func(queue string) int {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		info, _ := admin.InspectQueue(ctx, queue) // a queue that does not answer holds nothing
		return info.Messages
	}
	var lost []string
	patience := time.Now().Add(15 * time.Second)
	for _, sub := range subjects {
		for depth(sub.keeper) == 0 && time.Now().Before(patience) {
			time.Sleep(100 * time.Millisecond)
		}
		if depth(sub.keeper) == 0 {
			lost = append(lost, fmt.Sprintf("%s (originals left: %d)", sub.keeper, depth(sub.queue)))
		}
	}
	if len(lost) > 0 {
		t.Errorf("confirmed copies are gone from:\n%s", strings.Join(lost, "\n"))
	}
	result(t, "%d copies to new queues, then a kill at once: %d lost", len(subjects), len(lost))
}
