package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// bootTimeout leaves room for several nodes booting at once on a small machine.
const bootTimeout = 3 * time.Minute

// Node is a throwaway RabbitMQ, reached as guest on the virtual host /. Call
// Kill, Stop and Start from one goroutine at a time.
type Node struct {
	Endpoint

	name   string
	script string
	server *process
}

func nodeName(index int) string { return fmt.Sprintf("rig%d@localhost", index+1) }

func newNode(c *Cluster, index int, extra []string) (*Node, error) {
	name := nodeName(index)
	dir := filepath.Join(c.dir, strconv.Itoa(index+1))
	own := func(file string) string { return filepath.Join(dir, file) }
	shared := func(file string) string { return filepath.Join(c.dir, file) }
	port := c.ports.first + 1 + 3*index
	tlsPort, distPort := port+1, port+2

	conf := []string{
		"listeners.tcp.1 = " + local(port),
		"listeners.ssl.1 = " + local(tlsPort),
		"ssl_options.cacertfile = " + shared("ca.pem"),
		"ssl_options.certfile = " + shared("server.pem"),
		"ssl_options.keyfile = " + shared("server.key"),
		"ssl_options.verify = verify_peer",
		"ssl_options.fail_if_no_peer_cert = false",
		"load_definitions = " + shared("definitions.json"),
		"log.console = true",
		"log.console.level = warning",
		"log.file = false",
	}
	var advanced string
	for _, line := range extra {
		// rabbitmq.conf has no key for how often consumer_timeout is checked.
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "channel_tick_interval" {
			advanced = "{channel_tick_interval, " + value + "}"
		} else {
			conf = append(conf, line)
		}
	}
	env := append(c.environ(),
		"RABBITMQ_NODENAME="+name,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(distPort),
		"RABBITMQ_CONF_ENV_FILE="+own("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+own("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+own("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+own("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+own("data"),
		"RABBITMQ_LOG_BASE="+own("log"),
	)
	n := &Node{
		name:   name,
		script: filepath.Join(c.rabbitmq.scripts, "rabbitmq-server"),
		Endpoint: Endpoint{
			Host: loopback, Port: port, Username: "guest", Password: "guest", VHost: "/",
			TLS: TLS{Port: tlsPort, CAFile: shared("ca.pem"), CertFile: shared("client.pem"), KeyFile: shared("client.key")},
			ctl: control{Path: filepath.Join(c.rabbitmq.scripts, "rabbitmqctl"), Dir: dir, Env: env},
		},
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	return n, writeFiles(dir, map[string]string{
		"rabbitmq.conf":   strings.Join(conf, "\n") + "\n",
		"advanced.config": "[{rabbit, [" + advanced + "]}].\n",
		"enabled_plugins": "[].\n",
	})
}

// Start boots a killed or stopped node again, on the same ports and data. It
// returns within about 100 ms of the node's accepting clients.
func (n *Node) Start() error { return n.start(context.Background()) }

func (n *Node) start(ctx context.Context) error {
	if n.running() {
		return errors.New(n.name + " is already running")
	}
	server, err := startTethered(n.ctl.Dir, n.ctl.Env, n.script)
	if err != nil {
		return err
	}
	n.server = server
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	for {
		if err = n.probe(); err == nil {
			return nil
		}
		select {
		case <-server.done:
			return fmt.Errorf("%s exited while booting:\n%s", n.name, n.Output())
		case <-ctx.Done():
			n.Kill()
			return fmt.Errorf("%s did not boot: %w: %w\n%s", n.name, ctx.Err(), err, n.Output())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// probe logs in, and checks the TLS listener, which opens after the plain one.
func (n *Node) probe() error {
	conn, err := n.dial()
	if err != nil {
		return err
	}
	conn.Close()
	return reach(n.TLS.Port)
}

func (n *Node) running() bool { return n.server != nil && n.server.running() }

// Kill ends the node with SIGKILL, and returns once it has gone. RabbitMQ 4.2
// can lose a quorum queue's member that was declared just before: let such a
// queue age two seconds first.
func (n *Node) Kill() {
	if n.server != nil {
		n.server.release()
	}
}

// Stop shuts the node down gracefully, and returns once it has gone.
func (n *Node) Stop() error {
	if err := n.server.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping %s: %w", n.name, err)
	}
	select {
	case <-n.server.done:
		return nil
	case <-time.After(bootTimeout):
		n.Kill()
		return fmt.Errorf("%s did not stop, and was killed:\n%s", n.name, n.Output())
	}
}

// Output returns the warnings and errors that the node has printed since it
// last started.
func (n *Node) Output() string { return n.server.output.String() }
