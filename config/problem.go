package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// place is where something was written: a line of a file, or a variable.
type place struct {
	source string
	line   int
}

func (p place) String() string {
	if p.line == 0 {
		return p.source
	}
	return p.source + ", line " + strconv.Itoa(p.line)
}

// problem is an error or a warning about one key.
type problem struct {
	at        place
	key, text string
}

func (p problem) Error() string {
	var b strings.Builder
	for _, part := range []string{p.at.String(), p.key} {
		if part != "" {
			b.WriteString(printable(part) + ": ")
		}
	}
	return b.String() + printable(p.text)
}

type problems []problem

func (ps *problems) add(at place, key, format string, args ...any) {
	*ps = append(*ps, problem{at, key, fmt.Sprintf(format, args...)})
}

func (ps problems) err() error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errors.Join(errs...)
}

// printable quotes text that a terminal or a log would not show as it is.
func printable(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}
