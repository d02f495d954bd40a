package config

import (
	"math/rand/v2"
	"net/url"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"5000": 5 * time.Second, "-1": -time.Millisecond, "1_000": time.Second, "5S": 5 * time.Second, "5 s": 5 * time.Second,
		"1m30s": 90 * time.Second, "1.5s": 1500 * time.Millisecond, "1d": 24 * time.Hour, "1.5d2h": 38 * time.Hour,
		"PT0.5S": 500 * time.Millisecond, "p1dt2h": 26 * time.Hour, "-PT1M": -time.Minute, "P2D": 48 * time.Hour,
	} {
		if got, err := parseDuration(text, "ms"); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "P", "PT", "P1M", "P1W", "1.5", "5.000", "5,000", "--1s", "5sec", "999999d", "99999999999999999"} {
		if got, err := parseDuration(text, "ms"); err == nil {
			t.Errorf("%q: got %v; want an error", text, got)
		}
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		want := time.Duration(rng.Int64N(1<<rng.IntN(63))) * time.Duration(1-2*rng.IntN(2))
		got, err := parseDuration(want.String(), "s")
		equal(t, err, nil)
		equal(t, got, want)
	}
}

func TestAddressKeepsAnyEscapedPassword(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 1000 {
		password := make([]byte, rng.IntN(12))
		for i := range password {
			password[i] = byte(' ' + rng.IntN(95))
		}
		a, err := parseAddress("amqp://" + url.UserPassword("u", string(password)).String() + "@[::1]:7/v")
		equal(t, err, nil)
		equal(t, a.implied["password"], string(password))
		equal(t, endpoint(a.host, a.port, false), "[::1]:7")
	}
}
