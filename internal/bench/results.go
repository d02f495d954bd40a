package main

import (
	"math"
	"slices"
	"time"
)

// results holds each workload's rows, by its name.
type results map[string][]row

// row is one contender's rounds.
type row struct {
	contender
	samples []sample
}

// metric is a figure that a sample yields.
type metric func(sample) float64

func rate(s sample) float64         { return float64(s.Count) / s.Elapsed.Seconds() }
func perCPUSecond(s sample) float64 { return float64(s.Count) / s.CPU.Seconds() }
func cpuEach(s sample) float64      { return micros(s.CPU) / float64(s.Count) }
func coreShare(s sample) float64    { return 100 * s.CPU.Seconds() / s.Elapsed.Seconds() }
func p50(s sample) float64          { return micros(s.P50) }
func p99(s sample) float64          { return micros(s.P99) }
func allocsEach(s sample) float64   { return float64(s.Allocs) / float64(s.Count) }
func bytesEach(s sample) float64    { return float64(s.Allocated) / float64(s.Count) }
func peakMiB(s sample) float64      { return float64(s.PeakRSS) / (1 << 20) }

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (r row) sorted(m metric) []float64 {
	values := make([]float64, len(r.samples))
	for i, s := range r.samples {
		values[i] = m(s)
	}
	slices.Sort(values)
	return values
}

func (r row) median(m metric) float64 {
	v := r.sorted(m)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

// spread is the range of the rounds' throughput, in percent of their median.
func (r row) spread() float64 {
	v := r.sorted(rate)
	return 100 * (v[len(v)-1] - v[0]) / r.median(rate)
}

// best returns the row that pick accepts with the highest median, or the lowest.
func best(rows []row, pick func(contender) bool, m metric, lowest bool) (winner row, found bool) {
	for _, r := range rows {
		if pick(r.contender) && (!found || r.median(m) < winner.median(m) == lowest) {
			winner, found = r, true
		}
	}
	return winner, found
}

func usable(v float64) bool { return v > 0 && !math.IsInf(v, 0) }
