package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// text returns the entry's scalar with placeholders resolved, or reports why not.
func (l *loader) text(e entry) (string, bool) {
	s, err := l.resolve(e, e.value, l.trail[:0])
	if err != nil {
		l.fail(e, "%v", err)
	}
	return s, err == nil
}

// list returns the items of a YAML list or of a comma-separated scalar.
func (l *loader) list(e entry) (items []string) {
	var parts []string
	if e.value.kind != yaml.SequenceNode {
		s, _ := l.text(e)
		parts = strings.Split(s, ",")
	}
	for _, n := range e.value.items {
		s, _ := l.text(e.child("", n.line, n))
		parts = append(parts, s)
	}
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			items = append(items, part)
		}
	}
	return items
}

// child returns the entry of a value inside a list.
func (e entry) child(suffix string, line int, n *node) entry {
	return entry{written: e.written + suffix, at: place{e.at.source, line}, value: n}
}

// resolve returns n's text on behalf of e. The trail holds the names being resolved.
func (l *loader) resolve(e entry, n *node, trail []string) (string, error) {
	switch {
	case n.flaw != "":
		return "", errors.New(n.flaw)
	case n.kind == yaml.SequenceNode || n.kind == yaml.MappingNode:
		return "", errors.New("takes a single value; put it in quotes if it starts with [ or {")
	case n.literal:
		return n.text, nil
	}
	return l.expand(e, n.text, trail)
}

var errExpansion = errors.New("placeholders expand too far")

// expand replaces each ${name} and ${name:default}. As in Spring, \${ is plain
// text, and so is a ${ that never closes.
func (l *loader) expand(e entry, s string, trail []string) (string, error) {
	if len(trail) > maxDepth {
		return "", fmt.Errorf("placeholders are nested more than %d deep", maxDepth)
	}
	if len(trail) > 0 && !l.spend(e.at, nodeCost+len(s), "placeholders") {
		return "", errExpansion
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(s, "${")
		if plain, escaped := strings.CutSuffix(before, `\`); found && escaped {
			out.WriteString(plain + "${")
			s = rest
			continue
		}
		end := outsideBraces(rest, '}')
		if end < 0 {
			return out.String() + s, nil
		}
		v, err := l.placeholder(e, rest[:end], trail)
		if err != nil {
			return "", err
		}
		if !l.spend(e.at, len(v), "placeholders") {
			return "", errExpansion
		}
		out.WriteString(before)
		out.WriteString(v)
		s = rest[end+1:]
	}
}

// outsideBraces returns the index of the first c that no pair of braces holds.
func outsideBraces(s string, c byte) int {
	depth := 0
	for i := range len(s) {
		switch {
		case s[i] == c && depth == 0:
			return i
		case s[i] == '{':
			depth++
		case s[i] == '}':
			depth--
		}
	}
	return -1
}

func (l *loader) placeholder(e entry, body string, trail []string) (string, error) {
	name, fallback, colon := body, "", outsideBraces(body, ':')
	if colon >= 0 {
		name, fallback = body[:colon], body[colon+1:]
	}
	nested := append(trail, "")
	name, err := l.expand(e, name, nested)
	if err != nil {
		return "", err
	}
	name = strings.TrimSpace(name)
	if v, ok := l.variable(e, name); ok {
		return v, nil
	}
	if target, ok := l.lookup(canonical(name)); ok {
		if slices.Contains(trail, target.id) {
			return "", fmt.Errorf("${%s} refers back to itself; break the cycle", name)
		}
		return l.resolve(e, target.value, append(trail, target.id))
	}
	if colon < 0 {
		return "", fmt.Errorf("${%s} is not set; set that variable or key, or write ${%[1]s:default}", name)
	}
	if strings.HasPrefix(fallback, "-") && strings.Trim(fallback, "-0123456789") != "" {
		l.warn(e, "the default of ${%s} starts with a dash; the form is ${NAME:default}, not the shell's ${NAME:-default}", name)
	}
	return l.expand(e, fallback, nested)
}

// variable looks name up in the environment, as written and in Spring's spellings.
func (l *loader) variable(e entry, name string) (string, bool) {
	if v, ok := os.LookupEnv(name); ok {
		return v, true
	}
	upper := strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
	for _, spelling := range []string{drop(upper, "-"), strings.ReplaceAll(upper, "-", "_")} {
		v, ok := os.LookupEnv(spelling)
		if ok && strings.HasPrefix(spelling, "RABBITMQ_") {
			l.warn(e, "${%s} does not read %s, as Kubernetes sets such names; write ${%[2]s} to read it", name, spelling)
		} else if ok {
			return v, true
		}
	}
	return "", false
}
