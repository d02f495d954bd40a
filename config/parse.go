package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// canonical drops what does not matter in a key or an enum: case, - and _.
func canonical(s string) string { return drop(strings.ToLower(s), "-_") }

func drop(s, chars string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(chars, r) {
			return -1
		}
		return r
	}, s)
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is not a boolean; write true or false", text)
}

// parseWhole reads decimal even after a leading zero, and takes 1_000 and 5.0.
func parseWhole(text string) (int64, error) {
	digits, fraction, _ := strings.Cut(drop(text, "_"), ".")
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	// 5.000 is five thousand in much of the world.
	case err == nil && (fraction == "" || fraction == "0" || fraction == "00"):
		return n, nil
	case strings.HasPrefix(text, "tcp://"):
		return 0, fmt.Errorf("%.40q is what Kubernetes sets for a service of that name; use a variable with another name", text)
	}
	return 0, fmt.Errorf("%.40q is not a whole number; write digits only", text)
}

func parseInt(text string) (int, error) {
	n, err := parseWhole(text)
	if n > math.MaxInt || n < math.MinInt {
		return 0, fmt.Errorf("%d is too large", n)
	}
	return int(n), err
}

func parseSize(text string) (int, error) {
	n, err := units.RAMInBytes(text)
	if err != nil || n < 0 || n > math.MaxInt {
		return 0, fmt.Errorf("%.40q is not a size; write bytes, or a number with KB, MB or GB", text)
	}
	return int(n), nil
}

var (
	isoDuration = regexp.MustCompile(`^p(\d+d)?(?:t((?:\d+h)?(?:\d+m)?(?:\d+(?:\.\d+)?s)?))?$`)
	leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// parseDuration reads Go's spelling, days, ISO 8601, and a bare number of unit.
func parseDuration(text, unit string) (time.Duration, error) {
	s, negative := strings.CutPrefix(drop(strings.ToLower(text), " "), "-")
	s = strings.TrimPrefix(s, "+")
	if n, err := parseWhole(s); err == nil {
		s = strconv.FormatInt(n, 10) + unit
	} else if m := isoDuration.FindStringSubmatch(s); m != nil {
		s = m[1] + m[2]
	}
	if m := leadingDays.FindStringSubmatch(s); m != nil {
		// Repeating the hours leaves fractions and overflow to ParseDuration.
		s = strings.Repeat(m[1]+"h", 24) + m[2]
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.40q is not a duration; write one like 500ms, 5s, 1m30s, 1d or PT0.5S", text)
	}
	if negative {
		d = -d
	}
	return d, nil
}
