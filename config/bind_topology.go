package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// bindList binds each entry of a list of mappings.
func bindList[T any](b *binder, name string, list entry, bind func(prefix string, fields []entry) T) (out []T) {
	if list.value.kind != yaml.SequenceNode && !list.value.empty() {
		b.fail(list, "%s", kindEntries.shape())
	}
	for i, n := range list.value.items {
		e := list.child(fmt.Sprintf("[%d]", i), n.line, n)
		b.blocks[parent(item(name, i))] = e.at
		if n.kind != yaml.MappingNode {
			b.fail(e, "is not a mapping; write its keys, as in {name: orders}, or {exchange: orders, key: placed} for a binding")
		}
		fields := make([]entry, len(n.fields))
		for j, f := range n.fields {
			fields[j] = e.child("."+f.key, f.line, f.value)
			fields[j].id = canonical(f.key)
			if head, rest, ok := strings.Cut(f.key, "."); ok && canonical(head) == "arguments" {
				fields[j] = e.child("."+head, f.line, &node{kind: yaml.MappingNode, fields: []field{{rest, f.line, f.value}}})
				fields[j].id = "arguments"
			}
		}
		out = append(out, bind(item(name, i), fields))
	}
	return out
}

// fill binds the keys of one exchange, queue or binding.
func (b *binder) fill(prefix string, keys []key, fields []entry, args *Arguments, bindings *[]Binding) {
	for _, s := range b.match(keys, fields) {
		switch {
		case s.entry.value.kind == 0 && s.entry.value.empty():
		case s.name == "arguments":
			b.arguments(prefix, s.entry, args)
		case s.name == "bindings":
			*bindings = bindList(b, prefix+s.name, s.entry, b.binding)
		default:
			if s.name == "routing-key" {
				s.name = "key"
			}
			b.set(prefix, s)
		}
	}
}

func (b *binder) exchange(prefix string, fields []entry) (e Exchange) {
	b.fill(prefix, e.keys(), fields, &e.Arguments, &e.Bindings)
	return e
}

func (b *binder) binding(prefix string, fields []entry) (binding Binding) {
	b.fill(prefix, binding.keys(), fields, &binding.Arguments, nil)
	return binding
}

func (b *binder) queue(prefix string, fields []entry) (q Queue) {
	b.fill(prefix, q.keys(), fields, &q.Arguments, &q.Bindings)
	// A written 0 means something to the broker, and the field's 0 sends nothing.
	for name, zero := range map[string]bool{"message-ttl": q.MessageTTL == 0, "max-length": q.MaxLength == 0} {
		if _, written := b.origins[prefix+name]; written && zero && q.Arguments["x-"+name] == nil {
			q.Arguments.put("x-"+name, int64(0))
		}
	}
	return q
}

func (a *Arguments) put(name string, v any) {
	if *a == nil {
		*a = Arguments{}
	}
	(*a)[name] = v
}

func (b *binder) arguments(prefix string, e entry, args *Arguments) {
	if e.value.kind != yaml.MappingNode {
		b.fail(e, "%s", kindArguments.shape())
	}
	for _, f := range e.value.fields {
		name := f.key
		if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
			name = name[1 : len(name)-1]
		}
		arg, before := e.child("."+f.key, f.line, f.value), len(b.errs)
		_, known := argumentKinds[name]
		// Validation reports a value that does not fit.
		v, _ := coerce(name, b.argument(arg, known))
		if len(b.errs) == before {
			args.put(name, v)
			b.origins[prefix+"arguments."+name] = arg
		}
	}
}

var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// argument types a free value by its looks, unless asText. Only a number that
// is unquoted and plainly written is one: 007 and 1e3 stay text.
func (b *binder) argument(e entry, asText bool) any {
	switch n := e.value; {
	case n.kind == yaml.SequenceNode:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = b.argument(e.child("", item.line, item), false)
		}
		return items
	case n.kind == yaml.MappingNode:
		table := make(map[string]any, len(n.fields))
		for _, f := range n.fields {
			table[f.key] = b.argument(e.child("", f.line, f.value), false)
		}
		return table
	case n.kind == 0 && n.empty():
		return nil
	}
	text, _ := b.text(e)
	switch {
	case asText || e.value.quoted:
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return strings.EqualFold(text, "true")
	case plainNumber.MatchString(text):
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if f, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(text, ".") {
			return f
		}
	}
	return text
}
