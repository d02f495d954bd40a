package rig

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func echoProxy(t *testing.T) *Proxy {
	t.Helper()
	l, err := listen(0)
	must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return StartProxy(t, l.Addr().String())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// greet connects and sends "hi".
func greet(t *testing.T, p *Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = conn.Write([]byte("hi"))
	must(t, err)
	return conn
}

// echo returns nil if "hi" comes back within the limit.
func echo(conn net.Conn, limit time.Duration) error {
	got := make([]byte, 2)
	_ = conn.SetReadDeadline(time.Now().Add(limit))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if string(got) != "hi" {
		return errors.New("read " + string(got))
	}
	return nil
}

const patience = 10 * time.Second

func TestProxyCutDropsConnectionsAndTakesNewOnes(t *testing.T) {
	p := echoProxy(t)
	a, b := greet(t, p), greet(t, p)
	must(t, errors.Join(echo(a, patience), echo(b, patience)))
	if n := p.Connections(); n != 2 {
		t.Fatalf("%d connections, want 2", n)
	}
	b.Close()
	Eventually(t, "the closed connection to go", func() bool { return p.Connections() == 1 })

	p.Cut()
	if err := echo(a, patience); !errors.Is(err, io.EOF) || p.Connections() != 0 {
		t.Fatalf("after Cut: read %v with %d connections, want EOF with 0", err, p.Connections())
	}
	must(t, echo(greet(t, p), patience))
}

func TestProxyStallIsSilentAndLosesNothing(t *testing.T) {
	p := echoProxy(t)
	old := greet(t, p)
	must(t, echo(old, patience))

	p.Stall()
	_, err := old.Write([]byte("hi"))
	must(t, err)
	conns := []net.Conn{old, greet(t, p)}
	for _, conn := range conns {
		if err := echo(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("read during a stall: %v, want a timeout", err)
		}
	}
	p.Resume()
	for _, conn := range conns {
		must(t, echo(conn, patience))
	}
}

func TestProxyRefusesUntilAccept(t *testing.T) {
	p := echoProxy(t)
	p.Refuse()
	if reach(p.ports.first) == nil {
		t.Fatal("connected after Refuse")
	}
	p.Accept()
	must(t, echo(greet(t, p), patience))
}

func TestProxyClosesDuringAStall(t *testing.T) {
	p := echoProxy(t)
	must(t, echo(greet(t, p), patience))
	p.Stall()
	greet(t, p)
	Eventually(t, "both connections", func() bool { return p.Connections() == 2 })
	p.Close()
	p.Accept()
	if reach(p.ports.first) == nil || p.Connections() != 0 {
		t.Fatal("the proxy is still open after Close")
	}
}
