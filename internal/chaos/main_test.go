package chaos

import (
	"context"
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"
)

var seed = flag.Uint64("seed", 1, "seeds the faults")

func TestMain(m *testing.M) {
	if queue := os.Getenv(envWorkerQueue); queue != "" {
		workerProcess(queue)
	}
	// These tests mostly wait, so more may run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// size picks the quick or the full form of a figure.
func size[T any](quick, whole T) T {
	if full {
		return whole
	}
	return quick
}

// slack is how late a busy machine may make a call that ends at its deadline.
var slack = size(1500*time.Millisecond, 500*time.Millisecond)

// measured lets a test's quick form run beside others. Its full form runs alone,
// so that its figures are its own. A test that counts goroutines or memory always
// runs alone.
func measured(t *testing.T) {
	if !full {
		t.Parallel()
	}
}

func result(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Logf("result: "+t.Name()+": "+format, args...)
}

func random(t *testing.T) *rand.Rand {
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

func upTo(r *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(r.Int64N(int64(limit)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// byDeadline gives call a deadline, fails the test if it returns late, and says
// how long it took.
func byDeadline(t *testing.T, what string, limit time.Duration, call func(context.Context) error) (time.Duration, error) {
	t.Helper()
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	err := call(ctx)
	took := time.Since(began)
	if took > limit+slack {
		t.Errorf("%s took %v, with a deadline of %v", what, took, limit)
	}
	return took, err
}

func ms(d time.Duration) time.Duration { return d.Round(time.Millisecond) }

const mib = 1 << 20

// liveHeap returns the reachable memory in MiB.
func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / mib
}
