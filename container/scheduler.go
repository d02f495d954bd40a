package container

import (
	"container/heap"
	"sync"
)

// maxWeight bounds the memory of a listener's inflated and unpacked jobs.
const maxWeight = 32 << 20

// scheduler hands a listener's jobs to its workers, oldest first, and for an
// Ordered handler one of each key at a time. A worker is started or woken only
// after the last one has begun, so a quick handler is served by few goroutines
// with few wake-ups.
type scheduler struct {
	workers int
	keyed   bool
	work    func(fresh bool)

	mu       sync.Mutex
	ready    fifo
	released byAge // waited for their key or a retry, so may be older than ready
	keys     map[string]fifo
	arrivals uint64
	running  int
	starting bool
	// While the listener runs, a worker with no job rests, keeping its grown stack.
	mayRest bool
	resting int
	rest    sync.Cond
	weight  int
	// These are closed, if not nil, when weight falls and when no worker is left.
	lighter, stopped chan struct{}
}

func (s *scheduler) submit(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keyed {
		s.arrivals++
		j.arrival = s.arrivals
		if s.keys == nil {
			s.keys = map[string]fifo{}
		}
		waiting, taken := s.keys[j.key]
		if taken {
			waiting.push(j)
		}
		if s.keys[j.key] = waiting; taken {
			return
		}
	}
	s.ready.push(j)
	s.wake()
}

// again resubmits a job that has kept its key.
func (s *scheduler) again(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	heap.Push(&s.released, j)
	s.wake()
}

// finish frees a job's key and weight.
func (s *scheduler) finish(j *job) {
	if !s.keyed && j.weight == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.weight -= j.weight; s.weight < maxWeight/2 {
		signal(&s.lighter)
	}
	if !s.keyed {
		return
	}
	waiting := s.keys[j.key]
	next := waiting.pop()
	if next == nil {
		delete(s.keys, j.key)
		return
	}
	s.keys[j.key] = waiting
	heap.Push(&s.released, next)
	s.wake()
}

func (s *scheduler) wake() {
	if !s.starting && s.running < s.workers && (s.ready.head != nil || len(s.released) > 0) {
		s.starting = true
		s.running++
		if s.resting == 0 {
			go s.work(true)
			return
		}
		s.resting--
		s.rest.Signal()
	}
}

// keepWorkers says whether idle workers rest or end.
func (s *scheduler) keepWorkers(keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mayRest = keep; !keep {
		s.running, s.resting = s.running+s.resting, 0
		s.rest.Broadcast()
	}
}

// next returns a worker's next job, or nil, on which the worker must end.
func (s *scheduler) next(fresh bool) (j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; fresh = true {
		s.starting = s.starting && !fresh
		if len(s.released) > 0 && (s.ready.head == nil || s.released[0].arrival < s.ready.head.arrival) {
			j = heap.Pop(&s.released).(*job)
		} else {
			j = s.ready.pop()
		}
		if j != nil {
			s.wake()
			return j
		}
		if s.running--; !s.mayRest {
			if s.running == 0 {
				signal(&s.stopped)
			}
			return nil
		}
		s.resting++
		s.rest.Wait()
	}
}

// reserve waits until there is room for weight, and reports false if done came
// first.
func (s *scheduler) reserve(weight int, done <-chan struct{}) bool {
	for {
		s.mu.Lock()
		if s.weight < maxWeight {
			s.weight += weight
			s.mu.Unlock()
			return true
		}
		lighter := expect(&s.lighter)
		s.mu.Unlock()
		select {
		case <-lighter:
		case <-done:
			return false
		}
	}
}

// idle returns a channel that is closed once no worker is left.
func (s *scheduler) idle() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	stopped := expect(&s.stopped)
	if s.running == 0 {
		signal(&s.stopped)
	}
	return stopped
}

func expect(c *chan struct{}) <-chan struct{} {
	if *c == nil {
		*c = make(chan struct{})
	}
	return *c
}

func signal(c *chan struct{}) {
	if *c != nil {
		close(*c)
		*c = nil
	}
}

type fifo struct{ head, tail *job }

func (q *fifo) push(j *job) {
	if q.head == nil {
		q.head = j
	} else {
		q.tail.next = j
	}
	q.tail = j
}

func (q *fifo) pop() *job {
	j := q.head
	if j != nil {
		if q.head, j.next = j.next, nil; q.head == nil {
			q.tail = nil
		}
	}
	return j
}

// byAge is a heap of jobs.
type byAge []*job

func (h byAge) Len() int           { return len(h) }
func (h byAge) Less(i, j int) bool { return h[i].arrival < h[j].arrival }
func (h byAge) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byAge) Push(j any)        { *h = append(*h, j.(*job)) }

func (h *byAge) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return j
}
