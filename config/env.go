package config

import (
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	envPrefix = "SPRING_RABBITMQ_"
	envSource = "environment"
)

// envEntry returns a variable as an entry. Its value is taken as it is, so that
// a generated password may hold anything.
func envEntry(name, text string) entry {
	return entry{written: name, at: place{source: envSource}, value: &node{kind: yaml.ScalarNode, text: text, literal: true}}
}

// environment returns the SPRING_RABBITMQ_* variables as entries under root. A
// variable's name has lost its dots and dashes, so it is matched without them.
func (l *loader) environment(root string) []entry {
	squash := func(s string) string { return drop(canonical(s), ".") }
	ids, handlers := map[string]string{}, map[string]string{}
	for _, k := range fullTable() {
		ids[squash(k.name)] = canonical(k.name)
	}
	for _, e := range l.under(root + ".listener.handlers") {
		handlers[squash(e.handler)] = e.handler
	}
	var entries []entry
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, text, _ := strings.Cut(pair, "=")
		rest, ok := strings.CutPrefix(name, envPrefix)
		if !ok {
			continue
		}
		e, index := envEntry(name, text), ""
		words := strings.Split(strings.ToLower(strings.Trim(rest, "_")), "_")
		if last := words[len(words)-1]; len(words) > 1 && strings.Trim(last, "0123456789") == "" {
			words, index = words[:len(words)-1], ".["+last+"]"
		}
		id, known := ids[strings.Join(words, "")]
		if !known {
			id = strings.Join(words, ".")
		}
		if strings.HasPrefix(id, handlersPrefix) {
			var rest string
			e.handler, rest = splitHandler(words[2:], handlers)
			id = handlersPrefix + "[" + e.handler + "]" + rest
		}
		e.id = root + "." + id + index
		entries = append(entries, e)
	}
	return gatherLists(entries)
}

// splitHandler divides a variable's words into a handler's name and a key. The
// name is one from the file if any fits, else the words in lower case with dots.
func splitHandler(words []string, handlers map[string]string) (name, id string) {
	for n := 1; n < len(words); n++ {
		for _, k := range handlerTable() {
			if drop(k.name, ".-") != strings.Join(words[n:], "") {
				continue
			}
			if known, ok := handlers[strings.Join(words[:n], "")]; ok {
				return known, "." + canonical(k.name)
			}
			if id == "" {
				name, id = strings.Join(words[:n], "."), "."+canonical(k.name)
			}
		}
	}
	if id == "" {
		return words[0], strings.TrimSuffix("."+strings.Join(words[1:], "."), ".")
	}
	return name, id
}
