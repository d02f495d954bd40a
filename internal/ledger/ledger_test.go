package ledger_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/springhare/springhare/internal/ledger"
)

// model is the broker's side of a channel.
type model struct {
	t        *testing.T
	unacked  map[uint64]bool
	finished map[uint64]time.Time // by the application, and so fit for an ack
	frames   int
	nacked   []uint64
}

func newModel(t *testing.T) *model {
	return &model{t: t, unacked: map[uint64]bool{}, finished: map[uint64]time.Time{}}
}

func (m *model) settle(tag uint64, multiple bool) (tags []uint64) {
	if !m.unacked[tag] {
		m.t.Fatalf("tag %d is not outstanding, which closes the channel", tag)
	}
	m.frames++
	for other := range m.unacked {
		if other == tag || multiple && other < tag {
			delete(m.unacked, other)
			tags = append(tags, other)
		}
	}
	return tags
}

func (m *model) Ack(tag uint64, multiple bool) error {
	for _, covered := range m.settle(tag, multiple) {
		at, ok := m.finished[covered]
		if !ok {
			m.t.Fatalf("the ack of %d covers %d, which has not finished", tag, covered)
		}
		if waited := time.Since(at); waited > ledger.Linger {
			m.t.Fatalf("%d waited %v for its ack", covered, waited)
		}
		delete(m.finished, covered)
	}
	return nil
}

func (m *model) Reject(tag uint64, _ bool) error { m.settle(tag, false); return nil }

func (m *model) Nack(tag uint64, multiple bool) error {
	m.nacked = append(m.nacked, m.settle(tag, multiple)...)
	return nil
}

func TestAcksAgainstAModelOfTheBroker(t *testing.T) {
	type delivery struct {
		ledger.Ticket
		tag uint64
	}
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			window := []int{1, 2, 3, 8, 50}[seed%5]
			broker := newModel(t)
			l := ledger.New(broker, window)
			pass := func(d time.Duration) {
				l.Unacked() // its lock orders our use of the model before the timer's
				time.Sleep(d)
				synctest.Wait()
			}
			var open []*delivery
			var tag uint64
			for range 500 {
				switch step := random.IntN(100); {
				case step < 50 && len(broker.unacked) < window:
					if tag++; step == 0 { // one that the client dropped
						broker.unacked[tag] = true
						tag++
					}
					d := &delivery{tag: tag}
					broker.unacked[tag], open = true, append(open, d)
					if !l.Open(&d.Ticket, tag) {
						t.Fatalf("seed %d: tag %d was refused", seed, tag)
					}
				case step < 95 && len(open) > 0:
					i := random.IntN(1 + random.IntN(len(open))) // mostly the older ones
					d := open[i]
					open = slices.Delete(open, i, i+1)
					var err error
					if step%10 == 0 {
						err = l.Reject(&d.Ticket, true)
					} else {
						broker.finished[d.tag] = time.Now()
						err = l.Ack(&d.Ticket)
					}
					if err != nil || l.Ack(&d.Ticket) == nil {
						t.Fatalf("seed %d: settling gave %v, or worked twice", seed, err)
					}
				default:
					pass(time.Duration(random.IntN(1500)) * time.Microsecond)
				}
				if len(broker.unacked) >= window && len(broker.finished) > 0 {
					t.Fatalf("seed %d: the window is starved, and %d acks are held", seed, len(broker.finished))
				}
			}
			pass(ledger.Linger)
			if len(broker.finished) > 0 || len(broker.unacked) != len(open) || l.Unacked() != len(open) {
				t.Fatalf("seed %d: %d finished and %d unacked, with %d open", seed, len(broker.finished), len(broker.unacked), len(open))
			}
		})
	}
}

func TestAcksAreCoalescedUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := newModel(t)
		l := ledger.New(broker, 250)
		for tag := uint64(1); tag <= 10_000; tag++ {
			var ticket ledger.Ticket
			broker.unacked[tag], broker.finished[tag] = true, time.Now()
			l.Open(&ticket, tag)
			if err := l.Ack(&ticket); err != nil {
				t.Fatal(err)
			}
		}
		l.Close(false)
		if broker.frames > 400 || len(broker.unacked) > 0 {
			t.Errorf("%d frames, and %d left unacked", broker.frames, len(broker.unacked))
		}
	})
}

func TestCloseNacksWhatIsOpenAndRefusesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := newModel(t)
		l := ledger.New(broker, 10)
		tickets := make([]ledger.Ticket, 4)
		for i := range tickets {
			broker.unacked[uint64(i+1)] = true
			l.Open(&tickets[i], uint64(i+1))
		}
		l.Hold()
		broker.finished[2] = time.Now()
		if err := l.Ack(&tickets[1]); err != nil || broker.frames > 0 {
			t.Fatalf("during a hold: %v, %d frames", err, broker.frames)
		}
		l.Close(true)
		if slices.Sort(broker.nacked); !slices.Equal(broker.nacked, []uint64{1, 3, 4}) || len(broker.finished) > 0 {
			t.Errorf("nacked %v; not acked %v", broker.nacked, broker.finished)
		}
		if err := l.Ack(&tickets[0]); !errors.Is(err, ledger.ErrClosed) || l.Open(new(ledger.Ticket), 5) {
			t.Errorf("after Close: %v", err)
		}
	})
}
