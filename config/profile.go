package config

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	maxProfiles = 100

	idOnProfile     = "spring.config.activate.onprofile"
	idOnPlatform    = "spring.config.activate.oncloudplatform"
	idLegacyProfile = "spring.profiles"
)

// activeProfiles returns the profiles in rising precedence, with groups expanded.
func (l *loader) activeProfiles() []string {
	var profiles []string
	var add func(id string)
	addName := func(e entry, name string) {
		switch {
		case slices.Contains(profiles, name):
		case len(profiles) == maxProfiles:
			l.stop(e.at, "more than %d profiles are active", maxProfiles)
		case strings.ContainsAny(name, `/\`):
			l.fail(e, "%q is not a profile's name, as it holds a slash", name)
		default:
			if strings.HasPrefix(name, "@") {
				l.warn(e, "%q is a build token that was never replaced; set SPRING_PROFILES_ACTIVE", name)
			}
			profiles = append(profiles, name)
			add("spring.profiles.group." + canonical(name))
		}
	}
	add = func(id string) {
		e, ok := l.lookup(id)
		name := strings.ToUpper(strings.ReplaceAll(id, ".", "_"))
		if text := os.Getenv(name); text != "" {
			e, ok = envEntry(name, text), true
		}
		if ok {
			for _, name := range l.list(e) {
				addName(e, name)
			}
		}
	}
	add("spring.profiles.include")
	add("spring.profiles.active")
	if len(profiles) == 0 {
		add("spring.profiles.default")
	}
	if len(profiles) == 0 {
		addName(entry{}, "default")
	}
	return profiles
}

// lateProfiles warns of a choice of profiles that was not among the choosers.
func (l *loader) lateProfiles(choosers []entry) {
	for _, id := range []string{"active", "include"} {
		e, ok := l.lookup(idLegacyProfile + "." + id)
		if ok && !slices.ContainsFunc(choosers, func(c entry) bool { return c.value == e.value }) {
			l.warn(e, "is not used in a profile's own document or file; write spring.profiles.group in the main one")
		}
	}
}

// isGate also takes in a gate that is misspelt or misplaced.
func isGate(e entry) bool {
	_, activate := within(e.id, "spring.config.activate")
	misplaced := strings.HasPrefix(e.id, "spring.") && strings.HasSuffix(e.id, ".onprofile")
	return (activate || misplaced || e.id == idLegacyProfile) && !e.value.empty()
}

func gated(doc []entry) bool { return slices.ContainsFunc(doc, isGate) }

// open returns the entries of the documents whose gates all pass.
func (l *loader) open(docs [][]entry, profiles []string) (entries []entry) {
	for _, doc := range docs {
		if slices.ContainsFunc(doc, func(e entry) bool { return isGate(e) && !l.passes(e, profiles) }) {
			continue
		}
		entries = append(entries, doc...)
	}
	return entries
}

func (l *loader) passes(gate entry, profiles []string) bool {
	switch gate.id {
	case idOnProfile, idLegacyProfile:
		return l.matches(gate, profiles)
	case idOnPlatform:
		if strings.EqualFold(gate.value.text, "kubernetes") && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
			return true
		}
		l.warn(gate, "this document is skipped: only kubernetes is detected, by KUBERNETES_SERVICE_HOST")
	default:
		l.warn(gate, "this document is skipped, as its gate is not understood; write spring.config.activate.on-profile")
	}
	return false
}

// matches says whether any of the gate's expressions holds. In the older
// spring.profiles, every negated one must hold instead.
func (l *loader) matches(gate entry, profiles []string) bool {
	var wanted, found, vetoed bool
	for _, text := range l.list(gate) {
		ok, err := evaluate(text, profiles)
		if err != nil {
			l.fail(gate, "%.80q is not a profile expression; write names with !, & and |, and parentheses where & meets |", text)
		}
		if gate.id == idLegacyProfile && strings.HasPrefix(text, "!") {
			vetoed = vetoed || !ok
		} else {
			wanted, found = true, found || ok
		}
	}
	return !vetoed && (found || !wanted)
}

var (
	expressionToken = regexp.MustCompile(`[!&|()]|[^!&|()\s]+`)
	errExpression   = errors.New("malformed profile expression")
)

// expression evaluates Spring's profile syntax as it reads it.
type expression struct {
	tokens, profiles []string
	malformed        bool
}

func evaluate(text string, profiles []string) (bool, error) {
	x := expression{tokens: expressionToken.FindAllString(text, -1), profiles: profiles}
	result := x.chain(0)
	if x.malformed || len(x.tokens) > 0 {
		return false, errExpression
	}
	return result, nil
}

func (x *expression) take(token string) bool {
	ok := len(x.tokens) > 0 && x.tokens[0] == token
	if ok {
		x.tokens = x.tokens[1:]
	}
	return ok
}

// chain reads operands joined by one kind of operator.
func (x *expression) chain(depth int) bool {
	result := x.operand(depth)
	if len(x.tokens) > 0 && x.tokens[0] == "&" {
		for x.take("&") {
			result = x.operand(depth) && result
		}
		return result
	}
	for x.take("|") {
		result = x.operand(depth) || result
	}
	return result
}

func (x *expression) operand(depth int) bool {
	switch {
	case depth > maxDepth || len(x.tokens) == 0 || strings.ContainsAny(x.tokens[0], "&|)"):
		x.malformed = true
		return false
	case x.take("!"):
		return !x.operand(depth + 1)
	case x.take("("):
		result := x.chain(depth + 1)
		x.malformed = !x.take(")") || x.malformed
		return result
	}
	name := x.tokens[0]
	x.tokens = x.tokens[1:]
	return slices.Contains(x.profiles, name)
}
