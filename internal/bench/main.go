// Command bench measures springhare beside a plain amqp091-go loop, Watermill
// and the Go CDK, on the broker that SPRINGHARE_BROKER names.
//
// Each measurement runs in a fresh child process, so its CPU, allocations and
// memory are one contender's alone. The parent fills the queues beforehand and
// checks them afterwards. Contenders take turns within a round, and each figure
// is the median of the rounds.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/springhare/springhare/internal/rig"
)

type options struct {
	run, only       *regexp.Regexp
	rounds          int
	scale           float64
	cpuProfile, out string
}

func main() {
	serveIfChild()
	o := options{run: new(regexp.Regexp), only: new(regexp.Regexp)}
	flag.TextVar(o.run, "run", regexp.MustCompile("."), "run the workloads that match this `regexp`")
	flag.TextVar(o.only, "only", regexp.MustCompile("."), "run the contenders that match this `regexp`")
	flag.IntVar(&o.rounds, "rounds", 3, "how often to measure each contender")
	flag.Float64Var(&o.scale, "scale", 1, "multiply every message count by this `factor`")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write the merged CPU profile of springhare's runs to this `file`")
	flag.StringVar(&o.out, "out", "", "write performance.svg and results.md into this `folder`")
	list := flag.Bool("list", false, "list the workloads and their contenders")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || !(o.scale > 0 && o.scale <= maxScale) {
		fmt.Fprintf(os.Stderr, "bench takes only flags; -rounds must be at least 1, and -scale above 0 and at most %d\n", maxScale)
		os.Exit(2)
	}

	chosen := choose(workloads(), o)
	if *list {
		for _, w := range chosen {
			fmt.Printf("%s: %s\n", w.name, w.title)
			for _, c := range w.contenders {
				fmt.Printf("\t%s\n", c.name)
			}
		}
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	_, err := bench(ctx, chosen, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(all []workload, o options) (chosen []workload) {
	for _, w := range all {
		w.contenders = slices.DeleteFunc(w.contenders, func(c contender) bool { return !o.only.MatchString(c.name) })
		if o.run.MatchString(w.name) && len(w.contenders) > 0 {
			chosen = append(chosen, w)
		}
	}
	return chosen
}

// bench measures the workloads and prints their tables. A workload with a
// failed run has no results at all, lest a target be judged without its best peer.
func bench(ctx context.Context, chosen []workload, o options, out, progress io.Writer) (results, error) {
	if len(chosen) == 0 {
		return nil, errors.New("nothing matches -run and -only; -list shows the names")
	}
	if o.out != "" {
		if err := os.MkdirAll(o.out, 0o755); err != nil {
			return nil, err
		}
	}
	endpoint, err := rig.FromEnv()
	if err != nil {
		return nil, fmt.Errorf("%w; make bench starts a broker", err)
	}
	p, err := newParent(endpoint, o, progress)
	if err != nil {
		return nil, err
	}
	defer p.close()

	var page bytes.Buffer
	out = io.MultiWriter(out, &page)
	printSetup(out, p.brokerVersion(), o)
	all := results{}
	var errs []error
	for _, w := range chosen {
		rows, err := p.measure(ctx, w)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w.name, err))
			continue
		}
		all[w.name] = rows
		printTable(out, w, rows)
	}
	printTargets(out, all)
	if o.out != "" {
		errs = append(errs,
			os.WriteFile(filepath.Join(o.out, "results.md"), page.Bytes(), 0o644),
			os.WriteFile(filepath.Join(o.out, "performance.svg"), chart(all), 0o644))
	}
	return all, errors.Join(append(errs, p.writeProfile())...)
}
