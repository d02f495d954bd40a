package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/logs"
)

// Steady is how long a connection or consumer must last for its loss to count
// as a new fault, with a fresh back-off.
const Steady = time.Second

// NewBackOff returns the jittered back-off of all recovery. Its ceiling is low
// so that consuming resumes within seconds of the broker's return.
func NewBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second}
}

// Sleep waits for d, and reports false if done came first.
func Sleep(done <-chan struct{}, d time.Duration) bool {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return true
	case <-done:
		return false
	}
}

func (l *Link) run(ctx context.Context, stopped chan<- struct{}) {
	defer close(stopped)
	log := logs.Limit(l.client.Log().With("connection", l.role))
	pause := NewBackOff()
	wasUp, reported := false, ""
	for round := 0; ; round++ {
		conn, addr, err := l.dial(ctx, round)
		if err == nil {
			// Once up, a declare that fails must not keep every other queue down.
			if err = l.declare(ctx, conn); conn.Err() != nil || err != nil && !wasUp || !l.set(ctx, conn, err, false) {
				hangUp(ctx, conn)
				conn, err = nil, cmp.Or(err, conn.Err())
			}
		}
		if conn != nil {
			wasUp, reported = true, ""
			log.Log(slog.LevelInfo, "connected", "address", addr)
			since := time.Now()
			if !l.keep(ctx, conn, err, log) {
				return
			}
			if time.Since(since) > Steady {
				pause.Reset()
			}
			l.set(ctx, nil, fmt.Errorf("lost the connection to %s: %w", addr, conn.Err()), false)
			log.Log(slog.LevelWarn, "connection lost; reconnecting", "address", addr, "error", conn.Err())
		} else if refused := !wasUp && IsRefusal(err); l.set(ctx, nil, err, refused) {
			// One line for an outage, and another only when its kind changes. A first
			// refusal is the error of whoever waits.
			told := refused && round == 0
			if kind := fmt.Sprint(IsRefusal(err), Code(err)); kind != reported && !told {
				reported = kind
				log.Log(slog.LevelWarn, "cannot connect; still trying", "error", err)
			}
		}
		if !Sleep(ctx.Done(), pause.NextBackOff()) {
			return
		}
	}
}

// keep waits for the connection to end, repeating a declare that failed. It
// returns false if the link was stopped.
func (l *Link) keep(ctx context.Context, conn Conn, undeclared error, log *logs.Limited) bool {
	if undeclared != nil {
		log.Log(slog.LevelError, "cannot declare the topology; still trying", "error", undeclared)
	}
	for pause := NewBackOff(); ; {
		var again <-chan time.Time
		if undeclared != nil {
			again = time.After(pause.NextBackOff())
		}
		select {
		case <-ctx.Done():
			return false
		case <-conn.Done():
			return ctx.Err() == nil
		case <-again:
			undeclared = l.declare(ctx, conn)
			l.set(ctx, conn, undeclared, false)
		}
	}
}

func (l *Link) declare(ctx context.Context, conn Conn) error {
	defer context.AfterFunc(ctx, conn.Abort)()
	if l.role == publisher {
		l.client.frame.Store(int64(conn.Frame()))
	}
	if !l.client.cfg.Dynamic {
		return nil
	}
	// An exclusive queue belongs to the connection that will consume it.
	return declareTopology(conn, l.client.cfg.Topology, l.role == consumer)
}

// dial tries each address once.
func (l *Link) dial(ctx context.Context, round int) (Conn, string, error) {
	cfg := &l.client.cfg
	addrs := slices.Clone(cfg.Endpoints())
	switch cfg.AddressShuffleMode {
	case config.ShuffleRandom:
		rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	case config.ShuffleInOrder:
		addrs = slices.Concat(addrs[round%len(addrs):], addrs[:round%len(addrs)])
	case config.ShuffleNone:
	}
	var errs []error
	for _, addr := range addrs {
		conn, err := l.client.dial(ctx, cfg, addr, l.role)
		if err == nil {
			return conn, addr, nil
		}
		errs = append(errs, err)
	}
	return nil, "", errors.Join(errs...)
}
