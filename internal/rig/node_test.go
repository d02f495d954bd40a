package rig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func publishConfirmed(t *testing.T, ch *amqp.Channel, queue string) {
	t.Helper()
	must(t, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	must(t, err)
	if !confirm.Wait() {
		t.Fatal("the broker nacked")
	}
}

func TestQueuesAreCountedAndDeleted(t *testing.T) {
	ch := Channel(t)
	var queue string
	t.Run("名前 with spaces", func(t *testing.T) {
		queue = Queue(t, nil)
		_, err := ch.QueueDeclare(queue+".dlq", true, false, false, false, nil)
		must(t, err)
		publishConfirmed(t, ch, queue)
		Eventually(t, "a depth of 1", func() bool { return Depth(t, queue) == 1 })
		if Name(t) == queue {
			t.Errorf("the name %s came twice", queue)
		}
	})
	for _, name := range []string{queue, queue + ".dlq"} {
		if Depth(t, name) != -1 {
			t.Errorf("%s outlived its test", name)
		}
	}
}

func TestOwnBrokerHasHmallAndTLS(t *testing.T) {
	e := OwnBroker(t).Hmall()
	ca, err := os.ReadFile(e.TLS.CAFile)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client, err := tls.LoadX509KeyPair(e.TLS.CertFile, e.TLS.KeyFile)
	must(t, err)
	for host, certs := range map[string][]tls.Certificate{loopback: nil, "localhost": {client}} {
		conn, err := amqp.DialTLS("amqps://hmall:123@"+host+":"+strconv.Itoa(e.TLS.Port)+"/%2Fhmall",
			&tls.Config{RootCAs: roots, Certificates: certs})
		must(t, err)
		defer conn.Close()
	}
	Eventually(t, "the broker to show the client's certificate", func() bool {
		out, err := e.Ctl("list_connections", "user", "vhost", "peer_cert_subject")
		must(t, err)
		return strings.Contains(out, "hmall\t/hmall\tCN=client")
	})
}

func TestNodeLifecycle(t *testing.T) {
	var n *Node
	Broker(t)
	if !t.Run("running", func(t *testing.T) {
		n = StartNode(t, "consumer_timeout = 500", "channel_tick_interval = 100")
		queue := n.Queue(t, amqp.Table{"x-queue-type": "quorum"})
		publishConfirmed(t, n.Channel(t), queue)

		for _, end := range []func() error{n.Stop, func() error { n.Kill(); return nil }} {
			must(t, end())
			if reach(n.Port) == nil {
				t.Fatal("the port is open after the node ended")
			}
			must(t, n.Start())
			Eventually(t, "the message to be back", func() bool { return n.Depth(t, queue) == 1 })
		}

		ch := n.Channel(t)
		_, err := ch.Consume(queue, "", false, false, false, false, nil)
		must(t, err)
		Eventually(t, "consumer_timeout to close the channel", ch.IsClosed)
		checkMemoryAlarm(t, n)
	}) || n == nil {
		return
	}
	for port := n.Port - 2; port <= n.Port+2; port++ { // the lock, epmd, AMQP, TLS, distribution
		Eventually(t, local(port)+" to close", func() bool { return reach(port) != nil })
	}
	if _, err := os.Stat(filepath.Dir(n.ctl.Dir)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the data folder is left: %v", err)
	}
}

func checkMemoryAlarm(t *testing.T, n *Node) {
	conn, err := n.dial()
	must(t, err)
	defer hangUp(conn)
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	ch, err := conn.Channel()
	must(t, err)
	for _, on := range []bool{true, false} {
		must(t, n.MemoryAlarm(on))
		Eventually(t, "the broker's notice", func() bool {
			must(t, ch.Publish("", "nowhere", false, false, amqp.Publishing{Body: []byte("x")}))
			return len(blocked) > 0
		})
		if notice := <-blocked; notice.Active != on {
			t.Fatalf("blocked = %v with the alarm %v", notice.Active, on)
		}
	}
}
