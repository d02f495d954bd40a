package container

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/policy"
)

// remembered is how many failing messages a pacer tracks, at least.
const remembered = 1 << 16

// pacer grows each message's pause while it goes on failing. A classic queue
// does not count deliveries, so messages are known by a hash.
type pacer struct {
	mu           sync.Mutex
	seed         maphash.Seed
	fresh, older map[uint64]streak
}

type streak struct {
	failures int
	until    time.Time
}

// pause records a failure of j, and returns how long to hold it.
func (p *pacer) pause(j *job) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fresh == nil {
		p.seed = maphash.MakeSeed()
	}
	if p.fresh == nil || len(p.fresh) >= remembered {
		p.fresh, p.older = map[uint64]streak{}, p.fresh
	}
	key := maphash.String(p.seed, j.raw.MessageID)
	if j.raw.MessageID == "" {
		key = maphash.Bytes(p.seed, j.raw.Body)
	}
	s, ok := p.fresh[key]
	if !ok {
		s = p.older[key]
	}
	now := time.Now()
	if !j.raw.Redelivered {
		s = streak{}
	}
	// A failure during the last pause is that of a twin, and not one more.
	repeat := !now.Before(s.until)
	if repeat {
		s.failures++
	}
	// A quorum queue's count includes the failures on other workers.
	pause := policy.RequeueDelay(j.feed.runner.settings.RequeueDelay, max(s.failures, j.deliveries()+1))
	if repeat {
		s.until = now.Add(pause)
	}
	p.fresh[key] = s
	return pause
}
