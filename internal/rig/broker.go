package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/springhare/springhare/config"
)

const noBroker = "no broker (run `make test`, or set " + EnvBroker + ")"

// Broker returns the broker that all tests share. With none it skips the test,
// or fails it if SPRINGHARE_REQUIRE_BROKER is set.
func Broker(t testing.TB) Endpoint {
	t.Helper()
	if os.Getenv(EnvBroker) == "" {
		skip(t, noBroker)
	}
	e, err := FromEnv()
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// Config returns config.Default pointed at the shared broker.
func Config(t testing.TB) config.Config {
	t.Helper()
	return Broker(t).Config()
}

// OwnBroker returns a broker on which TLS, Hmall and Ctl work: the shared one
// if the rig started it, else a node for this test.
func OwnBroker(t testing.TB) Endpoint {
	t.Helper()
	if e := Broker(t); e.TLS != (TLS{}) {
		return e
	}
	return StartNode(t).Endpoint
}

// StartNode starts a node for this test alone, which takes 4 to 10 seconds.
// Each of conf is a line of rabbitmq.conf, such as "consumer_timeout = 2000";
// "channel_tick_interval = 500" works too. It skips or fails as Broker does.
func StartNode(t testing.TB, conf ...string) *Node {
	t.Helper()
	return launchFor(t, 1, conf).Nodes[0]
}

// StartCluster is StartNode for a cluster of three.
func StartCluster(t testing.TB, conf ...string) *Cluster {
	t.Helper()
	return launchFor(t, 3, conf)
}

func launchFor(t testing.TB, size int, conf []string) *Cluster {
	t.Helper()
	// A plain `go test` stays quick and installs nothing.
	if os.Getenv(envRequire) == "" {
		Broker(t)
		if _, ok := findRabbitMQ(); !ok {
			skip(t, "rabbitmq-server is not installed (run `make test`)")
		}
	}
	c, err := Launch(t.Context(), t.Output(), size, conf...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Close()
		if t.Failed() {
			for _, n := range c.Nodes {
				out := n.Output()
				t.Logf("the end of %s's output:\n%s", n.name, out[max(0, len(out)-4096):])
			}
		}
	})
	return c
}

func skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv(envRequire) != "" {
		t.Fatalf("%s, and %s is set", why, envRequire)
	}
	if !testing.Verbose() {
		pkg := strings.TrimSuffix(filepath.Base(os.Args[0]), ".test")
		announce(fmt.Sprintf("skip\t%s.%s: %s\n", pkg, t.Name(), why))
	}
	t.Skip(why)
}

// announce gets a line past `go test`, which hides a passing package's output.
func announce(line string) {
	parent := fmt.Sprintf("/proc/%d/", os.Getppid())
	path := "/dev/tty"
	if name, _ := os.ReadFile(parent + "comm"); string(name) == "go\n" {
		// In a regular file, go's own writes would overwrite ours.
		if info, err := os.Stat(parent + "fd/2"); err == nil && !info.Mode().IsRegular() {
			path = parent + "fd/2"
		}
	}
	out, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		fmt.Fprint(os.Stderr, line)
		return
	}
	defer out.Close()
	fmt.Fprint(out, line)
}
