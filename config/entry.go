package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// entry is one key of a flattened source, with a scalar, a whole list or nothing.
type entry struct {
	// id is the canonical dotted name. A handler's name stands in it as written,
	// in brackets.
	id string
	// written is the name as the user spelt it.
	written string
	handler string
	at      place
	value   *node
}

const (
	springRoot = "spring.rabbitmq"
	plainRoot  = "rabbitmq"
)

// within returns the rest of a dotted id that is prefix, or lies under it.
func within(id, prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(id, prefix)
	if !ok || rest == "" {
		return "", ok
	}
	return strings.CutPrefix(rest, ".")
}

func join(prefix, name string) string {
	if prefix == "" {
		return name
	}
	return prefix + "." + name
}

// flatten turns any mix of nesting and dotted keys into entries.
func (l *loader) flatten(source string, doc *node) []entry {
	var out []entry
	var walk func(entry)
	walk = func(parent entry) {
		for _, f := range parent.value.fields {
			e := entry{written: join(parent.written, f.key), at: place{source, f.line}, value: f.value}
			if !l.spend(e.at, len(e.written), "nested keys") {
				return
			}
			e.id, e.handler = childID(parent, f)
			if len(f.value.fields) > 0 {
				walk(e)
			} else {
				out = append(out, e)
			}
		}
	}
	walk(entry{value: doc})
	return gatherLists(out)
}

var keySegment = regexp.MustCompile(`\[[^\[\]]*\]|[^.\[]+`)

// segments splits a key at its dots, except in Spring's [brackets].
func segments(key string) []string {
	if strings.Contains(key, "[") {
		if found := keySegment.FindAllString(key, -1); found != nil {
			return found
		}
	}
	return strings.Split(key, ".")
}

func childID(parent entry, f field) (id, handler string) {
	var b strings.Builder
	b.WriteString(parent.id)
	handler = parent.handler
	all := segments(f.key)
	for rest := all; len(rest) > 0; {
		inHandlers := strings.TrimPrefix(b.String(), "spring.")+"." == plainRoot+"."+handlersPrefix
		if b.Len() > 0 {
			b.WriteByte('.')
		}
		if !inHandlers {
			b.WriteString(canonical(rest[0]))
			rest = rest[1:]
			continue
		}
		ownKey := len(rest) == len(all)
		n := nameLength(rest, ownKey, f.value)
		handler, rest = strings.Join(rest[:n], "."), rest[n:]
		if ownKey && len(rest) == 0 {
			handler = f.key
		}
		if n == 1 && strings.HasPrefix(handler, "[") {
			handler = strings.TrimSuffix(handler[1:], "]")
		}
		b.WriteString("[" + handler + "]")
	}
	return b.String(), handler
}

// handlerTable is for looking names up, never for binding.
var handlerTable = sync.OnceValue(func() []key { return new(Settings).handlerKeys() })

// nameLength says how many segments are the handler's name. A key that opens a
// handler's block is all name; a longer dotted key ends in one of our keys.
func nameLength(rest []string, ownKey bool, v *node) int {
	block := v.kind == yaml.MappingNode
	if len(rest) == 1 || ownKey && (block || v.kind == 0) {
		return len(rest)
	}
	for n := max(1, len(rest)-2); n < len(rest); n++ {
		id := canonical(strings.Join(rest[n:], "."))
		if _, ok := find(handlerTable(), id); ok && !block || isGroup(handlerTable(), id) {
			return n
		}
	}
	if block || v.kind == 0 {
		return len(rest)
	}
	return len(rest) - 1
}

// gatherLists turns the keys name[0], name[1] and so on into one list.
func gatherLists(entries []entry) []entry {
	var out []entry
	lists := map[string]*node{}
	indexes := map[*node]int{}
	for _, e := range entries {
		open := strings.LastIndex(e.id, ".[")
		if open < 0 || !strings.HasSuffix(e.id, "]") || strings.HasSuffix(e.id[:open+1], handlersPrefix) {
			out = append(out, e)
			continue
		}
		index, err := strconv.Atoi(e.id[open+2 : len(e.id)-1])
		if err != nil {
			out = append(out, e)
			continue
		}
		item := e.value
		e.id = e.id[:open]
		if lists[e.id] == nil {
			e.value = &node{kind: yaml.SequenceNode, line: e.at.line}
			lists[e.id] = e.value
			out = append(out, e)
		}
		lists[e.id].items, indexes[item] = append(lists[e.id].items, item), index
	}
	for _, list := range lists {
		slices.SortStableFunc(list.items, func(a, b *node) int { return cmp.Compare(indexes[a], indexes[b]) })
	}
	return out
}
