package container

import (
	"sync"
	"time"
)

// batcher gathers one feed's jobs for a Batch handler.
type batcher struct {
	mu     sync.Mutex
	jobs   []*job
	timer  *time.Timer
	sealed int
}

func (b *batcher) add(j *job) {
	s := &j.feed.runner.settings
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs == nil {
		b.jobs = make([]*job, 0, s.BatchSize)
	}
	b.jobs = append(b.jobs, j)
	switch {
	case len(b.jobs) >= s.BatchSize, j.feed.draining.Err() != nil:
		b.seal()
	case len(b.jobs) == 1:
		sealed := b.sealed
		b.timer = time.AfterFunc(s.BatchWait, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.sealed == sealed {
				b.seal()
			}
		})
	}
}

// discard hands a part-filled batch to the workers, which start no call for a
// draining feed but release what it holds. Its messages go back.
func (b *batcher) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.jobs) > 0 {
		b.seal()
	}
}

func (b *batcher) seal() {
	if b.timer != nil {
		b.timer.Stop()
	}
	b.sealed++
	first := b.jobs[0]
	first.batch, b.jobs = b.jobs, nil
	first.feed.runner.scheduler.submit(first)
}
