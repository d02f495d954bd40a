package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// node is a YAML value with aliases and merges resolved. A scalar keeps its
// text, as only its key knows its type.
type node struct {
	// kind is scalar, sequence or mapping, and 0 for null.
	kind yaml.Kind
	line int
	text string
	// quoted says that the scalar is text, whatever it looks like.
	quoted bool
	// literal text holds no placeholders.
	literal bool
	// flaw is an error that counts only if we read the value.
	flaw   string
	items  []*node
	fields []field
}

type field struct {
	key   string
	line  int
	value *node
}

func (n *node) empty() bool {
	return n.text == "" && n.flaw == "" && len(n.items) == 0 && len(n.fields) == 0
}

// nodeCost is about what a node takes in memory.
const nodeCost = 128

// parse returns the file's documents.
func (l *loader) parse(source string, data []byte) (docs []*node) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for l.fatal == nil {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			l.fatal = syntaxError(source, data, err)
			break
		}
		n := l.fromYAML(source, doc.Content[0], 0, false)
		if n.kind != yaml.MappingNode && !n.empty() {
			l.stop(place{source, n.line}, "is not a YAML mapping; only YAML is read, with lines like `key: value`")
		}
		docs = append(docs, n)
	}
	return docs
}

var (
	syntaxLine    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	syntaxHints   = [][2]string{
		{"cannot start any token", "indent with spaces, not tabs; quote a value that starts with @, % or `; replace a build's @token@ with its value or ${NAME}"},
		{"tab character", "indent with spaces, not tabs"},
		{"UTF-", "save the file as UTF-8"},
		{"Unicode", "save the file as UTF-8"},
		{"control characters", "save the file as UTF-8 text"},
		{"unknown escape", "write a backslash inside single quotes, not double ones"},
		{"", "check the indentation and the space after each colon, here and nearby, and quote a value that holds YAML's own characters"},
	}
)

func syntaxError(source string, data []byte, err error) *problem {
	at, text := place{source: source}, err.Error()
	if m := syntaxLine.FindStringSubmatch(text); m != nil {
		at.line, _ = strconv.Atoi(m[1])
		text = text[len(m[0]):]
	}
	if m := unknownAnchor.FindStringSubmatch(text); m != nil {
		// The anchor's name may be a password, so it is not repeated.
		if before, _, ok := bytes.Cut(data, []byte("*"+m[1])); ok {
			at.line = 1 + bytes.Count(before, []byte("\n"))
		}
		return &problem{at: at, text: "not valid YAML: an alias has no anchor; quote a value that starts with *"}
	}
	hint := syntaxHints[slices.IndexFunc(syntaxHints, func(h [2]string) bool { return strings.Contains(text, h[0]) })][1]
	if at.line == 0 && !strings.HasPrefix(hint, "save") {
		at.line = 1 // The parser leaves out the number of the first line.
	}
	return &problem{at: at, text: "not valid YAML: " + text + "; " + cmp.Or(pastingHint(data, at.line), hint)}
}

var lookalike = regexp.MustCompile(`^[ \w.-]*(:?[\x{a0}\x{3000}]|：)`)

// pastingHint names what copying from a page left on the line or the one before
// it, which is where the parser tends to notice.
func pastingHint(data []byte, line int) string {
	n := 0
	for text := range bytes.Lines(data) {
		switch n++; {
		case n < line-1 || n > line:
		case bytes.HasPrefix(text, []byte("```")):
			return "remove the Markdown fence"
		case lookalike.Match(text):
			return fmt.Sprintf("line %d has a no-break space, a wide space or a wide colon; write a plain one", n)
		}
	}
	return ""
}

func (l *loader) tooDeep(at place, depth int) bool {
	if depth > maxDepth {
		l.stop(at, "is nested more than %d deep, or holds itself", maxDepth)
	}
	return l.fatal != nil
}

func (l *loader) fromYAML(source string, y *yaml.Node, depth int, aliased bool) *node {
	n, at := &node{line: y.Line}, place{source, y.Line}
	if l.tooDeep(at, depth) || aliased && !l.spend(at, nodeCost+len(y.Value), "aliases") {
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		n = l.fromYAML(source, y.Alias, depth, true)
		n.line = y.Line
	case yaml.SequenceNode:
		n.kind = y.Kind
		for _, item := range y.Content {
			n.items = append(n.items, l.fromYAML(source, item, depth+1, aliased))
		}
	case yaml.MappingNode:
		n.kind, n.fields = y.Kind, l.fields(source, y, depth+1, aliased)
	default:
		if y.ShortTag() != "!!null" {
			n.kind, n.text = yaml.ScalarNode, y.Value
			n.quoted = y.Style != 0 && y.ShortTag() == "!!str"
		}
		// Unquoted, !secret is a tag and &secret an anchor, both with no value.
		if !strings.HasPrefix(y.ShortTag(), "!!") || y.Anchor != "" && y.Value == "" && y.Style == 0 {
			n.flaw = "starts with ! or &, which YAML takes for its own; put the value in quotes"
		}
	}
	return n
}

// fields returns a mapping's merged fields, then its own.
func (l *loader) fields(source string, y *yaml.Node, depth int, aliased bool) []field {
	var own, merged []field
	var bases []*node
	seen := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		k, v := l.fromYAML(source, pair[0], depth, aliased), l.fromYAML(source, pair[1], depth, aliased)
		at := place{source, k.line}
		switch {
		case l.fatal != nil:
			return nil
		case pair[0].ShortTag() == "!!merge" && v.kind == yaml.SequenceNode:
			bases = append(bases, v.items...)
		case pair[0].ShortTag() == "!!merge":
			bases = append(bases, v)
		case len(k.text) > maxKeyLength:
			l.stop(at, "has a key over %d bytes long", maxKeyLength)
		case strings.IndexFunc(k.text, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsSpace(r) }) == 0:
			l.stop(at, "is indented with a no-break or wide space, which YAML takes for part of the key; use plain spaces")
		case seen[k.text] != 0 && k.text != "":
			if !aliased {
				l.errs.add(at, k.text, "is repeated from line %d; join the two", seen[k.text])
			}
		default:
			key := cmp.Or(k.text, pair[0].Value) // A key may be spelt null.
			seen[key] = k.line
			own = append(own, field{key, k.line, v})
		}
	}
	for _, base := range bases {
		if base.kind != yaml.MappingNode && !aliased {
			l.errs.add(place{source, base.line}, "<<", "merges mappings only; write <<: *name")
		}
		for _, f := range base.fields {
			if seen[f.key] == 0 {
				seen[f.key] = f.line
				merged = append(merged, f)
			}
		}
	}
	return append(merged, own...)
}

// fromValue converts a tree of Go maps, slices and scalars.
func (l *loader) fromValue(v any, depth int) *node {
	n, r := &node{}, reflect.ValueOf(v)
	text, isScalar := scalarText(v)
	if l.tooDeep(place{}, depth) || !l.spend(place{}, nodeCost+len(text), "the map's values") {
		return n
	}
	switch {
	case isScalar:
		n.kind, n.text, n.quoted = yaml.ScalarNode, text, r.Kind() == reflect.String
	case r.Kind() == reflect.Slice:
		n.kind = yaml.SequenceNode
		for i := range r.Len() {
			n.items = append(n.items, l.fromValue(r.Index(i).Interface(), depth+1))
		}
	case r.Kind() == reflect.Map:
		n.kind = yaml.MappingNode
		for k, v := range r.Seq2() {
			key, _ := scalarText(k.Interface())
			n.fields = append(n.fields, field{key: key, value: l.fromValue(v.Interface(), depth+1)})
		}
		slices.SortFunc(n.fields, func(a, b field) int { return cmp.Compare(a.key, b.key) })
	case v != nil:
		n.flaw = fmt.Sprintf("is a %T; give a string, number, boolean, duration, slice or map", v)
	}
	return n
}
