package memory

import (
	"reflect"
	"slices"
	"strings"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/message"
)

// The types of exchange.
const (
	direct  = "direct"
	fanout  = "fanout"
	topic   = "topic"
	headers = "headers"
)

type exchange struct {
	settings exchangeSettings
	bindings []broker.Binding
}

func (b *Broker) exchange(name string) (*exchange, error) {
	if x := b.exchanges[name]; x != nil {
		return x, nil
	}
	return nil, refuse(broker.NotFound, "NOT_FOUND - no exchange '%s'", name)
}

func routingKeys(p *broker.Publishing) []any {
	cc, _ := p.Headers["CC"].([]any)
	bcc, _ := p.Headers["BCC"].([]any)
	return slices.Concat([]any{p.RoutingKey}, cc, bcc)
}

// route returns the queues that get p, each once.
func (b *Broker) route(p *broker.Publishing) (queues []*queue) {
	add := func(name string) {
		if q := b.queues[name]; q != nil && !slices.Contains(queues, q) {
			queues = append(queues, q)
		}
	}
	var keys []string
	for _, key := range routingKeys(p) {
		if key, ok := key.(string); ok {
			keys = append(keys, key)
		}
	}
	visited := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if name == "" {
			for _, key := range keys {
				add(key)
			}
		}
		x := b.exchanges[name]
		if x == nil || visited[name] {
			return
		}
		visited[name] = true
		matched := false
		for _, bound := range x.bindings {
			if !slices.ContainsFunc(keys, func(key string) bool { return x.matches(bound, key, p.Headers) }) {
				continue
			}
			if matched = true; bound.ToExchange {
				visit(bound.Destination)
			} else {
				add(bound.Destination)
			}
		}
		if alternate, set := x.settings.alternate.(string); set && !matched {
			visit(alternate)
		}
	}
	visit(p.Exchange)
	return queues
}

func (x *exchange) matches(b broker.Binding, key string, h message.Headers) bool {
	switch x.settings.kind {
	case fanout:
		return true
	case topic:
		return matchesTopic(words(b.Key), words(key))
	case headers:
		return matchesHeaders(b.Arguments, h)
	}
	return b.Key == key
}

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

// matchesTopic goes back only to the latest #, so it is never exponential.
func matchesTopic(pattern, key []string) bool {
	p, hash, resume := 0, -1, 0
	for k := 0; k < len(key); {
		switch {
		case p < len(pattern) && pattern[p] == "#":
			hash, resume = p, k
			p++
		case p < len(pattern) && (pattern[p] == "*" || pattern[p] == key[k]):
			p, k = p+1, k+1
		case hash >= 0:
			resume++
			p, k = hash+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(word string) bool { return word != "#" })
}

const argMatch = "x-match"

func matchesHeaders(want map[string]any, h message.Headers) bool {
	mode, _ := want[argMatch].(string)
	mode, withX := strings.CutSuffix(mode, "-with-x")
	some, all := false, true
	for name, value := range want {
		if name == argMatch || strings.HasPrefix(name, "x-") && !withX {
			continue
		}
		got, present := h[name]
		equal := present && (value == nil || reflect.DeepEqual(widen(got), widen(value)))
		some, all = some || equal, all && equal
	}
	if mode == "any" {
		return some
	}
	return all
}

// widen makes values equal that differ only in their type on the wire.
func widen(v any) any {
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		return r.Int()
	case r.CanUint():
		return int64(r.Uint())
	}
	if raw, ok := v.([]byte); ok {
		return string(raw)
	}
	return v
}
