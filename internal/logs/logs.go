// Package logs makes the default logger, and keeps text from the broker or a
// message from acting on a terminal.
package logs

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/lmittmann/tint"
	"golang.org/x/term"
)

// Default logs to standard error through tint, in colour only on a terminal
// and never under NO_COLOR.
func Default() *slog.Logger {
	colour := term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("NO_COLOR") == ""
	return slog.New(tint.NewTextHandler(os.Stderr, &tint.Options{NoColor: !colour, TimeFormat: time.TimeOnly + ".000"}))
}

// Safe returns log, or the default for nil, with control characters in text
// and errors escaped: tint passes them through.
func Safe(log *slog.Logger) *slog.Logger {
	if log == nil {
		log = Default()
	}
	if _, already := log.Handler().(safe); already {
		return log
	}
	return slog.New(safe{log.Handler()})
}

type safe struct{ slog.Handler }

func (s safe) Handle(ctx context.Context, r slog.Record) error {
	out := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	r.Attrs(func(a slog.Attr) bool {
		out.AddAttrs(escape(a))
		return true
	})
	return s.Handler.Handle(ctx, out)
}

func (s safe) WithAttrs(attrs []slog.Attr) slog.Handler {
	for i, a := range attrs {
		attrs[i] = escape(a)
	}
	return safe{s.Handler.WithAttrs(attrs)}
}

func (s safe) WithGroup(name string) slog.Handler { return safe{s.Handler.WithGroup(name)} }

func escape(a slog.Attr) slog.Attr {
	if _, isError := a.Value.Any().(error); !isError && a.Value.Kind() != slog.KindString {
		return a
	}
	text := a.Value.String()
	if !strings.ContainsFunc(text, dangerous) {
		return a
	}
	var b strings.Builder
	for _, r := range text {
		if dangerous(r) {
			fmt.Fprintf(&b, `\x%02x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return slog.String(a.Key, b.String())
}

// dangerous leaves out newlines and tabs, which every handler quotes.
func dangerous(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
