package docs

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/template"
)

const (
	root   = "../.."
	module = "github.com/springhare/springhare/"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pages returns the text of every Markdown file, by its path.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".md" {
			var text []byte
			text, err = os.ReadFile(name)
			all[filepath.ToSlash(name)] = string(text)
		}
		return err
	}))
	return all
}

func samples(text, language string) (all []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		all = append(all, m[1])
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, text := range pages(t) {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "")
		for _, m := range regexp.MustCompile(`\]\(([^):#]+)[#)]`).FindAllStringSubmatch(prose, -1) {
			if _, err := os.Stat(path.Join(path.Dir(name), m[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestYAMLSamplesLoad(t *testing.T) {
	for name, text := range pages(t) {
		for _, sample := range samples(text, "yaml") {
			if strings.HasPrefix(sample, "apiVersion:") {
				must(t, yaml.Unmarshal([]byte(sample), new(yaml.Node)))
				continue
			}
			for _, m := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(sample, -1) {
				t.Setenv(m[1], "set")
			}
			cfg, err := config.LoadFS(fstest.MapFS{"sample.yaml": {Data: []byte(sample)}}, "sample.yaml")
			if err != nil || len(cfg.Warnings) > 0 {
				t.Errorf("%s: %v %q", name, err, cfg.Warnings)
			}
		}
	}
}

// imports are those that a sample may leave out.
var imports = []string{
	"context", "database/sql", "errors", "fmt", "log", "log/slog", "net", "net/http", "os", "strings", "testing", "testing/synctest", "time",
	"go.uber.org/fx", "go.uber.org/fx/fxtest",
	module + "config", module + "container", module + "container/containertest", module + "container/telemetry",
	module + "listener", module + "message", module + "template",
}

// complete turns a sample of declarations into a file.
func complete(t *testing.T, sample string) string {
	if strings.HasPrefix(sample, "package ") {
		return sample
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", "package sample\n"+sample, parser.SkipObjectResolution)
	must(t, err)
	used := map[string]bool{}
	ast.Inspect(file, func(n ast.Node) bool {
		if s, ok := n.(*ast.SelectorExpr); ok {
			used[fmt.Sprint(s.X)] = true
		}
		return true
	})
	head := "package sample\n"
	for _, name := range imports {
		if used[path.Base(name)] && !strings.Contains(sample, `"`+name+`"`) {
			head += fmt.Sprintf("import %q\n", name)
		}
	}
	return head + sample
}

// build compiles files as packages of the module in dir, without writing there.
func build(t *testing.T, dir string, files map[string]string, out string) {
	dir, err := filepath.Abs(dir)
	must(t, err)
	scratch, overlay := t.TempDir(), map[string]string{}
	args := []string{"build", "-C", dir, "-overlay", filepath.Join(scratch, "overlay.json"), "-o", out}
	for name, text := range files {
		source := filepath.Join(scratch, name+".go")
		must(t, os.WriteFile(source, []byte(text), 0o600))
		overlay[filepath.Join(dir, name, "sample.go")] = source
		args = append(args, "./"+name)
	}
	data, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	must(t, err)
	must(t, os.WriteFile(args[4], data, 0o600))
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestGoSamplesCompile(t *testing.T) {
	byModule := map[string]map[string]string{root: {}, root + "/container/telemetry": {}}
	for name, text := range pages(t) {
		for i, sample := range samples(text, "go") {
			dir := root
			if strings.Contains(sample, "telemetry.") {
				dir += "/container/telemetry"
			}
			byModule[dir][fmt.Sprint("sample", strings.NewReplacer(root, "", "/", "_", ".", "_").Replace(name), i)] = complete(t, sample)
		}
	}
	for dir, files := range byModule {
		if len(files) == 0 {
			t.Fatalf("found no sample for %s", dir)
		}
		build(t, dir, files, os.DevNull)
	}
}

func TestTheReadmesWorkerRuns(t *testing.T) {
	b, queue := rig.Broker(t), rig.Name(t)
	readme := strings.ReplaceAll(pages(t)[root+"/README.md"], "work.queue", queue)
	dir := t.TempDir()
	build(t, root, map[string]string{"worker": samples(readme, "go")[0]}, dir)
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(samples(readme, "yaml")[0]), 0o600))
	out, err := os.Create(filepath.Join(dir, "out"))
	must(t, err)
	defer out.Close()
	worker := exec.CommandContext(t.Context(), filepath.Join(dir, "worker"))
	worker.Dir, worker.Stdout, worker.Stderr = dir, out, out
	worker.Env = append(os.Environ(), "SPRING_RABBITMQ_ADDRESSES="+b.URL())
	must(t, worker.Start())
	printed := func() string { text, _ := os.ReadFile(out.Name()); return string(text) }
	rig.Eventually(t, "the worker to consume", func() bool { return strings.Contains(printed(), "consuming") })

	tp, err := template.New(b.Config(), template.WithLogger(rig.NewLog(t).Logger()))
	must(t, err)
	must(t, tp.ConvertAndSend(t.Context(), "", queue, "hello"))
	must(t, tp.Close(t.Context()))
	rig.Eventually(t, "the message", func() bool { return strings.Contains(printed(), "got hello") })
	must(t, worker.Process.Signal(os.Interrupt))
	if err := worker.Wait(); err != nil || strings.ContainsAny(printed(), "\x1b") || strings.Contains(printed(), "WRN") {
		t.Errorf("%v\n%s", err, printed())
	}
}
