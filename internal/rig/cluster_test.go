//go:build chaos

package rig

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestClusterElectsANewLeader(t *testing.T) {
	c := StartCluster(t)
	for _, n := range c.Nodes {
		n.Hmall().Channel(t)
	}
	queue := c.Nodes[1].Queue(t, amqp.Table{"x-queue-type": "quorum"})
	publishConfirmed(t, c.Nodes[2].Channel(t), queue)
	old, err := c.Leader(queue)
	must(t, err)

	old.Kill()
	Eventually(t, "another leader", func() bool {
		leader, err := c.Leader(queue)
		return err == nil && leader != old
	})
	must(t, old.Start())
	for _, n := range c.Nodes {
		must(t, n.Stop())
		must(t, n.Start())
		Eventually(t, "the message on "+n.name, func() bool { return n.Depth(t, queue) == 1 })
	}
}
