package chaos

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
)

// threeAddresses returns three proxies to the shared broker, and a function that
// says which is the first to have a connection.
func threeAddresses(t *testing.T, mode config.ShuffleMode) (cfg config.Config, proxies []*rig.Proxy, inUse func() int) {
	cfg = rig.Config(t)
	cfg.AddressShuffleMode = mode
	for range 3 {
		proxy, _ := proxied(t)
		proxies, cfg.Addresses = append(proxies, proxy), append(cfg.Addresses, proxy.Addr())
	}
	return cfg, proxies, func() int {
		return slices.IndexFunc(proxies, func(p *rig.Proxy) bool { return p.Connections() > 0 })
	}
}

func TestRedialsOverAllAddresses(t *testing.T) {
	t.Parallel()
	for _, mode := range []config.ShuffleMode{config.ShuffleNone, config.ShuffleInOrder, config.ShuffleRandom} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			cfg, proxies, _ := threeAddresses(t, mode)
			k := &sink{queue: rig.Queue(t, nil)}
			s := start(t, cfg, k.listener())
			for _, only := range []int{2, 1, 0} {
				for _, proxy := range proxies {
					unplug(proxy)
				}
				s.awaitDown(cfg.Addresses...)
				proxies[only].Accept()
				s.awaitReady()
				s.flows(k)
			}
		})
	}
}

func TestShuffleModes(t *testing.T) {
	t.Parallel()
	for mode, want := range map[config.ShuffleMode][]int{config.ShuffleNone: {0, 0, 0, 0}, config.ShuffleInOrder: {0, 1, 2, 0}} {
		t.Run(string(mode), func(t *testing.T) {
			cfg, proxies, inUse := threeAddresses(t, mode)
			s := start(t, cfg)
			var got []int
			for range want {
				rig.Eventually(t, "a connection", func() bool { return s.Ping(t.Context()) == nil })
				got = append(got, inUse())
				proxies[inUse()].Cut()
			}
			if !slices.Equal(got, want) {
				t.Errorf("connected to %v, want %v", got, want)
			}
		})
	}
	t.Run("random", func(t *testing.T) {
		cfg, _, inUse := threeAddresses(t, config.ShuffleRandom)
		seen := map[int]bool{}
		rig.Eventually(t, "a first connection to each address", func() bool {
			s := start(t, cfg)
			seen[inUse()] = true
			s.shutDown()
			rig.Eventually(t, "the connection to close", func() bool { return inUse() < 0 })
			return len(seen) == 3
		})
	})
}

// The topology is deleted during the first outage, so it too has to come back.
func TestSecondFailureDuringRecovery(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]rig.Method{
		"login": rig.ConnectionStartOk, "virtual host": rig.ConnectionOpen, "channel": rig.ChannelOpen, "exchange": rig.ExchangeDeclare,
		"queue": rig.QueueDeclare, "binding": rig.QueueBind, "prefetch": rig.BasicQos, "consume": rig.BasicConsume,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy, cfg := proxied(t)
			ours, theirs := &sink{queue: rig.Name(t)}, &sink{queue: rig.Queue(t, nil)}
			cfg.Topology = boundQueue(ours.queue)
			s := start(t, cfg, ours.listener(), theirs.listener())
			unplug(proxy)
			s.awaitDown("publisher connection", "consumer connection", ours.queue, theirs.queue)
			deleteQueue(t, ours.queue)
			must(t, rig.Channel(t).ExchangeDelete(ours.queue, false, false))
			var cut atomic.Bool
			trip(proxy, method, func() { proxy.Cut(); cut.Store(true) })
			proxy.Accept()
			rig.Eventually(t, "the second failure", cut.Load)
			rig.Eventually(t, "a working connection", func() bool { return s.Ping(t.Context()) == nil })
			s.flowsVia(ours.queue, "", ours)
			s.flows(theirs)
			s.awaitReady()
			for _, k := range []*sink{ours, theirs} {
				rig.Eventually(t, "exactly one consumer", func() bool {
					info, err := s.Admin().InspectQueue(t.Context(), k.queue)
					return err == nil && info.Consumers == 1
				})
			}
		})
	}
}

func TestBlackHole(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]rig.Method{"before the handshake": 0, "in the handshake": rig.ConnectionOpen, "right after the handshake": rig.ChannelOpen} {
		swallow := func(proxy *rig.Proxy) {
			if method == 0 {
				proxy.Stall()
			} else {
				trip(proxy, method, proxy.Stall)
			}
		}
		t.Run(name+"/Start keeps its deadline", func(t *testing.T) {
			t.Parallel()
			proxy, cfg := proxied(t)
			swallow(proxy)
			s := build(t, cfg, (&sink{queue: rig.Queue(t, nil)}).listener())
			if _, err := byDeadline(t, "Start", time.Second, s.Start); err == nil {
				t.Error("Start succeeded")
			}
			proxy.Resume()
			rig.Eventually(t, "the consuming connection to close", func() bool { return proxy.Connections() <= 1 })
		})
		t.Run(name+"/the next address is tried", func(t *testing.T) {
			t.Parallel()
			cfg, proxies, _ := threeAddresses(t, config.ShuffleNone)
			cfg.ConnectionTimeout, cfg.ChannelRPCTimeout = 2*time.Second, 2*time.Second
			k := &sink{queue: rig.Name(t)}
			cfg.Topology = boundQueue(k.queue)
			swallow(proxies[0])
			start(t, cfg, k.listener()).flows(k)
		})
	}
}

func TestRedialsOverTLS(t *testing.T) {
	t.Parallel()
	broker := rig.OwnBroker(t)
	proxy := rig.StartProxy(t, net.JoinHostPort(broker.Host, strconv.Itoa(broker.TLS.Port)))
	cfg := broker.Via(proxy).Config()
	cfg.SSL.Enabled, cfg.SSL.CAFile = true, broker.TLS.CAFile
	k := &sink{queue: broker.Queue(t, nil)}
	s := start(t, cfg, k.listener())
	for range 2 {
		unplug(proxy)
		s.awaitDown("publisher connection")
		proxy.Accept()
		s.flows(k)
	}
}

func TestHeartbeatOnTheWire(t *testing.T) {
	t.Parallel()
	const brokersOffer = 60
	for asked, want := range map[time.Duration]uint32{config.Default().RequestedHeartbeat: 10, time.Second: 1, 0: brokersOffer} {
		proxy, cfg := proxied(t)
		cfg.RequestedHeartbeat = asked
		var got atomic.Uint32
		proxy.Watch(func(m rig.Method, args []byte) {
			if m == rig.ConnectionTuneOk {
				got.Store(uint32(binary.BigEndian.Uint16(args[6:])))
			}
		})
		start(t, cfg).shutDown()
		if got.Load() != want {
			t.Errorf("requested-heartbeat %v became %d s, want %d", asked, got.Load(), want)
		}
	}
	cfg := config.Default()
	cfg.RequestedHeartbeat = 500 * time.Millisecond
	if err := cfg.Validate(); !mentions(err, "requested-heartbeat") {
		t.Errorf("half a second, which would become the broker's offer: %v", err)
	}
}

func TestOutageDoesNotFloodTheLog(t *testing.T) {
	t.Parallel()
	proxy, cfg := proxied(t)
	var listeners []listener.Listener
	queue := rig.Queue(t, nil)
	for i := range 20 {
		listeners = append(listeners, (&sink{queue: strconv.Itoa(i)}).listener().Queues(queue))
	}
	s := start(t, cfg, listeners...)
	before := s.log.String()
	unplug(proxy)
	s.awaitDown("publisher connection", "consumer connection")
	for range 30 {
		_, _ = byDeadline(t, "a send", 100*time.Millisecond, func(ctx context.Context) error { return s.ConvertAndSend(ctx, "", queue, "x") })
	}
	// Each connection says that it is lost, and that it cannot connect.
	if during := strings.TrimPrefix(s.log.String(), before); strings.Count(during, "\n") != 4 {
		t.Errorf("want four lines, got:\n%s", during)
	}
	proxy.Accept()
	s.awaitReady()
	rig.Eventually(t, "both connections to log their return", func() bool { return s.log.Count("msg=connected") == 4 })
}
