package config

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func lines(n int, format string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.NewReplacer("#", fmt.Sprint(i), "^", fmt.Sprint(i+1)).Replace(format) + "\n")
	}
	return b.String()
}

// allocated stands in for time, which a busy machine would blur.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLimits(t *testing.T) {
	const root = "rabbitmq:\n  password: "
	for name, c := range map[string]struct{ text, want string }{
		"size":                {root + strings.Repeat("x", maxFileSize), "1 MiB"},
		"alias explosion":     {"a0: &a0 [x]\n" + lines(40, "a^: &a^ [*a#, *a#, *a#]") + root + "x", "aliases expand"},
		"merge explosion":     {"a0: &a0 {x: 1}\n" + lines(25, "a^: &a^ {<<: [*a#, *a#, *a#]}") + root + "x", "aliases expand"},
		"alias cycle":         {"a: &a [*a]", "nested more than 64"},
		"merge cycle":         {"a: &a {<<: *a}", "nested more than 64"},
		"deep values":         {"a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 64"},
		"very deep values":    {"a: " + strings.Repeat("[", 500_000), "max depth"},
		"long key":            {"? " + strings.Repeat("a.", 100_000) + "\n: 1", "over 1024 bytes"},
		"placeholder cycle":   {"a: ${b}\nb: ${a}\n" + root + "${a}", "refers back to itself"},
		"placeholder blow-up": {"k50: x\n" + lines(50, "k#: ${k^}${k^}") + root + "${k0}", "placeholders expand"},
		"empty blow-up":       {"k50:\n" + lines(50, "k#: ${k^}${k^}") + root + "${k0}", "placeholders expand"},
		"deep placeholders":   {root + strings.Repeat("${no:", 1000) + strings.Repeat("}", 1000), "nested more than 64"},
		"deep gate":           {root + "x\n---\nspring.profiles: '" + strings.Repeat("(", 10_000) + "'", "not a profile expression"},
		"many profiles":       {root + "x\nspring.profiles.active:\n" + lines(101, "- p#"), "more than 100 profiles"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			if used := allocated(func() { _, err = loadText(c.text) }); used > 4*maxExpansion {
				t.Errorf("allocated %d MiB", used>>20)
			}
			wantError(t, err, c.want)
		})
	}
	cyclic := map[string]any{}
	cyclic["rabbitmq"] = cyclic
	_, err := FromMap(cyclic)
	wantError(t, err, "holds itself")

	equal(t, len(mustLoad(t, root+strings.Repeat("x", maxFileSize-len(root))).Password), maxFileSize-len(root))
}

func largeFile(n int) string {
	return "rabbitmq:\n  listener.handlers:\n" + lines(n, "    h#: {queues: [q#], prefetch: 2}") +
		"  topology.queues:\n" + lines(n, "  - {name: q#, type: quorum, message-ttl: 1h, bindings: [{exchange: e, key: k#}]}")
}

func TestCostGrowsWithTheFile(t *testing.T) {
	for name, file := range map[string]func(int) string{
		"topology":     largeFile,
		"documents":    func(n int) string { return lines(n, "---\nrabbitmq.listener.handlers.h#.prefetch: 1") },
		"unknown keys": func(n int) string { return "rabbitmq:\n" + lines(n, "  own#: 1") },
	} {
		small, large := file(500), file(4000)
		a, b := allocated(func() { mustLoad(t, small) }), allocated(func() { mustLoad(t, large) })
		if b > 12*a {
			t.Errorf("%s: 8 times the file allocated %d times as much", name, b/a)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{5, 500, 5000} {
		text := largeFile(n)
		b.Run(fmt.Sprintf("queues=%d", n), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := loadText(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// checkAnyFile holds for all input: no panic, nothing unprintable comes out, and
// what loads is valid.
func checkAnyFile(t *testing.T, text string) {
	c, err := loadText(text)
	out := c.Warnings
	if err != nil {
		out = append(out, strings.Split(err.Error(), "\n")...)
	} else if err := c.Validate(); err != nil {
		t.Fatalf("%q loads, but is not valid: %v", text, err)
	}
	for key, value := range c.Effective(true) {
		out = append(out, key, value)
	}
	for _, line := range out {
		if printable(line) != line {
			t.Fatalf("%q gives unprintable %q", text, line)
		}
	}
}

func TestMutatedFiles(t *testing.T) {
	cases := readCases(t)
	names := slices.Sorted(maps.Keys(cases))
	pieces := strings.Split("${|}|:|: |.|[|]|[0]|{|,|@|/|%|-|_|!|&|*|(|\n|\n  |\"|\"\\e[2J\"|\u202e|~|0|99999999999999999999|PT|d|<<: |---\n", "|")
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := cases[names[rng.IntN(len(names))]]
		text, _, _ = strings.Cut(text, "#> ")
		for range 1 + rng.IntN(3) {
			at := rng.IntN(len(text) + 1)
			text = text[:at] + pieces[rng.IntN(len(pieces))] + text[min(len(text), at+rng.IntN(4)):]
		}
		checkAnyFile(t, text)
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range readCases(f) {
		f.Add(text)
	}
	f.Fuzz(checkAnyFile)
}
