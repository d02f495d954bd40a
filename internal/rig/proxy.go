package rig

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy forwards TCP connections from loopback to a target, and breaks them on
// demand. Its methods are safe for concurrent use.
type Proxy struct {
	t       testing.TB
	target  string
	ports   portBlock
	workers sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener  // nil while refusing
	resumed  chan struct{} // nil unless stalled
	links    map[net.Conn]context.CancelFunc
	closed   bool
	watch    func(Method, []byte)
}

// StartProxy starts a proxy to target, a host:port. It is closed at cleanup.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	ports, err := reservePorts()
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{t: t, target: target, ports: ports, links: map[net.Conn]context.CancelFunc{}}
	t.Cleanup(p.Close)
	p.Accept()
	return p
}

// Addr returns the host:port for clients. It never changes.
func (p *Proxy) Addr() string { return local(p.ports.first) }

// Connections returns how many connections are open. One that its client
// closed during a stall counts until Resume.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Cut drops every open connection. New ones are still taken.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client, cancel := range p.links {
		cancel()
		client.Close()
	}
	clear(p.links)
}

// Stall silently holds back data and closes in both directions, on new
// connections too, until Resume.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resumed == nil {
		p.resumed = make(chan struct{})
	}
}

// Resume ends a stall, and delivers what was held back.
func (p *Proxy) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resumed != nil {
		close(p.resumed)
		p.resumed = nil
	}
}

// Refuse closes the port until Accept. Open connections go on: for an outage,
// call Cut next.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
}

// Accept opens the port again after Refuse.
func (p *Proxy) Accept() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil || p.closed {
		return
	}
	l, err := listen(p.ports.first)
	if err != nil {
		p.t.Errorf("proxy: %v", err)
		return
	}
	p.listener = l
	p.workers.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			p.admit(l, client)
		}
	})
}

// Close drops everything, and returns once the proxy's goroutines have ended.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Refuse()
	p.Cut()
	p.workers.Wait()
	p.ports.lock.Close()
}

func (p *Proxy) admit(from net.Listener, client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != from { // Refuse came between the accept and the lock
		client.Close()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.links[client] = cancel
	p.workers.Go(func() {
		p.link(ctx, cancel, client)
		cancel()
		client.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, client)
	})
}

// link joins client to the target until either side closes or ctx ends.
func (p *Proxy) link(ctx context.Context, cancel context.CancelFunc, client net.Conn) {
	if !p.flowing(ctx) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	p.workers.Go(func() { defer cancel(); p.pump(ctx, server, io.TeeReader(client, &methodReader{proxy: p})) })
	p.workers.Go(func() { defer cancel(); p.pump(ctx, client, server) })
	<-ctx.Done()
}

func (p *Proxy) pump(ctx context.Context, to io.Writer, from io.Reader) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if !p.flowing(ctx) || err != nil {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

// flowing waits out a stall, and reports whether the link is still wanted.
func (p *Proxy) flowing(ctx context.Context) bool {
	p.mu.Lock()
	resumed := p.resumed
	p.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
