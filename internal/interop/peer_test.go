//go:build interop

// Package interop tests against RabbitMQ's Java client. Run it with `make interop`.
package interop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// classPath starts as the jars of Debian's librabbitmq-client-java.
var classPath = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"

func TestMain(m *testing.M) {
	classes, err := os.MkdirTemp("", "interop")
	if err == nil {
		sources, _ := filepath.Glob("testdata/*.java")
		javac := exec.Command("javac", append([]string{"-encoding", "UTF-8", "-cp", classPath, "-d", classes}, sources...)...)
		javac.Stdout, javac.Stderr = os.Stdout, os.Stderr
		err = javac.Run()
	}
	if err != nil {
		_ = os.RemoveAll(classes)
		fmt.Fprintln(os.Stderr, "cannot compile the Java peer (`make interop` installs what it needs):", err)
		os.Exit(1)
	}
	classPath += ":" + classes
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(classes)
		os.Exit(code)
	}))
}

// peer is a running testdata/Peer.java.
type peer struct {
	input io.Writer
	lines chan string
}

func startPeer(t *testing.T) *peer {
	t.Helper()
	rig.Broker(t)
	cmd := exec.Command("java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "Peer")
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())

	p := &peer{input, make(chan string, 1000)}
	go func() {
		defer close(p.lines)
		for s := bufio.NewScanner(output); s.Scan(); {
			p.lines <- s.Text()
		}
	}()
	t.Cleanup(func() {
		input.Close()
		defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		for line := range p.lines {
			t.Errorf("Java also printed %q", line)
		}
		must(t, cmd.Wait())
	})
	return p
}

func (p *peer) do(t *testing.T, words ...string) {
	t.Helper()
	_, err := fmt.Fprintln(p.input, strings.Join(words, " "))
	must(t, err)
}

func newTemplate(t *testing.T) *template.Template {
	t.Helper()
	tmpl, err := template.New(rig.Config(t), template.WithLogger(rig.NewLog(t).Logger()))
	must(t, err)
	t.Cleanup(func() { must(t, tmpl.Close(context.Background())) })
	return tmpl
}

// listen runs l, with a prefetch of 1, until the test ends.
func listen(t *testing.T, l listener.Listener) *template.Template {
	t.Helper()
	cfg, tmpl := rig.Config(t), newTemplate(t)
	cfg.Listener.Simple.Prefetch = 1
	c, err := container.New(cfg, tmpl, []listener.Listener{l})
	must(t, err)
	must(t, c.Start(t.Context()))
	t.Cleanup(func() { must(t, c.Stop(context.Background())) })
	return tmpl
}

// into is a handler that passes its values on.
func into[T any](ch chan<- T) func(context.Context, T) error {
	return func(_ context.Context, v T) error {
		ch <- v
		return nil
	}
}

func expect[T any](t *testing.T, ch <-chan T, want ...T) {
	t.Helper()
	for _, w := range want {
		select {
		case got := <-ch:
			equal(t, got, w)
		case <-time.After(30 * time.Second):
			t.Fatalf("timed out waiting for %v", w)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
