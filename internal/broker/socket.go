package broker

import (
	"bufio"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	readBuffer = 64 << 10
	// clientBuffer is the size of amqp091-go's write buffer. A write that fills
	// it has more coming.
	clientBuffer = 4 << 10
	// calmWrites is the most writes between two reads that is not a burst.
	calmWrites = 2
	// maxBacklog is the unwritten data at which publishers must wait.
	maxBacklog = 256 << 10
	// keptBuffer is the largest write buffer kept for reuse.
	keptBuffer = 4 << 20
	// writePatience is the longest that a write may hold its caller.
	writePatience = 20 * time.Millisecond
)

// socket lies between amqp091-go and TCP. Its writes never block, so every
// caller can keep its deadline, and a burst of them shares a system call.
//
// When messages come one at a time, the first write after a read goes out on the
// caller's goroutine: handing it over would only add latency.
type socket struct {
	net.Conn
	in      *bufio.Reader
	silence atomic.Int64 // the longest wait for the broker; 0 is no limit
	heard   atomic.Bool  // something was read since the last write

	mu         sync.Mutex
	buf, spare []byte
	flushing   bool
	writes     int           // since the first after a read
	calm       bool          // there was no burst before that read
	progress   chan struct{} // if not nil, closed when the flusher moves on
	err        error

	writeDeadline time.Time // belongs to whoever is writing
}

func newSocket(c net.Conn) *socket {
	s := &socket{Conn: c}
	s.in = bufio.NewReaderSize(readerFunc(s.fill), readBuffer)
	return s
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (s *socket) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s *socket) fill(p []byte) (int, error) {
	s.expectBroker()
	n, err := s.Conn.Read(p)
	s.heard.Store(true)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errors.New("the broker has gone silent: its heartbeats stopped")
	}
	return n, err
}

func (s *socket) expectBroker() {
	if limit := s.silence.Load(); limit > 0 {
		_ = s.SetReadDeadline(time.Now().Add(time.Duration(limit)))
	}
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := p
	if s.writes++; s.heard.Swap(false) {
		s.calm, s.writes = s.writes <= calmWrites, 0
	}
	if s.err == nil && !s.flushing && len(p) < clientBuffer && s.calm && s.writes == 0 {
		rest, s.err = s.writeSome(p)
	}
	if s.err != nil {
		return 0, s.err
	}
	if len(rest) > 0 {
		s.buf = append(s.buf, rest...)
		if !s.flushing {
			s.flushing = true
			go s.flush()
		}
	}
	return len(p), nil
}

// writeSome writes for at most writePatience, and returns what is left.
func (s *socket) writeSome(p []byte) ([]byte, error) {
	if now := time.Now(); s.writeDeadline.Sub(now) < writePatience/2 {
		s.writeDeadline = now.Add(writePatience)
		_ = s.SetWriteDeadline(s.writeDeadline)
	}
	n, err := s.Conn.Write(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = s.Close() // so that the reader reports the connection's end
		return nil, err
	}
	return p[n:], nil
}

func (s *socket) flush() {
	runtime.Gosched() // goroutines that are about to write join this batch
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.buf) > 0 && s.err == nil {
		batch := s.buf
		s.buf, s.spare = s.spare[:0], nil
		s.announce()
		s.mu.Unlock()
		var err error
		for rest := batch; len(rest) > 0; {
			rest, err = s.writeSome(rest)
		}
		s.mu.Lock()
		if s.err = err; cap(batch) <= keptBuffer {
			s.spare = batch
		}
	}
	s.buf, s.flushing = s.buf[:0], false
	s.announce()
}

func (s *socket) announce() {
	if s.progress != nil {
		close(s.progress)
		s.progress = nil
	}
}

// behind returns nil if no flush is under way, or if fewer than backlog bytes
// wait for it; else a channel that is closed when that may have changed.
func (s *socket) behind(backlog int) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.flushing || len(s.buf) < backlog {
		return nil
	}
	if s.progress == nil {
		s.progress = make(chan struct{})
	}
	return s.progress
}
