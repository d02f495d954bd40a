package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

// Validate reports every problem at once, one to a line, each with its key. It
// reads no file and makes no connection.
func (c Config) Validate() error {
	if reflect.ValueOf(c).IsZero() {
		return errors.New("the Config is empty; start from config.Default() or config.Load")
	}
	return c.problems().err()
}

// Validate reports what the broker would refuse in the queue. An empty name
// passes, as it asks the broker for one.
func (q Queue) Validate() error {
	var v validator
	v.queue("", q)
	return v.err()
}

// Validate reports what the broker would refuse in the exchange.
func (e Exchange) Validate() error {
	var v validator
	v.exchange("", e)
	return v.err()
}

const (
	simplePrefix   = "listener.simple."
	directPrefix   = "listener.direct."
	handlersPrefix = "listener.handlers."
)

type validator struct{ problems }

func (v *validator) fail(key, format string, args ...any) { v.add(place{}, key, format, args...) }

func (v *validator) check(key string, err error) {
	if err != nil {
		v.fail(key, "%v", err)
	}
}

func (v *validator) ranges(prefix string, keys []key) {
	for _, k := range keys {
		if k.check != nil {
			v.check(prefix+k.name, k.check())
		}
	}
}

func (c Config) problems() problems {
	var v validator
	v.ranges("", c.keys())
	if c.Host == "" && len(c.Addresses) == 0 {
		v.fail("host", "is empty; write the broker's host, or addresses")
	}
	for i, text := range c.Addresses {
		if a, err := parseAddress(text); err != nil || len(a.implied) > 0 {
			v.fail("addresses", "entry %d is not host:port; the account, virtual host and TLS have fields of their own", i+1)
		}
	}
	if c.SSL.CertFile != "" && c.SSL.KeyFile == "" {
		v.fail("ssl.cert-file", "needs its private key; write ssl.key-file too")
	}
	if c.SSL.KeyFile != "" && c.SSL.CertFile == "" {
		v.fail("ssl.key-file", "needs its certificate; write ssl.cert-file too")
	}
	v.listener(c.Listener, c.Topology)
	v.topology(c.Topology)
	return v.problems
}

// problems returns the settings' problems, with keys relative to their block.
func (s Settings) problems() problems {
	var v validator
	v.ranges("", s.keys())
	if s.MaxConcurrency > 0 && s.MaxConcurrency < s.Concurrency {
		v.fail("max-concurrency", "%d is below concurrency; write at least %d", s.MaxConcurrency, s.Concurrency)
	}
	name, each := "prefetch", s.Prefetch
	if s.BatchSize > each {
		name, each = "batch-size", s.BatchSize
	}
	if n := s.Workers(); n > 1 && each > math.MaxUint16/n {
		v.fail(name, "%d for each of %d workers is over AMQP's limit of 65535; write at most %d", each, n, math.MaxUint16/n)
	}
	if s.RequeueDelay.Initial > s.RequeueDelay.Max {
		v.fail("requeue-delay.max", "%v is below requeue-delay.initial; write at least %v", s.RequeueDelay.Max, s.RequeueDelay.Initial)
	}
	if s.Prefetch == PrefetchAuto && s.Exclusive {
		v.fail("prefetch", "auto resizes by starting a second consumer, which exclusive: true forbids; write a number")
	}
	return v.problems
}

func (v *validator) listener(l Listener, t Topology) {
	shared := l.Simple.problems()
	for _, p := range shared {
		v.fail(simplePrefix+p.key, "%s", p.text)
	}
	singleActive := map[string]bool{}
	for _, q := range t.Queues {
		singleActive[q.Name] = q.AllArguments()["x-single-active-consumer"] == true
	}
	for _, name := range slices.Sorted(maps.Keys(l.Handlers)) {
		h, s, prefix := l.Handlers[name], l.For(name), handlersPrefix+name+"."
		if name == "" {
			v.fail("listener.handlers", "a handler's name is empty")
		}
		if h.Settings != nil {
			for _, p := range s.problems() {
				if !slices.Contains(shared, p) {
					v.fail(prefix+p.key, "%s", p.text)
				}
			}
		}
		seen := map[string]bool{}
		for _, queue := range h.Queues {
			v.check(prefix+"queues", checkShort(queue))
			switch {
			case queue == "":
				v.fail(prefix+"queues", "a queue's name is empty")
			case seen[queue]:
				v.fail(prefix+"queues", "%q is listed twice; for more workers write concurrency", queue)
			case queue == s.DeadLetterQueue:
				v.fail(prefix+"dead-letter-queue", "%q is consumed by this handler, so failures would loop; name another queue", queue)
			case s.Prefetch == PrefetchAuto && singleActive[queue]:
				v.fail(prefix+"prefetch", "auto resizes by starting a second consumer, and %q has a single active one; write a number", queue)
			}
			seen[queue] = true
		}
	}
}

// item returns the prefix of the keys in a list's entry.
func item(list string, i int) string { return fmt.Sprintf("%s[%d].", list, i) }

func (v *validator) topology(t Topology) {
	seen := map[string]bool{}
	once := func(prefix, name string) {
		if seen[name] && name != "" {
			v.fail(prefix+"name", "%q is declared twice; join the two entries", name)
		}
		seen[name] = true
	}
	for i, e := range t.Exchanges {
		prefix := item("topology.exchanges", i)
		once(prefix, e.Name)
		v.exchange(prefix, e)
	}
	clear(seen)
	for i, q := range t.Queues {
		prefix := item("topology.queues", i)
		if q.Name == "" {
			v.fail(prefix+"name", "is missing; write the queue's name")
		}
		once(prefix, q.Name)
		v.queue(prefix, q)
	}
}

const reservedName = "%q starts with amq., which the broker reserves; write another name"

var builtInExchanges = []string{"amq.direct", "amq.fanout", "amq.topic", "amq.headers", "amq.match"}

func (v *validator) exchange(prefix string, e Exchange) {
	v.ranges(prefix, e.keys())
	if e.Name == "" {
		v.fail(prefix+"name", "is missing; write the exchange's name")
	}
	if strings.HasPrefix(e.Name, "amq.") && !slices.Contains(builtInExchanges, e.Name) {
		v.fail(prefix+"name", reservedName, e.Name)
	}
	v.arguments(prefix, e.Arguments, nil)
	v.bindings(prefix, e.Bindings)
}

func (v *validator) queue(prefix string, q Queue) {
	v.ranges(prefix, q.keys())
	if strings.HasPrefix(q.Name, "amq.") {
		v.fail(prefix+"name", reservedName, q.Name)
	}
	v.check(prefix+"message-ttl", checkMilliseconds(max(q.MessageTTL, 0)))
	all := q.AllArguments()
	if all["x-queue-type"] == string(Quorum) && (q.Transient || q.Exclusive || q.AutoDelete) {
		v.fail(prefix+"type", "a quorum queue is always durable and shared; remove durable: false, exclusive and auto-delete, or write classic")
	}
	if all["x-dead-letter-routing-key"] != nil && all["x-dead-letter-exchange"] == nil {
		v.fail(prefix+"dead-letter-routing-key", `needs dead-letter-exchange; write "" there for the default exchange`)
	}
	v.arguments(prefix, q.Arguments, q.typedArguments())
	v.bindings(prefix, q.Bindings)
}

func (v *validator) arguments(prefix string, free, typed Arguments) {
	for _, name := range slices.Sorted(maps.Keys(free)) {
		key := prefix + "arguments." + name
		v.check(key, checkShort(name))
		got, err := coerce(name, free[name])
		v.check(key, err)
		if want, ok := typed[name]; ok && err == nil && got != want {
			v.fail(key, "is %v here, but the queue's own key makes it %v; keep one of the two", got, want)
		}
	}
}

func (v *validator) bindings(prefix string, bindings []Binding) {
	for i, b := range bindings {
		prefix := item(prefix+"bindings", i)
		v.ranges(prefix, b.keys())
		if b.Exchange == "" {
			v.fail(prefix+"exchange", "is missing; name the source, which cannot be the default exchange")
		}
		v.arguments(prefix, b.Arguments, nil)
	}
}
