package rig

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
)

// Eventually polls cond, and fails the test if it is still false after 30
// seconds. what completes the sentence "timed out waiting for".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	Within(t, 30*time.Second, what, cond)
}

// Within is Eventually with a limit of the caller's.
func Within(t testing.TB, limit time.Duration, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting for %s", limit, what)
		}
		time.Sleep(pause)
	}
}

// Log captures records of every level as slog's key=value lines. The zero
// value is ready, and safe for concurrent use.
type Log struct{ text buffer }

// NewLog returns a Log that is printed if the test fails.
func NewLog(t testing.TB) *Log {
	l := new(Log)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("captured log:\n%s", l)
		}
	})
	return l
}

// Logger returns a logger that writes to l.
func (l *Log) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(&l.text, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// String returns all that was logged.
func (l *Log) String() string { return l.text.String() }

// Count returns how many records contain every one of parts.
func (l *Log) Count(parts ...string) int {
	count := 0
	for line := range strings.Lines(l.String()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			count++
		}
	}
	return count
}

// Has reports whether one record contains every one of parts.
func (l *Log) Has(parts ...string) bool { return l.Count(parts...) > 0 }
