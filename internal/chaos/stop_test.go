package chaos

import (
	"context"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
)

// neverReturn stands for a handler that ignores its context.
func neverReturn(until <-chan struct{}) { <-until }

func TestStopRacesFaults(t *testing.T) {
	rounds, deadline := size(12, 200), size(time.Second, 2500*time.Millisecond)
	proxy, cfg := proxied(t)
	cfg.Listener.Simple.Concurrency = 4
	l := newLedger(t, rig.Queue(t, nil))
	testEnded, _ := gate(t)
	others := goleak.IgnoreCurrent()
	r := random(t)
	var slowest time.Duration
	for round := range rounds {
		handler, stuck := l.listener(), round == rounds/2
		hung := make(chan struct{})
		if stuck {
			hang := sync.OnceFunc(func() { close(hung) })
			handler = listener.Func(l.queue, func(context.Context, int) error { hang(); neverReturn(testEnded); return context.Canceled })
		}
		s := start(t, cfg, handler)
		stopLoad := l.load(s, 8)
		fault := proxy.Cut
		switch {
		case stuck:
			<-hung
			fault = func() {} // a cut would spare Stop the wait
		case round%20 == 3:
			fault = proxy.Stall
		case round%4 == 1:
			fault = func() { unplug(proxy) }
		}
		faultAt, stopAt := upTo(r, 20*time.Millisecond), upTo(r, 20*time.Millisecond)
		var racing sync.WaitGroup
		racing.Go(func() { time.Sleep(faultAt); fault() })
		time.Sleep(stopAt)
		took, err := byDeadline(t, "Stop", deadline, s.Stop)
		must(t, err)
		slowest = max(slowest, took)
		_, _ = byDeadline(t, "Close", 250*time.Millisecond, s.Close)
		stopLoad()
		racing.Wait()
		proxy.Resume()
		proxy.Accept()
		rig.Eventually(t, "every connection to close", func() bool { return proxy.Connections() == 0 })
	}
	if full && slowest > deadline {
		t.Errorf("Stop took %v, with a deadline of %v", slowest, deadline)
	}
	proxy.Close()
	goleak.VerifyNone(t, others, goleak.IgnoreTopFunction("github.com/springhare/springhare/internal/chaos.neverReturn"))
	b := l.audit(rig.Broker(t), start(t, rig.Config(t), l.listener()))
	result(t, "%d rounds, slowest Stop %v with a deadline of %v, no goroutine or connection left: %v", rounds, ms(slowest), deadline, b)
}
