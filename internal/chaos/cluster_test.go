//go:build chaos

package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/springhare/springhare/internal/rig"
)

func TestClusterLosesItsLeaderThenRolls(t *testing.T) {
	cluster := rig.StartCluster(t)
	first := cluster.Nodes[0]
	l := newLedger(t, first.Queue(t, ofType("quorum")))
	leader, err := cluster.Leader(l.queue)
	must(t, err)
	cfg := first.Config()
	cfg.Addresses = cluster.Addrs()
	i := slices.Index(cfg.Addresses, leader.Addr())
	cfg.Addresses[0], cfg.Addresses[i] = cfg.Addresses[i], cfg.Addresses[0] // the kill takes our connections too
	cfg.Listener.Simple.Concurrency = 8
	s := start(t, cfg, l.flakyListener())
	stopLoad := l.load(s, 16)
	l.awaitMore(2000)
	time.Sleep(quorumAge)

	// The window is 250, so this many cannot all have been prefetched.
	const fresh = 300
	leader.Kill()
	began := time.Now()
	l.awaitMore(fresh)
	failover := time.Since(began)
	must(t, leader.Start())

	var slowest time.Duration
	for _, node := range cluster.Nodes {
		l.awaitMore(1000)
		must(t, node.Stop())
		began := time.Now()
		l.awaitMore(fresh)
		slowest = max(slowest, time.Since(began))
		must(t, node.Start())
	}
	l.awaitMore(1000)
	stopLoad()
	result(t, "%d more handled within %v of the leader's death, and %v of each stop: %v", fresh, ms(failover), ms(slowest), l.audit(first.Endpoint, s))
}
