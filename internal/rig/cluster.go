package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// definitions replace the default account, so they hold guest too.
const definitions = `{
  "vhosts": [{"name": "/"}, {"name": "/hmall"}],
  "users": [
    {"name": "guest", "password": "guest", "tags": "administrator"},
    {"name": "hmall", "password": "123", "tags": ""}
  ],
  "permissions": [
    {"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
    {"user": "hmall", "vhost": "/hmall", "configure": ".*", "write": ".*", "read": ".*"}
  ]
}`

// sweep removes the folder once standard input ends. It tries again because
// dying nodes may still be writing there.
const sweep = `read _; rm -rf "$1" 2>/dev/null || { sleep 2; rm -rf "$1"; }`

// Cluster is one or more throwaway nodes, with the folder, cookie and Erlang
// port mapper that they share. None of it outlives this process.
type Cluster struct {
	Nodes []*Node

	rabbitmq      installation
	dir           string
	ports         portBlock
	epmd, sweeper *process
}

// Launch starts size nodes, at most four, with these extra lines of
// rabbitmq.conf. It installs RabbitMQ if need be, and says so on log. Tests
// call StartNode or StartCluster instead.
func Launch(ctx context.Context, log io.Writer, size int, conf ...string) (*Cluster, error) {
	rabbitmq, err := ensureRabbitMQ(ctx, log)
	if err != nil {
		return nil, err
	}
	ports, err := reservePorts()
	if err != nil {
		return nil, err
	}
	c := &Cluster{rabbitmq: rabbitmq, ports: ports}
	if err = c.prepare(size, conf); err == nil {
		err = c.boot(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) prepare(size int, conf []string) (err error) {
	if c.dir, err = os.MkdirTemp("", "springhare-rig-"); err != nil {
		return err
	}
	if c.sweeper, err = startShell("/", nil, sweep, c.dir); err != nil {
		return errors.Join(err, os.Remove(c.dir))
	}
	if c.epmd, err = startTethered(c.dir, c.environ(), filepath.Join(c.rabbitmq.erlang, "epmd")); err != nil {
		return err
	}
	var peers []string
	if size > 1 {
		peers = append(peers, "cluster_formation.peer_discovery_backend = classic_config")
		for i := range size {
			peers = append(peers, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", i+1, nodeName(i)))
		}
	}
	for i := range size {
		n, err := newNode(c, i, slices.Concat(peers, conf))
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, n)
	}
	return errors.Join(writeCertificates(c.dir), writeFiles(c.dir, map[string]string{
		".erlang.cookie":   rand.Text(),
		"definitions.json": definitions,
	}))
}

func (c *Cluster) boot(ctx context.Context) error {
	errs := make([]error, len(c.Nodes))
	var wg sync.WaitGroup
	for i, n := range c.Nodes {
		wg.Go(func() { errs[i] = n.start(ctx) })
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil || len(c.Nodes) == 1 {
		return err
	}
	// A node that found no peer boots alone, and serves clients just the same.
	_, err := c.Nodes[0].Ctl("await_online_nodes", strconv.Itoa(len(c.Nodes)), "--timeout", "30")
	return err
}

// environ takes only PATH from the caller, whose RABBITMQ_ and ERL_ variables
// would belong to another broker.
func (c *Cluster) environ() []string {
	return []string{
		"PATH=" + c.rabbitmq.erlang + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + c.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=" + loopback,
		"ERL_EPMD_PORT=" + strconv.Itoa(c.ports.first),
		"ERL_CRASH_DUMP_SECONDS=0",
		// These reach every Erlang VM: the node's, its helpers' and rabbitmqctl's.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		// The syslog client, though unused, binds a UDP socket during boot.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-syslog protocol {rfc3164,udp,[{ip,{127,0,0,1}}]}",
		"RABBITMQ_SCHEDULER_BIND_TYPE=u",
		"RABBITMQ_CTL_DIST_PORT_MIN=0",
		"RABBITMQ_CTL_DIST_PORT_MAX=0",
	}
}

// Addrs returns each node's host:port, for Config.Addresses.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addrs[i] = n.Addr()
	}
	return addrs
}

// Close kills the nodes and removes their data.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, p := range []*process{c.epmd, c.sweeper} {
		if p != nil {
			p.release()
		}
	}
	c.ports.lock.Close()
}
