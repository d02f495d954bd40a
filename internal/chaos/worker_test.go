package chaos

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// envWorkerQueue turns the test binary into a worker on that queue.
const envWorkerQueue = "SPRINGHARE_CHAOS_WORKER"

// workerProcess handles one message and prints its number. It then hangs in the
// next, and prints an empty line once its window is full.
func workerProcess(queue string) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	broker, err := rig.FromEnv()
	check(err)
	cfg := broker.Config()
	cfg.Listener.Simple.Prefetch = 50
	tpl, err := template.New(cfg, template.WithLogger(new(rig.Log).Logger()))
	check(err)
	var c *container.Container
	calls := 0
	c, err = container.New(cfg, tpl, []listener.Listener{listener.Func(queue, func(_ context.Context, n int) error {
		if calls++; calls == 1 {
			fmt.Println(n)
			return nil
		}
		for c.Stats()[queue].Unacked < cfg.Listener.Simple.Prefetch {
			time.Sleep(time.Millisecond)
		}
		fmt.Println()
		select {}
	})})
	check(err)
	check(c.Start(context.Background()))
	_, _ = io.Copy(io.Discard, os.Stdin) // ends with the test, however that dies
	os.Exit(1)
}

func killWorker(t *testing.T, l *ledger, after time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), envWorkerQueue+"="+l.queue), t.Output()
	_, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer func() { cancel(); _ = cmd.Wait() }() // cancel is a SIGKILL
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if lines.Text() == "" {
			time.Sleep(after)
			return
		}
		n, err := strconv.Atoi(lines.Text())
		must(t, err)
		must(t, l.handle(ctx, n))
	}
	t.Fatal("the worker never filled its window")
}

// Each death counts a delivery against every prefetched message, seen or not.
func TestWorkerKilled(t *testing.T) {
	measured(t)
	const kills = 30
	// The limit is 4.x's default, which 3.x lacks. The workers are not told of it.
	l := newLedger(t, rig.Queue(t, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 20}))
	l.fill(build(t, rig.Config(t)), 500)
	r := random(t)
	for range kills {
		killWorker(t, l, 100*time.Millisecond+upTo(r, 100*time.Millisecond))
	}
	b := l.audit(rig.Broker(t), start(t, rig.Config(t), l.listener()))
	if b.parked == 0 {
		t.Error("no message came close to the limit")
	}
	result(t, "%d kills: %v", kills, b)
}

func TestSingleActiveConsumerHandsOverInOrder(t *testing.T) {
	measured(t)
	handovers, each := size(2, 20), 50
	for _, kind := range queueTypes {
		t.Run(kind, func(t *testing.T) {
			queue := rig.Queue(t, amqp.Table{"x-queue-type": kind, "x-single-active-consumer": true})
			var mu sync.Mutex
			var joint []int
			holding, release := make(chan struct{}), make(chan struct{})
			worker := listener.Func(queue, func(ctx context.Context, n int) error {
				if n%each == each-1 && n < handovers*each {
					select {
					case holding <- struct{}{}:
						<-release
					case <-ctx.Done():
					}
				}
				mu.Lock()
				defer mu.Unlock()
				joint = append(joint, n)
				return nil
			})
			active := start(t, rig.Config(t), worker)
			total := (handovers + 1) * each
			newLedger(t, queue).fill(active, total)
			for range handovers {
				standby := start(t, rig.Config(t), worker)
				select {
				case <-holding:
				case <-time.After(30 * time.Second):
					t.Fatal("no worker took over")
				}
				var stopping sync.WaitGroup
				stopping.Go(active.shutDown)
				time.Sleep(100 * time.Millisecond) // the standby's chance to overtake
				release <- struct{}{}
				stopping.Wait()
				active = standby
			}
			rig.Eventually(t, "the last message", func() bool {
				mu.Lock()
				defer mu.Unlock()
				return slices.Contains(joint, total-1)
			})
			active.shutDown()
			for i, n := range joint {
				if n != i {
					t.Fatalf("entry %d of the joint log is %d: %v", i, n, joint[max(0, i-3):min(len(joint), i+3)])
				}
			}
			result(t, "%d handovers in mid-message: %d messages in order, each once", handovers, len(joint))
		})
	}
}
