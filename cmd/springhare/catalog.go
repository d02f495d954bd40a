package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/policy"
)

// catalog is what a configuration says about its queues. It does no I/O.
type catalog struct {
	cfg config.Config
	// handlers holds the settings of the handler entries on each queue.
	handlers map[string][]config.Settings
	// queues are those under topology or named by a handler entry, sorted.
	queues []string
}

func catalogOf(cfg config.Config) catalog {
	c := catalog{cfg: cfg, handlers: map[string][]config.Settings{}}
	for name, entry := range cfg.Listener.Handlers {
		queues := entry.Queues
		if len(queues) == 0 {
			queues = []string{name}
		}
		for _, queue := range queues {
			c.handlers[queue] = append(c.handlers[queue], cfg.Listener.For(name))
		}
		c.queues = append(c.queues, queues...)
	}
	for _, q := range cfg.Topology.Queues {
		c.queues = append(c.queues, q.Name)
	}
	c.queues = distinct(c.queues)
	return c
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// companions returns where a queue's messages may wait for a retry, and where
// they may end when given up. Handlers that share a queue can differ in both.
func (c catalog) companions(queue string) (retry, deadLetter []string) {
	settings := c.handlers[queue]
	if settings == nil {
		settings = []config.Settings{policy.SettingsOf(c.cfg.Listener, queue)}
	}
	for _, s := range settings {
		q := policy.For(c.cfg.Topology, s, queue, false)
		for _, w := range q.WaitingQueues() {
			retry = append(retry, w.Name)
		}
		deadLetter = append(deadLetter, q.Parking.Name)
	}
	return distinct(retry), distinct(append(deadLetter, c.behindExchange(queue)...))
}

// sources returns the configured queues whose messages may end in deadLetter.
func (c catalog) sources(deadLetter string) []string {
	return slices.DeleteFunc(slices.Clone(c.queues), func(queue string) bool {
		_, targets := c.companions(queue)
		return !slices.Contains(targets, deadLetter)
	})
}

func (c catalog) isDeadLetterQueue(name string) bool {
	return strings.HasSuffix(name, ".dlq") || name == c.cfg.Listener.Simple.DeadLetterQueue || len(c.sources(name)) > 0
}

// behindExchange returns the dead-letter queues that a queue's dead-letter
// exchange leads to. Such an exchange also serves to delay and to retry, and
// taking a work queue for a dead-letter queue would let purge empty it. So a
// delay queue has none, and a queue that is handled or passes messages on is none.
func (c catalog) behindExchange(queue string) []string {
	q, _ := c.cfg.Topology.Queue(queue)
	args := q.AllArguments()
	exchange, ok := args["x-dead-letter-exchange"].(string)
	if !ok || args["x-message-ttl"] != nil && c.handlers[queue] == nil {
		return nil
	}
	var targets []string
	if key, ok := args["x-dead-letter-routing-key"].(string); ok {
		targets = c.route(exchange, []string{key}, map[string]bool{})
	} else { // A message keeps its own key, which the queue's bindings suggest.
		keys := []string{queue}
		for _, b := range q.Bindings {
			keys = append(keys, b.Key)
		}
		if targets = c.route(exchange, keys, map[string]bool{}); targets == nil {
			targets = c.route(exchange, nil, map[string]bool{})
		}
	}
	return slices.DeleteFunc(targets, func(name string) bool {
		target, _ := c.cfg.Topology.Queue(name)
		passesOn := target.AllArguments()["x-dead-letter-exchange"] != nil
		return !strings.HasSuffix(name, ".dlq") && (passesOn || c.handlers[name] != nil)
	})
}

// route returns the queues that one of keys, or for nil any key, reaches from an
// exchange. A direct exchange is read as a topic one with no wildcards.
func (c catalog) route(exchange string, keys []string, seen map[string]bool) (queues []string) {
	if exchange == "" {
		return slices.Clone(keys)
	}
	if seen[exchange] {
		return nil
	}
	seen[exchange] = true
	kind := strings.TrimPrefix(exchange, "amq.")
	for _, e := range c.cfg.Topology.Exchanges {
		if e.Name == exchange {
			kind = e.Type
		}
	}
	takes := func(b config.Binding) bool {
		return b.Exchange == exchange &&
			(keys == nil || kind == "fanout" || kind == "headers" || slices.ContainsFunc(keys, topic(b.Key)))
	}
	for _, q := range c.cfg.Topology.Queues {
		if slices.ContainsFunc(q.Bindings, takes) {
			queues = append(queues, q.Name)
		}
	}
	for _, e := range c.cfg.Topology.Exchanges {
		if slices.ContainsFunc(e.Bindings, takes) {
			queues = append(queues, c.route(e.Name, keys, seen)...)
		}
	}
	return queues
}

// topic returns the test for a binding key with * and # as words.
func topic(pattern string) func(key string) bool {
	expr := "^"
	for word := range strings.SplitSeq(pattern, ".") {
		switch word {
		case "#":
			expr += `(\.[^.]*)*`
		case "*":
			expr += `\.[^.]*`
		default:
			expr += `\.` + regexp.QuoteMeta(word)
		}
	}
	return func(key string) bool {
		matched, _ := regexp.MatchString(expr+"$", "."+key) // only invalid UTF-8 fails
		return matched
	}
}
