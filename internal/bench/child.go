package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/rig"
)

// envChild marks a process that reads one job and writes its sample.
const envChild = "SPRINGHARE_BENCH_CHILD"

// job is one measurement, as the parent orders it.
type job struct {
	Workload, Contender string
	Queues              []string
	Profile             bool
	shape
}

// sample is one measurement, as the child reports it.
type sample struct {
	Count        int
	Elapsed, CPU time.Duration
	// P50 and P99 are 0 where latency has no meaning.
	P50, P99                   time.Duration
	Allocs, Allocated, PeakRSS uint64
	Profile                    []byte
}

func serveIfChild() {
	if os.Getenv(envChild) == "" {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve() error {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	endpoint, err := rig.FromEnv()
	if err != nil {
		return err
	}
	all := workloads()
	w := all[slices.IndexFunc(all, func(w workload) bool { return w.name == j.Workload })]
	c := w.contenders[slices.IndexFunc(w.contenders, func(c contender) bool { return c.name == j.Contender })]

	r := newRun(j, endpoint)
	if err := c.run(r); err != nil {
		return err
	}
	if err := r.check(); err != nil {
		return err
	}
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return json.NewEncoder(os.Stdout).Encode(r.sample)
}

// run is a measurement under way. It keeps the clock, and the proof that each
// message was dealt with exactly once.
type run struct {
	job
	endpoint rig.Endpoint
	sample   sample
	// cleanups run after the clock has stopped.
	cleanups []func()

	seen      []atomic.Bool
	left      atomic.Int64
	done      chan struct{}
	failed    context.Context
	fail      context.CancelCauseFunc
	latencies []time.Duration
}

func newRun(j job, e rig.Endpoint) *run {
	r := &run{job: j, endpoint: e, seen: make([]atomic.Bool, j.Count), done: make(chan struct{})}
	r.failed, r.fail = context.WithCancelCause(context.Background())
	r.left.Store(int64(j.Count))
	return r
}

func (r *run) later(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

// ok fails the run unless err is nil.
func (r *run) ok(err error) bool {
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

// mark records that a message was handled or confirmed.
func (r *run) mark(i int) {
	switch {
	case i < 0 || i >= len(r.seen):
		r.fail(fmt.Errorf("message %d was never sent", i))
	case r.seen[i].Swap(true):
		r.fail(fmt.Errorf("message %d came twice", i))
	case r.left.Add(-1) == 0:
		close(r.done)
	}
}

// wait returns once every message is marked, or the run has failed.
func (r *run) wait() error {
	select {
	case <-r.done:
	case <-r.failed.Done():
	}
	return context.Cause(r.failed)
}

func (r *run) check() error {
	if err := context.Cause(r.failed); err != nil {
		return err
	}
	if left := r.left.Load(); left != 0 {
		return fmt.Errorf("%d of %d messages were neither handled nor confirmed", left, r.Count)
	}
	return nil
}

// timed measures fn.
func (r *run) timed(fn func() error) error {
	var profile bytes.Buffer
	if r.Profile {
		if err := pprof.StartCPUProfile(&profile); err != nil {
			return err
		}
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	cpuBefore, errBefore := cpuTime()
	began := time.Now()
	err := fn()
	elapsed := time.Since(began)
	cpuAfter, errAfter := cpuTime()
	runtime.ReadMemStats(&after)
	peak, errPeak := peakRSS()
	pprof.StopCPUProfile()

	r.sample = sample{
		Count: r.Count, Elapsed: elapsed, CPU: cpuAfter - cpuBefore, PeakRSS: peak, Profile: profile.Bytes(),
		Allocs: after.Mallocs - before.Mallocs, Allocated: after.TotalAlloc - before.TotalAlloc,
	}
	if n := len(r.latencies); n > 0 {
		slices.Sort(r.latencies)
		r.sample.P50, r.sample.P99 = r.latencies[n/2], r.latencies[n*99/100]
	}
	return errors.Join(err, errBefore, errAfter, errPeak)
}

// spread makes one call for each message, from r.Callers goroutines.
func (r *run) spread(call func(caller, i int) error) error {
	var next atomic.Int64
	var wg sync.WaitGroup
	for caller := range r.Callers {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < r.Count && r.ok(call(caller, i)); {
				i = int(next.Add(1)) - 1
			}
		})
	}
	wg.Wait()
	return context.Cause(r.failed)
}

// timedCalls measures spread, and the latency of each call.
func (r *run) timedCalls(call func(caller, i int) error) error {
	r.latencies = make([]time.Duration, r.Count)
	return r.timed(func() error {
		return r.spread(func(caller, i int) error {
			began := time.Now()
			if err := call(caller, i); err != nil {
				return err
			}
			r.latencies[i] = time.Since(began)
			r.mark(i)
			return nil
		})
	})
}
