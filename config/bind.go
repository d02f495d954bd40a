package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// binder fills a Config from the entries under its root.
type binder struct {
	*loader
	cfg Config
	// origins holds the entry that set each key, by the name that validation uses.
	origins map[string]entry
	// blocks holds where each block of keys starts, for a key that is missing.
	blocks map[string]place
	direct bool
}

// setting is an entry with the key that it names.
type setting struct {
	key
	entry
}

func (l *loader) bind(source string) Config {
	root, ok := l.root()
	if !ok {
		l.errs.add(place{source: source}, "", "there is no spring.rabbitmq or rabbitmq block, or only in a profile that is not active; write rabbitmq: with host: indented below it")
		return Config{}
	}
	l.otherSources()
	l.overlay(l.environment(root))

	b := binder{loader: l, cfg: Default(), origins: map[string]entry{}, blocks: map[string]place{}}
	var general, listener []setting
	var handlers []entry
	keys := b.cfg.keys()
	for _, e := range l.under(root) {
		if k, ok := find(keys, e.id); ok {
			general = append(general, setting{k, e})
		} else if k, ok := find(fullTable(), e.id); ok {
			listener = append(listener, setting{k, e})
		} else if strings.HasPrefix(e.id, handlersPrefix+"[") {
			handlers = append(handlers, e)
		} else if e.id+"." != handlersPrefix {
			b.unknown(fullTable(), e, isStrict(e.id))
		} else if !e.value.empty() {
			b.fail(e, "holds an entry for each handler's name, as in orders: {queues: [orders.placed]}")
		}
	}
	b.general(general)
	b.listener(listener)
	b.handlers(handlers)
	b.validate(source, root)
	return b.cfg
}

var placeholderName = regexp.MustCompile(`\$\{([^${}:]+)`)

// root chooses the root, and refuses our keys under both.
func (l *loader) root() (string, bool) {
	isOurs := func(e entry) bool {
		_, ok := find(fullTable(), e.id)
		return ok || strings.HasPrefix(e.id, handlersPrefix)
	}
	spring, plain := l.under(springRoot), l.under(plainRoot)
	first := slices.IndexFunc(spring, isOurs)
	if first < 0 {
		if len(spring) > 0 && !slices.ContainsFunc(plain, isOurs) {
			return springRoot, true
		}
		return plainRoot, len(plain) > 0
	}
	// A key that feeds a placeholder is the application's own, whatever its name.
	referenced := map[string]bool{}
	for _, e := range l.entries {
		for _, n := range append([]*node{e.value}, e.value.items...) {
			for _, m := range placeholderName.FindAllStringSubmatch(n.text, -1) {
				referenced[canonical(m[1])] = true
			}
		}
	}
	for _, e := range plain {
		if isOurs(e) && !referenced[plainRoot+"."+e.id] {
			l.fail(e, "settings are under both roots, here and in %s; move this one under spring.rabbitmq", spring[first].describe())
		}
	}
	return springRoot, true
}

// otherSources warns of the places where Spring Boot would have found more settings.
func (l *loader) otherSources() {
	if e, ok := l.lookup("spring.config.import"); ok && !e.value.empty() {
		l.warn(e, "imports are not followed; any RabbitMQ settings in them must be in this file or the environment")
	}
	if name := "SPRING_APPLICATION_JSON"; strings.Contains(os.Getenv(name), plainRoot) {
		l.warn(envEntry(name, ""), "is not read; use %s* variables", envPrefix)
	}
}

// synonyms maps the keys that set another key's field.
var synonyms = strings.NewReplacer("max-retries", "max-attempts", "consumers-per-queue", "concurrency")

// set binds one scalar, or answers a key that is not honoured. It reports
// whether the field was set.
func (b *binder) set(prefix string, s setting) bool {
	switch {
	case s.kind == kindRefused && !s.entry.value.empty():
		b.fail(s.entry, "%s", s.doc)
	case s.kind == kindUnused:
		b.warn(s.entry, "is not used. %s", s.doc)
	}
	if s.set == nil {
		return false
	}
	text, ok := b.text(s.entry)
	if s.kind != kindText {
		// As in Spring, an empty value leaves the default.
		text = strings.TrimSpace(text)
		ok = ok && text != ""
	}
	if !ok {
		return false
	}
	if err := s.set(text); err != nil {
		b.fail(s.entry, "%v", err)
		return false
	}
	name := prefix + synonyms.Replace(s.name)
	if earlier, ok := b.origins[name]; ok {
		b.overridden(earlier, s.entry)
	}
	b.note(name, s.entry)
	return true
}

func (b *binder) note(name string, e entry) {
	b.origins[name] = e
	for block := parent(name); block != ""; block = parent(block) {
		if _, ok := b.blocks[block]; ok {
			break
		}
		b.blocks[block] = e.at
	}
}

func parent(name string) string { return name[:max(0, strings.LastIndex(name, "."))] }

// match pairs a strict block's entries with its keys.
func (b *binder) match(keys []key, entries []entry) (settings []setting) {
	for _, e := range entries {
		if k, ok := find(keys, e.id); ok {
			settings = append(settings, setting{k, e})
		} else {
			b.unknown(keys, e, true)
		}
	}
	return settings
}

// validate adds the problems of the finished Config, each where its key was written.
func (b *binder) validate(source, root string) {
	failed := map[place]bool{}
	for _, p := range b.errs {
		failed[p.at] = true
	}
	for _, p := range b.cfg.problems() {
		e, ok := b.origins[p.key]
		if !ok {
			e = entry{written: root + "." + p.key, at: place{source: source}}
			for block := parent(p.key); block != "" && !ok; block = parent(block) {
				var at place
				if at, ok = b.blocks[block]; ok {
					e.at = at
				}
			}
			// A key that is missing because it could not be read has its error already.
			if failed[e.at] && e.at.line > 0 {
				continue
			}
		}
		b.fail(e, "%s", p.text)
	}
}
