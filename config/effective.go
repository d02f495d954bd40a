package config

import (
	"fmt"
	"strings"
)

// Effective returns every setting in force as text, by its kebab-case key without
// the root. Host and port show as addresses. The password is masked unless
// showSecrets, and text that is not printable is quoted with Go's escapes.
func (c Config) Effective(showSecrets bool) map[string]string {
	out := listing{}
	out.keys("", c.keys())
	delete(out, "host")
	delete(out, "port")
	out.put("addresses", strings.Join(c.Endpoints(), ","))
	if showSecrets {
		out.put("password", string(c.Password))
	}
	out.keys(simplePrefix, c.Listener.Simple.keys())
	for name, h := range c.Listener.Handlers {
		s, prefix := c.Listener.For(name), handlersPrefix+name+"."
		out.keys(prefix, s.keys())
		if len(h.Queues) > 0 {
			out.put(prefix+"queues", strings.Join(h.Queues, ","))
		}
	}
	for _, e := range c.Topology.Exchanges {
		out.declared("topology.exchanges."+e.Name+".", e.keys(), e.Arguments, e.Bindings)
	}
	for _, q := range c.Topology.Queues {
		out.declared("topology.queues."+q.Name+".", q.keys(), q.Arguments, q.Bindings)
	}
	return out
}

type listing map[string]string

func (l listing) put(name, text string) { l[printable(name)] = printable(text) }

func (l listing) keys(prefix string, keys []key) {
	for _, k := range keys {
		if k.show != nil && k.name != "name" {
			l.put(prefix+k.name, k.show())
		}
	}
}

func (l listing) declared(prefix string, keys []key, args Arguments, bindings []Binding) {
	l.keys(prefix, keys)
	for name, v := range args {
		l.put(prefix+"arguments."+name, fmt.Sprint(v))
	}
	for i, b := range bindings {
		l.declared(item(prefix+"bindings", i), b.keys(), b.Arguments, nil)
	}
}
