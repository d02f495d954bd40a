package main

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/rig"
)

func TestMain(m *testing.M) {
	serveIfChild()
	os.Exit(m.Run())
}

func TestEveryWorkloadRunsAndVerifies(t *testing.T) {
	rig.Broker(t)
	t.Setenv("GORACE", "atexit_sleep_ms=0") // or each child would linger for a second
	small := workloads()
	for i := range small {
		s := &small[i].shape
		s.QueueCount = min(s.QueueCount, 3)
		if s.Workers > 64 {
			s.Workers, s.Window = 10, 20
		}
	}
	o := options{rounds: 1, scale: 0.001, out: t.TempDir()}
	all, err := bench(t.Context(), small, o, io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range small {
		for i, c := range w.contenders {
			if got, want := all[w.name][i].samples[0], w.shapeFor(c, o.scale).Count; got.Count != want || got.Elapsed <= 0 {
				t.Errorf("%s, %s: %d messages in %v, want %d", w.name, c.name, got.Count, got.Elapsed, want)
			}
		}
	}
	for _, target := range targets() {
		if figures, _ := target.judge(all); figures == nil {
			t.Errorf("%s: nothing measures %q", target.workload, target.goal)
		}
	}
	svg, err := os.ReadFile(filepath.Join(o.out, "performance.svg"))
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil {
		t.Fatal(err)
	}
	for _, h := range headlines {
		if !slices.Contains(drawn.Texts, h.title) {
			t.Errorf("the chart lacks %q", h.title)
		}
	}
}

func TestAMissingRepeatedOrForeignMessageFailsTheRun(t *testing.T) {
	for want, marks := range map[string][]int{"1 of 2": {0}, "twice": {0, 1, 1}, "never sent": {0, 1, 2}} {
		r := newRun(job{shape: shape{Count: 2}}, rig.Endpoint{})
		for _, i := range marks {
			r.mark(i)
		}
		if err := r.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("marks %v gave %v, want %q", marks, err, want)
		}
	}
}

func TestAWrongQueueDepthFailsTheRun(t *testing.T) {
	queue, ch := rig.Queue(t, nil), rig.Channel(t)
	if err := ch.Publish("", queue, false, false, amqp.Publishing{}); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "the message", func() bool { return rig.Depth(t, queue) == 1 })
	j := job{Queues: []string{queue}, shape: shape{Count: 2}}
	for want, task := range map[string]task{"1 messages, not 0": {filled: true}, "1 messages, not 2": {sends: true}} {
		if err := verify(t.Context(), ch, j, task); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBodiesHaveTheirStatedSize(t *testing.T) {
	for _, size := range []int{200, 64 << 10} {
		if body, _ := json.Marshal(orderMaker(size)(123_456)); len(body) != size {
			t.Errorf("got %d bytes, want %d", len(body), size)
		}
	}
}

func TestTargetsAreJudgedAgainstTheBestPeer(t *testing.T) {
	rounds := func(c contender, counts ...int) row {
		r := row{contender: c}
		for _, n := range counts {
			r.samples = append(r.samples, sample{Count: n, Elapsed: time.Second, P50: time.Second / time.Duration(n)})
		}
		return r
	}
	all := results{"w": {
		rounds(we("", task{}), 900, 120, 10),
		rounds(they("slow", task{}), 50),
		rounds(they("fast", task{}), 100),
		rounds(contender{name: "limit", role: yardstick}, 125),
	}}
	ahead := check{metric: rate, against: peers, atLeast: 1.4}
	for _, c := range []struct {
		checks []check
		want   string
		met    bool
	}{
		{[]check{ahead}, "1.20× fast", false},
		{[]check{ahead, {metric: rate, against: named("limit"), atLeast: 0.9}}, "1.20× fast; 0.96× limit", true},
		{[]check{{metric: p50, against: peers, atMost: 1.05}}, "0.83× fast", true},
		{[]check{{metric: p50, against: peers, atMost: 0.5}}, "0.83× fast", false},
		{[]check{{metric: rate, against: named("absent"), atLeast: 1}}, "", false},
	} {
		figures, met := target{workload: "w", checks: c.checks}.judge(all)
		if got := strings.Join(figures, "; "); got != c.want || met != c.met {
			t.Errorf("got %q and met %v, want %q and %v", got, met, c.want, c.met)
		}
	}
}
