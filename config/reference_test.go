package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the reference and the JSON Schema from the table of keys")

func readDoc(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func keepTrue(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		equal(t, os.WriteFile(path, []byte(want), 0o644), nil)
	} else if readDoc(t, path) != want {
		t.Errorf("%s is out of date; run go test ./config -update", path)
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	const path, marker = "../docs/configuration.md", "<!-- The rest is generated: go test ./config -update -->\n"
	prose, _, ok := strings.Cut(readDoc(t, path), marker)
	equal(t, ok, true)

	c := Default()
	s := &c.Listener.Simple
	all := slices.Concat(
		c.keys(),
		prefixed(simplePrefix, s.keys()),
		prefixed(directPrefix, s.directKeys()[:1]),
		prefixed(handlersPrefix+"NAME.", s.handlerKeys()[:1]),
		prefixed("topology.exchanges[].", new(Exchange).keys()),
		prefixed("topology.queues[].", new(Queue).keys()),
		prefixed("bindings[].", new(Binding).keys()),
	)
	// Honoured keys first, and topology's lists beside their entries.
	rank := func(k key) int {
		if !k.kind.honoured() {
			return 2
		} else if strings.HasPrefix(k.name, "topology") || strings.HasPrefix(k.name, "bindings") {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(all, func(a, b key) int { return rank(a) - rank(b) })

	var b strings.Builder
	b.WriteString("\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n")
	for _, k := range all {
		doc, ours := strings.CutPrefix(k.doc, "+")
		name, shown := "`"+k.name+"`", ""
		if ours || rank(k) == 1 {
			name += " +"
		}
		if shown = defaultOf(k); shown != "" {
			shown = "`" + shown + "`"
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", name, takes(k), shown, doc)
	}
	keepTrue(t, path, prose+marker+b.String())
}

func defaultOf(k key) string {
	switch {
	case k.name == "password":
		return string(Default().Password)
	case k.show == nil || k.show() == unset:
		return ""
	case k.kind == kindSize:
		n, _ := parseInt(k.show())
		return fmt.Sprintf("%dMB", n>>20)
	}
	return k.show()
}

func takes(k key) string {
	var forms []string
	switch {
	case k.kind == kindInt && k.high == math.MaxInt:
		forms = []string{fmt.Sprintf("%d or more", k.low)}
	case k.kind == kindInt:
		forms = []string{fmt.Sprintf("%d to %d", k.low, k.high)}
	case k.words == nil:
		forms = []string{string(k.kind)}
	}
	for _, word := range k.words {
		forms = append(forms, "`"+word+"`")
	}
	return strings.Join(forms, ", ")
}

type object = map[string]any

func ref(name string) object { return object{"$ref": "#/definitions/" + name} }

func TestSchemaIsCurrent(t *testing.T) {
	c := Default()
	root := block(false)
	addKeys(root, "", c.keys())
	listener := properties(properties(root)["listener"].(object))
	direct := c.Listener.Simple
	direct.MissingQueuesFatal = false
	listener["simple"], listener["direct"] = strictBlock(c.Listener.Simple.keys()), strictBlock(direct.directKeys())
	listener["handlers"] = object{
		"description":          "Entries by handler name.",
		"type":                 []string{"object", "null"},
		"additionalProperties": strictBlock(c.Listener.Simple.handlerKeys()),
	}
	entry := func(keys []key) object {
		o := strictBlock(keys)
		o["type"], o["required"] = "object", []string{keys[0].name}
		return o
	}
	data, err := json.MarshalIndent(object{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"title":   "springhare configuration",
		"type":    "object",
		"properties": object{
			plainRoot:  ref("root"),
			springRoot: ref("root"),
			"spring":   object{"properties": object{plainRoot: ref("root")}},
		},
		"definitions": object{
			"root":      root,
			"exchanges": entry(new(Exchange).keys()),
			"queues":    entry(new(Queue).keys()),
			"bindings":  entry(new(Binding).keys()),
		},
	}, "", " ")
	equal(t, err, nil)
	keepTrue(t, "../docs/springhare.schema.json", string(data)+"\n")
}

func properties(o object) object { return o["properties"].(object) }

func block(strict bool) object {
	o := object{"type": []string{"object", "null"}, "properties": object{}}
	if strict {
		// Relaxed and dotted spellings pass, and are left to springhare check.
		o["additionalProperties"], o["patternProperties"] = false, object{"[A-Z_.]": true}
	}
	return o
}

func strictBlock(keys []key) object {
	o := block(true)
	addKeys(o, simplePrefix, keys)
	return o
}

func addKeys(into object, prefix string, keys []key) {
	for _, k := range keys {
		o, path := into, strings.Split(k.name, ".")
		for _, name := range path[:len(path)-1] {
			if properties(o)[name] == nil {
				properties(o)[name] = block(isStrict(prefix + k.name))
			}
			o = properties(o)[name].(object)
		}
		leaf := path[len(path)-1]
		properties(o)[leaf] = keySchema(leaf, k)
	}
}

// anyCase returns a pattern for the words, as JSON Schema has no flags.
func anyCase(words ...string) string {
	var b strings.Builder
	for _, r := range strings.Join(words, "|") {
		if lower, upper := strings.ToLower(string(r)), strings.ToUpper(string(r)); lower != upper {
			b.WriteString("[" + lower + upper + "]")
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func keySchema(leaf string, k key) object {
	o := object{"description": strings.TrimPrefix(k.doc, "+")}
	// Any scalar may be empty, quoted or a placeholder.
	scalar := func(pattern string, types ...string) {
		o["type"], o["pattern"] = append(types, "string", "null"), `\$\{|^(`+pattern+`)?$`
	}
	switch k.kind {
	case kindText:
		o["type"] = []string{"string", "number", "boolean", "null"}
	case kindBool:
		scalar(anyCase("true", "false", "yes", "no", "on", "off"), "boolean")
	case kindInt:
		scalar(anyCase(append([]string{"-?[0-9_]+"}, k.words...)...), "integer")
		if o["minimum"] = k.low; k.high < math.MaxInt {
			o["maximum"] = k.high
		}
	case kindNumber:
		scalar("[0-9.]+", "number")
	case kindDuration:
		scalar("[-+]?([0-9_]+|[pP][0-9.dDtThHmMsS]+|([0-9.]+ ?("+anyCase("ns", "us", "ms", "s", "m", "h", "d")+"))+)", "integer")
	case kindSize:
		scalar("[0-9.]+ ?[kKmMgGtT]?[iI]?[bB]?", "integer")
	case kindChoice:
		scalar(strings.ReplaceAll(anyCase(k.words...), "-", "[-_]?"))
	case kindList:
		o["type"] = []string{"array", "string", "null"}
	case kindArguments:
		o["type"] = []string{"object", "null"}
	case kindEntries:
		o["type"], o["items"] = []string{"array", "null"}, ref(leaf)
	case kindRefused:
		o["type"], o["errorMessage"] = "null", k.doc
	default:
		o["description"], o["doNotSuggest"] = "Has no effect. "+k.doc, true
	}
	if k.words != nil {
		o["examples"] = k.words
	}
	if shown := defaultOf(k); shown != "" {
		o["default"] = shown
		if json.Valid([]byte(shown)) {
			o["default"] = json.RawMessage(shown)
		}
	}
	return o
}
