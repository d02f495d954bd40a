package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// kind is a key's type, as the reference names it.
type kind string

const (
	kindText      kind = "text"
	kindBool      kind = "boolean"
	kindInt       kind = "integer"
	kindNumber    kind = "number"
	kindDuration  kind = "duration"
	kindSize      kind = "size"
	kindChoice    kind = "choice"
	kindList      kind = "list"
	kindArguments kind = "mapping"
	kindEntries   kind = "entries"

	// Spring's keys that are not honoured.
	kindIgnored kind = "no meaning"
	kindUnused  kind = "unused"
	kindRefused kind = "refused"
)

// value ties a key to a field. Its functions are nil for a key that is not one
// scalar in one field.
type value struct {
	kind kind
	// words are the choices, or what a number takes besides digits.
	words []string
	// low and high bound an integer.
	low, high int
	// set parses and checks text, and leaves the field alone if that fails.
	set   func(text string) error
	show  func() string
	check func() error
}

func scalar[T any](k kind, field *T, parse func(string) (T, error), check func(T) error) value {
	if check == nil {
		check = func(T) error { return nil }
	}
	return value{
		kind: k,
		set: func(text string) error {
			v, err := parse(text)
			if err == nil {
				err = check(v)
			}
			if err == nil {
				*field = v
			}
			return err
		},
		show:  func() string { return fmt.Sprint(*field) },
		check: func() error { return check(*field) },
	}
}

func between[T cmp.Ordered](low, high T) func(T) error {
	return func(v T) error {
		if v >= low && v <= high {
			return nil
		}
		if v > high {
			return fmt.Errorf("%v is out of range; write at most %v", v, high)
		}
		return fmt.Errorf("%v is out of range; write at least %v", v, low)
	}
}

func verbatim[T ~string](field *T, check func(T) error) value {
	return scalar(kindText, field, func(s string) (T, error) { return T(s), nil }, check)
}

// maxShort is the length of AMQP's short string, which carries names and keys.
const maxShort = 255

func checkShort(s string) error {
	if len(s) > maxShort {
		return fmt.Errorf("is %d bytes long; AMQP allows %d", len(s), maxShort)
	}
	return nil
}

func short(field *string) value { return verbatim(field, checkShort) }

// optional is a short string for which "" differs from unset.
func optional(field **string) value {
	v := scalar(kindText, field, func(s string) (*string, error) { return &s, nil }, func(p *string) error {
		if p == nil {
			return nil
		}
		return checkShort(*p)
	})
	v.show = func() string {
		if *field == nil {
			return unset
		}
		return **field
	}
	return v
}

func host(field *string) value {
	return scalar(kindText, field, func(s string) (string, error) { return cmp.Or(strings.TrimSpace(s), *field), nil }, checkHost)
}

func virtualHost(field *string) value {
	return scalar(kindText, field, func(s string) (string, error) {
		if strings.TrimSpace(s) == "" {
			return "/", nil
		}
		return s, nil
	}, checkShort)
}

func pemFile(field *string) value {
	return scalar(kindText, field, func(s string) (string, error) {
		if strings.HasPrefix(s, "classpath:") || strings.HasPrefix(s, "base64:") || strings.Contains(s, "-----BEGIN") {
			return "", errors.New("write the path of a PEM file; class path resources and inline PEM are not read")
		}
		return strings.TrimPrefix(strings.TrimPrefix(s, "file://"), "file:"), nil
	}, nil)
}

func boolean(field *bool) value { return scalar(kindBool, field, parseBool, nil) }

// negated is a boolean whose field holds the opposite.
func negated(field *bool) value {
	v := scalar(kindBool, field, func(s string) (bool, error) {
		b, err := parseBool(s)
		return !b, err
	}, nil)
	v.show = func() string { return strconv.FormatBool(!*field) }
	return v
}

func integer(field *int, low, high int) value {
	v := scalar(kindInt, field, parseInt, between(low, high))
	v.low, v.high = low, high
	return v
}

const unset = "unset"

// zeroUnset shows 0 as what it means.
func zeroUnset(v value) value {
	show := v.show
	v.show = func() string {
		if s := show(); s != "0" && s != "0s" && s != "" {
			return s
		}
		return unset
	}
	return v
}

func workers(field *int) value {
	v := integer(field, 1, math.MaxUint16)
	set := v.set
	v.set = func(s string) error {
		if strings.Index(s, "-") > 0 {
			return fmt.Errorf("%.40q is not a whole number; for a range, write its top in max-concurrency", s)
		}
		return set(s)
	}
	return v
}

func prefetch(field *int) value {
	v := zeroUnset(integer(field, 0, math.MaxUint16))
	number := v
	v.words = []string{"auto"}
	v.set = func(s string) error {
		if !strings.EqualFold(s, "auto") {
			return number.set(s)
		}
		*field = PrefetchAuto
		return nil
	}
	if *field == PrefetchAuto {
		v.show, v.check = func() string { return "auto" }, nil
	}
	return v
}

// retries counts the calls after the first into a field that counts them all.
func retries(attempts *int) value {
	return value{kind: kindInt, high: math.MaxInt, set: func(s string) error {
		var n int
		err := integer(&n, 0, math.MaxInt).set(s)
		if err == nil {
			*attempts = min(n, math.MaxInt-1) + 1
		}
		return err
	}}
}

func multiplier(field *float64) value {
	return scalar(kindNumber, field, func(s string) (float64, error) {
		f, err := strconv.ParseFloat(s, 64)
		if err != nil {
			return 0, fmt.Errorf("%.40q is not a number; write one like 2 or 1.5", s)
		}
		return f, nil
	}, between(1, math.MaxFloat64))
}

func duration(field *time.Duration, low time.Duration) value {
	return scalar(kindDuration, field, func(s string) (time.Duration, error) { return parseDuration(s, "ms") }, between(low, math.MaxInt64))
}

func heartbeat(field *time.Duration) value {
	return scalar(kindDuration, field, func(s string) (time.Duration, error) { return parseDuration(s, "s") }, func(d time.Duration) error {
		if 0 < d && d < time.Second { // it would be cut to 0, which takes the broker's minute
			return fmt.Errorf("%v is less than AMQP can ask for; write 1s or more", d)
		}
		return between(0, math.MaxUint16*time.Second)(d)
	})
}

func size(field *int) value { return scalar(kindSize, field, parseSize, between(1, math.MaxInt)) }

// choice takes the words in any spelling. A first word of "" allows an unset field.
func choice[T ~string](field *T, words ...T) value {
	var names []string
	for _, w := range words {
		if w != "" {
			names = append(names, string(w))
		}
	}
	v := scalar(kindChoice, field, func(s string) (T, error) { return respell(s, words), nil }, func(w T) error {
		if slices.Contains(words, w) {
			return nil
		}
		return fmt.Errorf("%.40q is not one of %s", w, strings.Join(names, ", "))
	})
	v.words = names
	return v
}

// respell returns the word that s spells, or else s.
func respell[T ~string](s string, words []T) T {
	for _, w := range words {
		if canonical(string(w)) == canonical(s) {
			return w
		}
	}
	return T(s)
}

func tlsVersion(field *string) value {
	v := choice(field, "TLSv1.2", "TLSv1.3")
	set := v.set
	v.set = func(s string) error {
		// Java's name for any version that both sides have.
		if strings.EqualFold(s, "TLS") {
			s = "TLSv1.2"
		}
		return set(s)
	}
	return v
}

func exchangeType(field *string) value {
	words := []string{"direct", "fanout", "topic", "headers"}
	v := scalar(kindText, field, func(s string) (string, error) { return respell(s, words), nil }, func(s string) error {
		if s == "" || slices.Contains(words, s) || strings.HasPrefix(s, "x-") {
			return checkShort(s)
		}
		return fmt.Errorf("%.40q is not one of %s, or a plugin's x- type", s, strings.Join(words, ", "))
	})
	v.words, v.show = words, func() string { return cmp.Or(*field, words[0]) }
	return v
}
