package config

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf16"

	"github.com/knadh/koanf/v2"
)

func loadText(text string) (Config, error) {
	return LoadFS(fstest.MapFS{"app.yaml": {Data: []byte(text)}}, "app.yaml")
}

func mustLoad(t *testing.T, text string) Config {
	t.Helper()
	c, err := loadText(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// TestCases runs testdata/*.cases. A case starts at "=== name" and is the text
// of app.yaml, then "#> " lines:
//
//	file NAME       the text that follows is this file
//	env NAME=value  set the variable
//	key = value     the setting in force
//	warning TEXT    a warning has this text, and there are no other warnings
//	error TEXT      the same for errors
//	never TEXT      no warning or error has this text
func TestCases(t *testing.T) {
	for name, text := range readCases(t) {
		t.Run(name, func(t *testing.T) {
			files, file := fstest.MapFS{"app.yaml": {}}, "app.yaml"
			want := map[string][]string{}
			for line := range strings.Lines(text) {
				directive, ok := strings.CutPrefix(strings.TrimSpace(line), "#> ")
				verb, rest, _ := strings.Cut(directive, " ")
				switch {
				case !ok:
					files[file].Data = append(files[file].Data, line...)
				case verb == "file":
					file, files[rest] = rest, &fstest.MapFile{}
				case verb == "env":
					name, value, _ := strings.Cut(rest, "=")
					t.Setenv(name, value)
				case verb == "warning" || verb == "error" || verb == "never":
					want[verb] = append(want[verb], rest)
				default:
					want["setting"] = append(want["setting"], directive)
				}
			}
			c, err := LoadFS(files, "app.yaml")
			var errs []string
			if err != nil {
				errs = strings.Split(err.Error(), "\n")
			} else {
				equal(t, c.Validate(), nil)
			}
			wantLines(t, "error", errs, want["error"], want["never"])
			wantLines(t, "warning", c.Warnings, want["warning"], want["never"])
			settings := c.Effective(true)
			for _, line := range want["setting"] {
				key, value, _ := strings.Cut(line, " =")
				if got, ok := settings[key]; !ok || got != strings.TrimSpace(value) {
					t.Errorf("%s is %q; want %s", key, got, line)
				}
			}
		})
	}
}

func readCases(t testing.TB) map[string]string {
	t.Helper()
	dir := os.DirFS("testdata")
	paths, _ := fs.Glob(dir, "*.cases")
	cases := map[string]string{}
	for _, path := range paths {
		data, err := fs.ReadFile(dir, path)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range regexp.MustCompile(`(?m)^=== `).Split(string(data), -1)[1:] {
			name, text, _ := strings.Cut(c, "\n")
			cases[name] = text
		}
	}
	if len(cases) == 0 {
		t.Fatal("no cases in testdata")
	}
	return cases
}

func wantLines(t *testing.T, what string, got, want, never []string) {
	t.Helper()
	all := strings.Join(got, "\n")
	if len(got) != len(want) {
		t.Errorf("%d of %s, want %d:\n%s", len(got), what, len(want), all)
	}
	for _, text := range want {
		if !strings.Contains(all, text) {
			t.Errorf("no %s has %q:\n%s", what, text, all)
		}
	}
	for _, text := range never {
		if strings.Contains(all, text) {
			t.Errorf("%s has %q:\n%s", what, text, all)
		}
	}
}

func TestEmptyRootIsDefault(t *testing.T) { equal(t, mustLoad(t, "rabbitmq:\n"), Default()) }

func TestDocumentedFilesLoad(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readDoc(t, "../docs/configuration.md"), -1)
	equal(t, len(blocks) > 0, true)
	t.Setenv("MQ_PASSWORD", "x")
	for _, block := range blocks {
		equal(t, mustLoad(t, block[1]).Warnings, nil)
	}
	demo, err := Load("../config.yaml")
	equal(t, err, nil)
	equal(t, demo.Listener.Handlers, map[string]Handler{"fast": {Queues: []string{"work.queue"}}, "slow": {Queues: []string{"work.queue"}}})
}

func TestSavedOnWindows(t *testing.T) {
	const clean = "rabbitmq:\n  # 连接\n  password: pä55\n  port: 5673\n"
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	want := mustLoad(t, clean)
	equal(t, mustLoad(t, windows), want)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		data, err := binary.Append(nil, order, utf16.Encode([]rune(windows)))
		equal(t, err, nil)
		equal(t, mustLoad(t, string(data)), want)
	}
	_, err := loadText("rabbitmq:\n  password: p\xe455\n")
	wantError(t, err, "save the file as UTF-8")
	_, err = loadText("rabbitmq:\n\u00a0\u00a0host: mq\n")
	wantError(t, err, "line 2", "no-break")
}

func TestPastedFromAPage(t *testing.T) {
	for text, want := range map[string]string{
		"rabbitmq:\n  host:\u00a0mq\n  port: 1\n": "line 2 has a no-break space",
		"rabbitmq:\n  host：mq\n  port: 1\n":       "line 2 has",
		"```yaml\nrabbitmq:\n```\n":               "Markdown fence",
		"rabbitmq.host: ｍｑ":                       "in ASCII",
	} {
		_, err := loadText(text)
		wantError(t, err, want)
	}
}

func TestMissingFileAndOtherFormats(t *testing.T) {
	_, err := Load("testdata/absent.yaml")
	equal(t, errors.Is(err, fs.ErrNotExist), true)
	wantError(t, err, "absent.yaml")
	_, err = Load("application.properties")
	wantError(t, err, "only YAML")
}

func TestHandlersAndTopologyValues(t *testing.T) {
	c := mustLoad(t, `
rabbitmq:
  listener:
    simple: {prefetch: 3}
    handlers:
      bare:
      braces: {}
      listed: {queues: "a, b", force-stop: true}
      own: {concurrency: 2}
  topology:
    queues:
      - name: q
        message-ttl: 0
        dead-letter-exchange: ""
        arguments: {x-expires: "60000", x-dead-letter-routing-key: 12}
        bindings:
          - exchange: e
            arguments: {n: 7, quoted: "7", zip: 007, f: 1.5, b: TRUE, void: , nested: {a.b: [1, x]}}
`)
	own := c.Listener.Simple
	own.Concurrency = 2
	equal(t, c.Listener.Handlers, map[string]Handler{"bare": {}, "braces": {}, "listed": {Queues: []string{"a", "b"}}, "own": {Settings: &own}})
	equal(t, c.Topology.Queues[0].AllArguments(), Arguments{
		"x-message-ttl": int64(0), "x-dead-letter-exchange": "", "x-expires": int64(60000), "x-dead-letter-routing-key": "12",
	})
	equal(t, c.Topology.Queues[0].Bindings[0].Arguments, Arguments{
		"n": int64(7), "quoted": "7", "zip": "007", "f": 1.5, "b": true, "void": nil, "nested": map[string]any{"a.b": []any{int64(1), "x"}},
	})
}

func TestFromMapMatchesTheFile(t *testing.T) {
	want := mustLoad(t, `
rabbitmq:
  addresses: a:1,b:2
  password: s3cret
  connection-timeout: 2s
  listener.handlers:
    work.queue: {prefetch: 4, retry: {enabled: true}}
    idle.one: {}
  topology.queues: [{name: q, arguments: {x-max-length: 10000000}}]
`)
	k := koanf.New(".")
	equal(t, k.Load(layer{
		"other": func() {},
		"spring": object{"rabbitmq": object{
			"addresses": []string{"a:1", "b:2"}, "password": Secret("s3cret"), "connectionTimeout": 2 * time.Second,
			"listener": object{"handlers": object{
				"work.queue": object{"prefetch": uint8(4), "retry": map[any]any{"enabled": true}},
				"idle.one":   object{},
			}},
			"topology": object{"queues": []object{{"name": "q", "arguments": object{"x-max-length": 1e7}}}},
		}},
	}, nil), nil)
	for _, tree := range []object{k.Raw(), k.All()} {
		got, err := FromMap(tree)
		equal(t, err, nil)
		equal(t, got, want)
	}

	_, err := FromMap(object{"rabbitmq.port": 70000, "rabbitmq.host": struct{}{}})
	wantError(t, err, "rabbitmq.port: 70000", "rabbitmq.host: is a struct")
	_, err = FromMap(nil)
	wantError(t, err, "no spring.rabbitmq or rabbitmq")
}
