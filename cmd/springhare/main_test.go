package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/springhare/springhare/internal/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// operator runs commands with one configuration file.
type operator struct {
	t    *testing.T
	path string
	ctx  context.Context
}

// newOperator writes a file for the endpoint, with these lines under its root.
func newOperator(t *testing.T, e rig.Endpoint, lines ...string) *operator {
	text := fmt.Sprintf("rabbitmq:\n  addresses: %q\n  username: %q\n  password: %q\n  virtual-host: %q\n  %s\n",
		e.Addr(), e.Username, e.Password, e.VHost, strings.Join(lines, "\n  "))
	o := &operator{t, filepath.Join(t.TempDir(), "config.yaml"), t.Context()}
	must(t, os.WriteFile(o.path, []byte(text), 0o600))
	return o
}

type output struct {
	t              *testing.T
	status         int
	stdout, stderr string
}

func (o *operator) run(args ...string) output { return o.pipe(strings.NewReader(""), args...) }

// pipe also checks what holds for every command: its output is only text.
func (o *operator) pipe(stdin io.Reader, args ...string) output {
	var stdout, stderr strings.Builder
	status := run(o.ctx, append(args, "-c", o.path), stdin, &stdout, &stderr)
	if all := stdout.String() + stderr.String(); strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
		o.t.Errorf("%q printed a control character: %q", args, all)
	}
	return output{o.t, status, stdout.String(), stderr.String()}
}

// want checks the status, and that each of parts is in one of the streams.
func (o output) want(status int, parts ...string) output {
	o.t.Helper()
	ok := o.status == status
	for _, part := range parts {
		ok = ok && strings.Contains(o.stdout+o.stderr, part)
	}
	if !ok {
		o.t.Fatalf("want status %d and %q, got %d\nstdout:\n%s\nstderr:\n%s", status, parts, o.status, o.stdout, o.stderr)
	}
	return o
}

func decode[T any](o output) (v T) {
	o.t.Helper()
	must(o.t, json.Unmarshal([]byte(o.stdout), &v))
	return v
}

func declare(t *testing.T, name string, args amqp.Table) {
	ch := rig.Channel(t)
	_, err := ch.QueueDeclare(name, true, false, false, false, args)
	must(t, err)
	t.Cleanup(func() { _, _ = ch.QueueDelete(name, false, false, false) })
}

func awaitDepth(t *testing.T, queue string, n int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(n, " messages in ", queue), func() bool { return rig.Depth(t, queue) == n })
}

// fill publishes n copies of m, with their numbers as bodies unless it has one.
func fill(t *testing.T, queue string, n int, m amqp.Publishing) {
	ch, before := rig.Channel(t), rig.Depth(t, queue)
	for i := range n {
		next := m
		if m.Body == nil {
			next.Body = []byte(strconv.Itoa(i))
		}
		must(t, ch.PublishWithContext(t.Context(), "", queue, false, false, next))
	}
	awaitDepth(t, queue, before+n)
}

func drain(t *testing.T, queue string) (all []amqp.Delivery) {
	for ch := rig.Channel(t); ; {
		d, ok, err := ch.Get(queue, true)
		if must(t, err); !ok {
			return all
		}
		all = append(all, d)
	}
}

func TestEveryCommandSaysWhyItCannotConnect(t *testing.T) {
	proxy := rig.StartProxy(t, rig.Broker(t).Addr())
	proxy.Refuse()
	away := newOperator(t, rig.Broker(t).Via(proxy), "template.send-timeout: 1h")
	for _, line := range []string{"queues q", "send q x", "dlq list q", "dlq replay q", "dlq purge q -y"} {
		away.run(strings.Fields(line)...).want(exitFailure, "cannot use the broker", proxy.Addr())
	}
	stranger := rig.Broker(t)
	stranger.Password = "s3cret"
	if out := newOperator(t, stranger).run("queues", "q").want(exitFailure, "password"); strings.Contains(out.stderr, "s3cret") {
		t.Error(out.stderr)
	}
}

func TestUsage(t *testing.T) {
	o := &operator{t, filepath.Join(t.TempDir(), "absent.yaml"), t.Context()}
	for _, line := range []string{"send", "send q x -f y", "send q x -H novalue", "dlq", "dlq list", "dlq replay q --limit=-1"} {
		o.run(strings.Fields(line)...).want(exitUsage, "--help")
	}
	o.run("dlq", "purge", "--help").want(exitOK, "--yes")
	o.run("queues").want(exitFailure, "absent.yaml")
}
