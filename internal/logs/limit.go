package logs

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	burst  = 10
	period = 10 * time.Second
)

// Limited logs each message at most ten times in ten seconds. The next line
// that passes says how many were left out.
type Limited struct {
	log *slog.Logger

	mu      sync.Mutex
	windows map[string]*window
}

type window struct {
	start           time.Time
	logged, skipped int
}

// Limit returns a Limited that writes to log.
func Limit(log *slog.Logger) *Limited { return &Limited{log: log, windows: map[string]*window{}} }

// Log is slog's Log, within the limit. msg must be a constant.
func (l *Limited) Log(level slog.Level, msg string, args ...any) {
	l.mu.Lock()
	w := l.windows[msg]
	if w == nil {
		w = &window{}
		l.windows[msg] = w
	}
	if now := time.Now(); now.Sub(w.start) >= period {
		if w.skipped > 0 {
			args = append(args, "similar_not_logged", w.skipped)
		}
		*w = window{start: now}
	}
	pass := w.logged < burst
	if pass {
		w.logged++
	} else {
		w.skipped++
	}
	l.mu.Unlock()
	if pass {
		l.log.Log(context.Background(), level, msg, args...)
	}
}
