// Package config turns a YAML file into a validated Config. It reads a Spring
// Boot application.yml as it was written: relaxed keys, placeholders, profiles
// and SPRING_RABBITMQ_* variables.
//
// Load, LoadFS and FromMap report all problems at once, each with its file, line
// and key. A Config built in code starts from Default.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"
)

const (
	maxFileSize  = 1 << 20
	maxKeyLength = 1024
	// maxDepth bounds nesting, of values and of placeholders.
	maxDepth = 64
	// maxExpansion bounds, in bytes, all that aliases, placeholders and dotted
	// names add to the files.
	maxExpansion = 32 << 20
)

// Load reads the YAML file at path, then the files of the active profiles beside
// it, then the SPRING_RABBITMQ_* variables. With an error, the Config holds only
// Warnings.
func Load(path string) (Config, error) {
	return load(func(name string) (fs.File, error) { return os.Open(name) }, path)
}

// LoadFS is Load for a file in fsys. PEM files are still read from the disk.
func LoadFS(fsys fs.FS, path string) (Config, error) { return load(fsys.Open, path) }

// FromMap is Load for a tree that the application has read itself, such as
// koanf's Raw or All. Its keys may be nested or dotted, and include the root.
// Placeholders and SPRING_RABBITMQ_* variables apply; profiles do not.
func FromMap(tree map[string]any) (Config, error) {
	l := newLoader()
	l.overlay(l.flatten("", l.fromValue(tree, 0)))
	return l.finish("")
}

func load(open func(string) (fs.File, error), path string) (Config, error) {
	if ext := strings.ToLower(filepath.Ext(path)); slices.Contains(otherFormats, ext) {
		return Config{}, problem{at: place{source: path}, text: "only YAML is read; convert this " + ext + " file to .yaml"}
	}
	l := newLoader()
	docs, err := l.read(open, path)
	if err != nil {
		return Config{}, err
	}
	// The documents with no gate choose the profiles, which choose the rest.
	l.overlay(slices.Concat(slices.DeleteFunc(slices.Clone(docs), gated)...))
	profiles, choosers := l.activeProfiles(), l.under(idLegacyProfile)
	l.overlay(l.open(docs, profiles))
	for _, profile := range profiles {
		for _, ext := range []string{".yaml", ".yml"} {
			docs, err := l.read(open, profilePath(path, profile, ext))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return Config{}, err
			}
			l.overlay(l.open(docs, profiles))
		}
		l.notRead(open, profilePath(path, profile, ".properties"))
	}
	l.notRead(open, strings.TrimSuffix(path, filepath.Ext(path))+".properties")
	l.lateProfiles(choosers)
	return l.finish(path)
}

var otherFormats = []string{".properties", ".json", ".toml", ".xml", ".ini", ".env", ".hcl"}

func profilePath(path, profile, ext string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + "-" + profile + ext
}

// loader holds the state of one load.
type loader struct {
	// entries holds every source's entries, in rising precedence.
	entries []entry
	// tree maps each id to the index of the entry that wins.
	tree           *koanf.Koanf
	errs, warnings problems
	// fatal ends the load, and is then its only error.
	fatal *problem
	spent int
	// trail is room for the placeholders being resolved.
	trail [maxDepth + 1]string
}

// Ids are flat and hold dots, so koanf gets a delimiter that it never meets.
func newLoader() *loader { return &loader{tree: koanf.New("\x00")} }

// layer is a koanf provider of ids and their entries' indexes.
type layer map[string]any

func (p layer) Read() (map[string]any, error) { return p, nil }
func (layer) ReadBytes() ([]byte, error)      { return nil, errors.ErrUnsupported }

func (l *loader) overlay(entries []entry) {
	if len(entries) == 0 {
		return
	}
	p := make(layer, len(entries))
	for _, e := range entries {
		p[e.id] = len(l.entries)
		l.entries = append(l.entries, e)
	}
	if err := l.tree.Load(p, nil); err != nil {
		l.stop(entries[0].at, "%v", err)
	}
}

func (l *loader) lookup(id string) (entry, bool) {
	// To koanf, "" names the whole tree.
	if id == "" {
		return entry{}, false
	}
	i, ok := l.tree.Get(id).(int)
	if !ok {
		return entry{}, false
	}
	return l.entries[i], true
}

// under returns the winning entries at or below prefix, in rising precedence,
// with ids relative to it.
func (l *loader) under(prefix string) (found []entry) {
	for i, e := range l.entries {
		if rest, ok := within(e.id, prefix); ok && l.tree.Get(e.id) == i {
			e.id = rest
			found = append(found, e)
		}
	}
	return found
}

func (l *loader) fail(e entry, format string, args ...any) {
	l.errs.add(e.at, e.written, format, args...)
}

func (l *loader) warn(e entry, format string, args ...any) {
	l.warnings.add(e.at, e.written, format, args...)
}

func (l *loader) stop(at place, format string, args ...any) {
	if l.fatal == nil {
		l.fatal = &problem{at: at, text: fmt.Sprintf(format, args...)}
	}
}

// spend charges n bytes to maxExpansion, and says whether the load may go on.
func (l *loader) spend(at place, n int, what string) bool {
	if l.spent += n; l.spent > maxExpansion {
		l.stop(at, "%s expand to more than %d MiB", what, maxExpansion>>20)
	}
	return l.fatal == nil
}

// read returns the entries of each of a file's documents.
func (l *loader) read(open func(string) (fs.File, error), path string) ([][]entry, error) {
	f, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	if len(data) > maxFileSize {
		return nil, problem{at: place{source: path}, text: "is over the limit of 1 MiB"}
	}
	var docs [][]entry
	for _, doc := range l.parse(path, data) {
		entries := l.flatten(path, doc)
		l.respelt(entries)
		docs = append(docs, entries)
	}
	return docs, nil
}

// respelt warns of a key that one document sets twice, in two spellings.
func (l *loader) respelt(doc []entry) {
	seen := map[string]entry{}
	for _, e := range doc {
		if _, ours := within(strings.TrimPrefix(e.id, "spring."), plainRoot); !ours {
			continue
		}
		if first, ok := seen[e.id]; ok && !first.value.empty() {
			l.overridden(first, e)
		}
		seen[e.id] = e
	}
}

// overridden warns, except of the environment overriding a file, which is how
// programs are deployed.
func (l *loader) overridden(loser, winner entry) {
	if winner.at.source != envSource || loser.at.source == envSource {
		l.warn(loser, "is overridden by %s; remove one of the two", winner.describe())
	}
}

func (e entry) describe() string {
	if e.at.source == "" {
		return e.written
	}
	return fmt.Sprintf("%s (%v)", e.written, e.at)
}

// notRead warns of a file that Spring Boot would have read too.
func (l *loader) notRead(open func(string) (fs.File, error), path string) {
	if f, err := open(path); err == nil {
		_ = f.Close()
		l.warnings.add(place{source: path}, "", "is not read; move any RabbitMQ settings in it to YAML")
	}
}

func (l *loader) finish(source string) (Config, error) {
	var c Config
	if l.fatal == nil {
		c = l.bind(source)
	}
	if l.fatal != nil {
		return Config{}, *l.fatal
	}
	for _, w := range l.warnings.sorted() {
		c.Warnings = append(c.Warnings, w.Error())
	}
	if len(l.errs) > 0 {
		return Config{Warnings: c.Warnings}, l.errs.sorted().err()
	}
	return c, nil
}

func (ps problems) sorted() problems {
	slices.SortStableFunc(ps, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.at.source, b.at.source), cmp.Compare(a.at.line, b.at.line))
	})
	return slices.Compact(ps)
}
