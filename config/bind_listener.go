package config

import "strings"

func (b *binder) listenerType(e entry) {
	text, _ := b.text(e)
	switch canonical(strings.TrimSpace(text)) {
	case "", "simple":
	case "direct":
		b.direct = true
	case "stream":
		b.fail(e, "the stream listener is not supported; write simple, which consumes over AMQP")
	default:
		b.fail(e, "%.40q is not one of simple, direct", text)
	}
}

// listener binds the block that listener.type picks.
func (b *binder) listener(settings []setting) {
	s := &b.cfg.Listener.Simple
	prefix, keys, other := simplePrefix, s.keys(), "direct"
	if b.direct {
		prefix, keys, other = directPrefix, s.directKeys(), "simple"
		s.MissingQueuesFatal = false
	}
	for _, found := range settings {
		if id, ok := strings.CutPrefix(found.id, prefix); ok {
			k, _ := find(keys, id)
			b.listenerKey(simplePrefix, s, setting{k, found.entry})
		} else {
			b.warn(found.entry, "is not used unless listener.type is %s", other)
		}
	}
}

func (b *binder) listenerKey(prefix string, into *Settings, s setting) bool {
	if !b.set(prefix, s) {
		return false
	}
	if s.name == "prefetch" && into.Prefetch == 0 {
		if b.direct {
			b.warn(s.entry, "0 is unlimited in Spring, which can pull a whole queue into memory, so it is taken as unset")
		} else {
			into.Prefetch = 1
		}
	}
	return true
}

func (b *binder) handlers(entries []entry) {
	if len(entries) == 0 {
		return
	}
	var names []string
	byName := map[string][]entry{}
	for _, e := range entries {
		if byName[e.handler] == nil {
			names = append(names, e.handler)
			b.blocks[handlersPrefix+e.handler] = e.at
		}
		e.id, _ = within(e.id, handlersPrefix+"["+e.handler+"]")
		byName[e.handler] = append(byName[e.handler], e)
	}
	// One table serves every handler, bound to a scratch copy.
	var scratch Settings
	keys := scratch.handlerKeys()
	b.cfg.Listener.Handlers = make(map[string]Handler, len(names))
	for _, name := range names {
		scratch = b.cfg.Listener.Simple
		b.cfg.Listener.Handlers[name] = b.handler(handlersPrefix+name+".", &scratch, b.match(keys, byName[name]))
	}
}

func (b *binder) handler(prefix string, into *Settings, settings []setting) (h Handler) {
	overrides := false
	for _, s := range settings {
		if s.name == "queues" {
			h.Queues = b.list(s.entry)
			b.note(prefix+s.name, s.entry)
		} else if b.listenerKey(prefix, into, s) {
			overrides = true
		}
	}
	own, ownConcurrency := b.origins[prefix+"concurrency"]
	if _, ownMax := b.origins[prefix+"max-concurrency"]; ownConcurrency && !ownMax && into.MaxConcurrency > 0 {
		if into.MaxConcurrency > into.Concurrency {
			b.warn(own, "is overridden by listener.simple.max-concurrency, so %d workers run; write max-concurrency here too", into.MaxConcurrency)
		}
		into.MaxConcurrency = into.Workers()
	}
	if overrides {
		h.Settings = new(*into)
	}
	return h
}
