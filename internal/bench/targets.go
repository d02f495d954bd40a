package main

import (
	"cmp"
	"fmt"
	"strings"
)

// target is met if any of its checks is.
type target struct {
	workload, goal string
	checks         []check
}

// check bounds the ratio of one of our medians to the best of some others.
type check struct {
	metric metric
	// subject is our contender; "" is the usual one.
	subject string
	// against picks the others; nil bounds our figure itself. They are in the
	// same workload unless elsewhere names another.
	against   func(contender) bool
	elsewhere string
	// One of the bounds is set.
	atLeast, atMost float64
}

func peers(c contender) bool { return c.role == peer }

func named(name string) func(contender) bool {
	return func(c contender) bool { return c.name == name }
}

func prefixed(prefix string) func(contender) bool {
	return func(c contender) bool { return strings.HasPrefix(c.name, prefix) }
}

// linear is how much more a message may cost at ten times the size.
const linear = 1.25

func targets() (all []target) {
	add := func(workload, goal string, checks ...check) { all = append(all, target{workload, goal, checks}) }
	beat := func(m metric, by float64) check { return check{metric: m, against: peers, atLeast: by} }
	keepUp := check{metric: rate, against: prefixed(plain), atLeast: 1}

	for _, w := range []string{"drain-classic-1", "drain-classic-16", "drain-quorum-1", "drain-quorum-16"} {
		add(w, "1.4× the throughput, or 90% of the ceiling", beat(rate, 1.4), check{metric: rate, against: named(ceilingName), atLeast: 0.9})
		add(w, "2× the messages per CPU second", beat(perCPUSecond, 2))
		add(w, "no slower than a plain loop", keepUp)
	}
	add("drain-defaults", "2× the throughput", beat(rate, 2))
	add("send-64", "1.1× the throughput", beat(rate, 1.1))
	add("send-64", "1.5× the messages per CPU second", beat(perCPUSecond, 1.5))
	add("send-64", "2× the messages per CPU second (the aim)", beat(perCPUSecond, 2))
	add("send-64", "no slower than a plain loop", keepUp)
	add("packed", "10× the values per second", beat(rate, 10))
	add("auto-drain", "within 15% of the best fixed prefetch", check{metric: rate, subject: us + " auto", against: prefixed(us + " prefetch"), atLeast: 0.85})
	add("auto-uneven", "within 15% of prefetch 1", check{metric: rate, subject: us + " auto", against: named(us + " prefetch 1"), atLeast: 0.85})
	add("single-send", "p50 latency at most 5% behind", check{metric: p50, against: peers, atMost: 1.05})
	add("single-drain", "throughput at most 5% behind", beat(rate, 0.95))
	add("single-request", "p50 latency at most 5% behind", check{metric: p50, against: peers, atMost: 1.05})
	add("single-request", "p50 latency within 10% of a bare round trip", check{metric: p50, against: peers, atMost: 1.1})
	for _, w := range []string{"send-64k", "send-1m", "drain-64k", "drain-1m", "queues-200", "workers-2000"} {
		add(w, "never behind in throughput", beat(rate, 1))
	}
	grows := func(large, small string, size float64) {
		add(large, fmt.Sprintf("linear: at most %g× the CPU per message of %s", size*linear, small),
			check{metric: cpuEach, against: named(us), elsewhere: small, atMost: size * linear})
	}
	grows("send-1m", "send-64k", 16)
	grows("drain-1m", "drain-64k", 16)
	grows("queues-200", "queues-20", 1)
	grows("workers-2000", "workers-200", 1)
	add("idle", "at most 0.1% of a core", check{metric: coreShare, atMost: 0.1})
	add("ordered", "90% of the ideal rate", check{metric: rate, against: named("ideal"), atLeast: 0.9})
	add("send-all", "SendAll 15× a loop of confirmed sends", check{metric: rate, subject: us + " SendAll", against: named(us + " loop"), atLeast: 15})
	return all
}

// judge returns no figures if the run lacks what a check needs.
func (t target) judge(all results) (figures []string, met bool) {
	for _, c := range t.checks {
		mine, found := best(all[t.workload], named(cmp.Or(c.subject, us)), c.metric, false)
		if !found {
			return nil, false
		}
		value := mine.median(c.metric)
		figure := fmt.Sprintf("%.3f%%", value)
		if c.against != nil {
			other, found := best(all[cmp.Or(c.elsewhere, t.workload)], c.against, c.metric, c.atMost > 0)
			if !found {
				return nil, false
			}
			value /= other.median(c.metric)
			figure = fmt.Sprintf("%.2f× %s", value, cmp.Or(c.elsewhere, other.name))
		}
		figures = append(figures, figure)
		met = met || value >= c.atLeast && (c.atMost == 0 || value <= c.atMost)
	}
	return figures, met
}
