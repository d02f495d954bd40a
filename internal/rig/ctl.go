package rig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// control is how to run rabbitmqctl against one node.
type control struct {
	Path, Dir string
	Env       []string
}

// Ctl runs rabbitmqctl, which takes a second or two, and returns its output
// without banners or table headers. It works only on the rig's own nodes.
func (e Endpoint) Ctl(args ...string) (string, error) {
	if e.ctl.Path == "" {
		return "", errors.New("rabbitmqctl needs a node that the rig started: use rig.OwnBroker or rig.StartNode")
	}
	ctx, cancel := context.WithTimeout(context.Background(), bootTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, e.ctl.Path, append([]string{"--silent"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = e.ctl.Dir, e.ctl.Env, &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl %s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// MemoryAlarm raises or clears the node's memory alarm, which blocks
// publishers on every node of its cluster.
func (n *Node) MemoryAlarm(on bool) error {
	watermark := "0.6"
	if on {
		watermark = "0"
	}
	_, err := n.Ctl("set_vm_memory_high_watermark", watermark)
	return err
}

// Leader returns the node that leads a quorum queue of the virtual host /.
func (c *Cluster) Leader(queue string) (*Node, error) {
	var errs []error
	for _, asked := range c.Nodes {
		out, err := asked.Ctl("list_queues", "name", "leader")
		if err != nil {
			errs = append(errs, err)
			continue
		}
		for _, n := range c.Nodes {
			if strings.Contains("\n"+out+"\n", "\n"+queue+"\t"+n.name+"\n") {
				return n, nil
			}
		}
	}
	return nil, errors.Join(fmt.Errorf("no node knows a leader of %q", queue), errors.Join(errs...))
}
