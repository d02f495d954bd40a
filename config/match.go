package config

import (
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// fullTable lists every key under the root, except inside handlers and topology
// entries. It is for looking names up, never for binding.
var fullTable = sync.OnceValue(func() []key {
	var c Config
	return slices.Concat(c.keys(), prefixed(simplePrefix, c.Listener.Simple.keys()), prefixed(directPrefix, c.Listener.Simple.directKeys()))
})

func prefixed(prefix string, keys []key) []key {
	for i := range keys {
		keys[i].name = prefix + keys[i].name
	}
	return keys
}

// common drops the start that a key's name and an id share, and returns the rest
// of each.
func common(name, id string) (string, string) {
	for name != "" {
		if name[0] != '-' {
			if id == "" || id[0] != name[0] {
				break
			}
			id = id[1:]
		}
		name = name[1:]
	}
	return name, id
}

func find(keys []key, id string) (key, bool) {
	for _, k := range keys {
		if a, b := common(k.name, id); a == "" && b == "" {
			return k, true
		}
	}
	return key{}, false
}

// isGroup says whether id holds some of the keys.
func isGroup(keys []key, id string) bool {
	return id == "" || slices.ContainsFunc(keys, func(k key) bool {
		a, b := common(k.name, id)
		return b == "" && strings.HasPrefix(a, ".")
	})
}

// strictBlocks hold no keys of the application's own.
var strictBlocks = []string{"ssl", "template", "listener.simple", "listener.direct", "listener.handlers", "topology"}

func isStrict(id string) bool {
	return slices.ContainsFunc(strictBlocks, func(block string) bool {
		_, ok := within(id, block)
		return ok
	})
}

// maxSuggestions keeps a file of nothing but unknown keys quick.
const maxSuggestions = 200

// unknown reports an entry that is none of the keys.
func (b *binder) unknown(keys []key, e entry, strict bool) {
	// A typing slip can join a secret to its key, as in {password:secret}.
	if i := strings.LastIndex(e.written, ".") + 1; strings.ContainsAny(e.written[i:], ":=：") && e.value.empty() {
		e.written = e.written[:i+strings.IndexAny(e.written[i:], ":=：")]
		b.fail(e, "needs a colon and a space before its value")
		return
	}
	for _, k := range keys {
		if a, rest := common(k.name, e.id); a == "" && strings.HasPrefix(rest, ".") && k.kind.honoured() {
			b.fail(e, "%s %s", k.name, k.kind.shape())
			return
		}
	}
	group := isGroup(keys, e.id)
	if group && e.value.empty() {
		return
	}
	name, near := "", false
	if len(b.errs)+len(b.warnings) < maxSuggestions && len(e.id) < maxShort {
		name, near = nearest(keys, e.id)
	}
	switch {
	case group && (strict || e.id == ""):
		b.fail(e, "holds keys, not a value; write them below it, indented, with a space after each colon, such as %s", name)
	case strict && name != "":
		b.fail(e, "unknown key; did you mean %s?", name)
	case strict:
		b.fail(e, "unknown key")
	case near:
		b.warn(e, "unknown key, ignored; did you mean %s?", name)
	default:
		b.warn(e, "unknown key, ignored")
	}
}

func (k kind) honoured() bool { return k != kindIgnored && k != kindUnused && k != kindRefused }

// shape tells someone who wrote another shape what the key takes.
func (k kind) shape() string {
	switch k {
	case kindEntries:
		return "takes a list; start each entry with a dash, as in `- name: orders`"
	case kindList:
		return "takes a list or a comma-separated value, not keys"
	case kindArguments:
		return "takes a mapping, as in {x-name: value}"
	}
	return "takes a single value, not keys; check the indentation, and quote a value that starts with {"
}

// nearest returns the key most like id, and whether it is close enough to have
// been meant. A key in the wrong block counts as close.
func nearest(keys []key, id string) (name string, near bool) {
	closeEnough := min(2, len(id)/3)
	leaf := "." + id[strings.LastIndex(id, ".")+1:]
	best := -1
	for _, k := range keys {
		if k.kind == kindUnused {
			continue
		}
		other := canonical(k.name)
		if _, ok := within(other, id); ok || id == "" {
			return k.name, true
		}
		distance := levenshtein.ComputeDistance(drop(id, "."), drop(other, "."))
		score := distance
		switch {
		case distance <= closeEnough:
		case strings.HasSuffix("."+other, leaf) || strings.HasPrefix(other, id) || strings.HasSuffix(other, id) || strings.HasPrefix(id, other):
			score += 1000
		default:
			score += 2000
		}
		if best < 0 || score < best {
			name, best = k.name, score
		}
	}
	return name, best < 2000
}
