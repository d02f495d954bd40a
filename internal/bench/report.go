package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type column struct {
	title  string
	metric metric
}

var columns = []column{
	{"Per second", rate},
	{"CPU µs each", cpuEach},
	{"Allocs each", allocsEach},
	{"Bytes each", bytesEach},
	{"Peak MiB", peakMiB},
	{"p50 µs", p50},
	{"p99 µs", p99},
}

var idleColumns = []column{{"% of a core", coreShare}, {"Peak MiB", peakMiB}}

func printSetup(w io.Writer, broker string, o options) {
	fmt.Fprintf(w, "RabbitMQ %s, %s, %s/%s, %d CPUs. Rounds: %d. Scale: %g. Figures are medians; spread is the range of the rounds' throughput.\n",
		broker, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), o.rounds, o.scale)
}

func printLine(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

func printTable(w io.Writer, load workload, rows []row) {
	shown := columns
	if load.Count == 0 {
		shown = idleColumns
	}
	shown = slices.DeleteFunc(slices.Clone(shown), func(c column) bool {
		return !slices.ContainsFunc(rows, func(r row) bool { return usable(r.median(c.metric)) })
	})
	withSpread := load.Count > 0 && len(rows[0].samples) > 1

	fmt.Fprintf(w, "\n### %s (`%s`)\n\n", load.title, load.name)
	head := []string{"Contender"}
	for _, c := range shown {
		head = append(head, c.title)
	}
	if withSpread {
		head = append(head, "Spread")
	}
	printLine(w, head...)
	fmt.Fprintf(w, "|---|%s\n", strings.Repeat("--:|", len(head)-1))
	for _, r := range rows {
		cells := []string{r.name}
		for _, c := range shown {
			cells = append(cells, number(r.median(c.metric)))
		}
		if withSpread {
			cells = append(cells, fmt.Sprintf("%.0f%%", r.spread()))
		}
		printLine(w, cells...)
	}
}

func printTargets(w io.Writer, all results) {
	head := "\n### Targets\n\n| Workload | Target | Measured | Result |\n|---|---|---|---|\n"
	for _, t := range targets() {
		figures, met := t.judge(all)
		if figures == nil {
			continue
		}
		verdict := "**missed**"
		if met {
			verdict = "met"
		}
		fmt.Fprint(w, head)
		head = ""
		printLine(w, t.workload, t.goal, strings.Join(figures, "; "), verdict)
	}
}

func number(v float64) string {
	switch {
	case !usable(v):
		return "–"
	case v < 1:
		return fmt.Sprintf("%.3f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", v)
}
