package broker

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestWritesKeepTheirOrderAndNeverBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe() // unbuffered, and nobody reads yet
		s := newSocket(ours)
		random := rand.New(rand.NewPCG(5, 6))
		var want []byte
		start := time.Now()
		for i := 0; len(want) < 2*maxBacklog; i++ {
			s.heard.Store(i%2 == 0)
			p := bytes.Repeat([]byte{byte(i)}, 1+random.IntN(2*clientBuffer))
			if i == 0 {
				p = p[:1] // goes out on this goroutine
			}
			if n, err := s.Write(p); n != len(p) || err != nil {
				t.Fatalf("wrote %d of %d: %v", n, len(p), err)
			}
			want = append(want, p...)
			synctest.Wait()
		}
		if held := time.Since(start); held > writePatience {
			t.Errorf("the writer was held for %v", held)
		}
		congested := s.behind(maxBacklog)
		if congested == nil {
			t.Fatal("a full socket takes more")
		}
		got := make([]byte, len(want))
		if _, err := io.ReadFull(theirs, got); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the bytes changed on the way: %v", err)
		}
		<-congested
		if synctest.Wait(); s.behind(0) != nil {
			t.Error("still flushing")
		}
	})
}

func TestClosingFreesAStuckFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, _ := net.Pipe()
		s := newSocket(ours)
		_, _ = s.Write([]byte("stuck"))
		time.Sleep(time.Second)
		_ = s.Close()
		synctest.Wait()
		if _, err := s.Write([]byte("more")); err == nil || s.behind(0) != nil {
			t.Errorf("after Close: %v", err)
		}
	})
}
