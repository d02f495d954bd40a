package container

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// minLead is the least work kept in hand. A busy broker refills far more
	// slowly than its idle round trip suggests.
	minLead = 10 * time.Millisecond
	// maxSpare and maxSpareBytes bound what is held beyond the workers' share.
	maxSpare      = 1000
	maxSpareBytes = 64 << 20
	// The first sizing comes after firstCalls calls; later ones after each epoch.
	firstCalls = 8
	epoch      = 250 * time.Millisecond
)

// tuner sizes the window of prefetch: auto: one message for each worker, and as
// many more as they finish while the broker refills. So a slow handler holds no
// backlog that another could take, and a quick one never waits.
type tuner struct {
	least, workers int
	wanted         atomic.Int64 // 0 unless a resize is due

	mu       sync.Mutex
	window   int
	trip     time.Duration
	sized    bool
	since    time.Time
	calls    int
	spent    time.Duration
	messages float64
	bytes    int
}

func newTuner(least, workers int) *tuner {
	return &tuner{least: least, workers: workers, window: least, trip: math.MaxInt64, since: time.Now()}
}

// roundTrip records how long starting a consumer took, which is two trips.
func (t *tuner) roundTrip(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trip = min(t.trip, d/2)
}

func (t *tuner) observe(spent time.Duration, jobs []*job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls++
	t.spent += spent
	for _, j := range jobs {
		t.bytes += len(j.raw.Body)
		if j.whole == nil {
			t.messages++
		} else {
			t.messages += 1 / float64(j.whole.parts)
		}
	}
	if (t.sized || t.calls < firstCalls) && time.Since(t.since) < epoch {
		return
	}
	lead := max(minLead, 4*t.trip)
	spare := min(float64(t.workers)*t.messages*lead.Seconds()/max(t.spent.Seconds(), 1e-9), maxSpare, maxSpareBytes*t.messages/float64(t.bytes+1))
	// The gap between the two thresholds keeps noise from resizing to and fro.
	if want := min(t.least+int(spare), math.MaxUint16); want >= 2*t.window || want <= t.window/3 || want == t.least && t.window >= 2*want {
		t.window = want
		t.wanted.Store(int64(want))
	}
	t.sized, t.since, t.calls, t.spent, t.messages, t.bytes = true, time.Now(), 0, 0, 0, 0
}

func (t *tuner) due() (window int, due bool) {
	if t.wanted.Load() == 0 {
		return 0, false
	}
	return int(t.wanted.Swap(0)), true
}

// resize replaces the consumer, as a new prefetch applies only to a new one. The
// new one starts first, or an auto-delete queue would vanish. The two streams
// are then merged by tag, which keeps the queue's order.
func (f *feed) resize(window int) bool {
	old, oldTag := f.stream, f.tag
	f.ledger.Hold()
	defer f.ledger.Resize(window)
	f.window.Store(int64(window))
	began := time.Now()
	var err error
	if f.stream, err = f.consume(f.session); err != nil {
		return false
	}
	f.tuner.roundTrip(time.Since(began))
	if f.session.Cancel(oldTag) != nil {
		return false
	}
	for j := newJob(f); old(&j.raw); j = newJob(f) {
		for f.lastTag+1 < j.raw.Tag {
			if !f.take(f.stream) {
				return false
			}
		}
		f.accept(j)
	}
	f.runner.log.Debug("prefetch resized", "queue", f.queue.Name, "window", window)
	return true
}
