package logs_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lmittmann/tint"

	"github.com/springhare/springhare/internal/logs"
)

func TestTextCannotActOnATerminal(t *testing.T) {
	var out bytes.Buffer
	log := logs.Safe(slog.New(tint.NewTextHandler(&out, nil)))
	log.With("listener", "a\x1b[2Jb").Warn("failed", "error", errors.New("\x1b]0;title\a"), "id", "\u009b2J\rx\nforged")
	line := out.String()
	if strings.Contains(line, "\x1b[2J") || strings.Contains(line, "\x1b]") || strings.ContainsAny(line, "\a\r\u009b") || strings.Count(line, "\n") != 1 {
		t.Errorf("logged %q", line)
	}
}

func TestLimitedCountsWhatItLeavesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := logs.Limit(slog.New(slog.NewTextHandler(&out, nil)))
		for range 1000 {
			log.Log(slog.LevelWarn, "flood")
		}
		log.Log(slog.LevelWarn, "other")
		time.Sleep(10 * time.Second)
		log.Log(slog.LevelWarn, "flood")
		if got := out.String(); strings.Count(got, "flood") != 11 || !strings.Contains(got, "other") || !strings.Contains(got, "similar_not_logged=990") {
			t.Errorf("logged:\n%s", got)
		}
	})
}
