package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/google/pprof/profile"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/template"
)

// settleTime lets the broker finish writing what the last step left it.
const settleTime = 150 * time.Millisecond

// parent prepares each measurement, starts its child, and checks the outcome.
type parent struct {
	options
	progress io.Writer
	conn     *amqp.Connection
	filler   *template.Template
	profiles []*profile.Profile
}

func newParent(e rig.Endpoint, o options, progress io.Writer) (*parent, error) {
	filler, err := template.New(e.Config(), template.WithLogger(discardLog()))
	if err != nil {
		return nil, err
	}
	conn, err := amqp.Dial(e.URL())
	if err != nil {
		return nil, err
	}
	return &parent{options: o, progress: progress, conn: conn, filler: filler}, nil
}

func (p *parent) close() {
	p.filler.Close(context.Background())
	p.conn.Close()
}

func (p *parent) brokerVersion() string { return fmt.Sprint(p.conn.Properties["version"]) }

// measure runs all rounds of a workload, and returns a row for each contender.
func (p *parent) measure(ctx context.Context, w workload) (rows []row, err error) {
	ch, err := p.conn.Channel()
	if err != nil {
		return nil, err
	}
	defer ch.Close()
	arguments := amqp.Table{"x-queue-type": "classic"}
	if w.Quorum {
		arguments["x-queue-type"] = "quorum"
	}
	queues := make([]string, w.QueueCount)
	prefix := "bench." + rand.Text()[:8]
	for i := range queues {
		queues[i] = fmt.Sprintf("%s.%d", prefix, i)
	}
	defer func() { err = errors.Join(err, p.remove(queues)) }()
	for _, q := range queues {
		if _, err := ch.QueueDeclare(q, true, false, false, false, arguments); err != nil {
			return nil, err
		}
	}

	rows = make([]row, len(w.contenders))
	for round := range p.rounds {
		for turn := range w.contenders {
			i := (turn + round) % len(w.contenders) // so that none always goes first
			c := w.contenders[i]
			j := job{Workload: w.name, Contender: c.name, Queues: queues, shape: w.shapeFor(c, p.scale)}
			j.Profile = p.cpuProfile != "" && c.role == ours
			s, err := p.once(ctx, ch, j, c.task)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(p.progress, "%s %d/%d %s: %d in %v\n", w.name, round+1, p.rounds, c.name, s.Count, s.Elapsed.Round(time.Millisecond))
			rows[i].contender, rows[i].samples = c, append(rows[i].samples, s)
		}
	}
	return rows, nil
}

func (p *parent) once(ctx context.Context, ch *amqp.Channel, j job, t task) (sample, error) {
	if t.filled {
		if err := p.fill(ctx, j); err != nil {
			return sample{}, fmt.Errorf("filling: %w", err)
		}
	}
	runtime.GC()
	time.Sleep(time.Duration(float64(settleTime) * min(1, p.scale)))
	s, err := p.spawn(ctx, j)
	if err != nil {
		return s, err
	}
	if j.Profile {
		parsed, err := profile.ParseData(s.Profile)
		if err != nil {
			return s, err
		}
		p.profiles = append(p.profiles, parsed)
	}
	return s, verify(ctx, ch, j, t)
}

func (p *parent) fill(ctx context.Context, j job) error {
	var opts []template.SendOption
	if j.Typed {
		opts = append(opts, template.TypeID(orderType))
	}
	orders := newOrders(j.Count, j.Bytes)
	for i, q := range j.Queues {
		part := orders[i*j.Count/len(j.Queues) : (i+1)*j.Count/len(j.Queues)]
		if err := template.SendAll(ctx, p.filler, "", q, part, opts...); err != nil {
			return err
		}
	}
	return nil
}

func (p *parent) spawn(ctx context.Context, j job) (s sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return s, err
	}
	input, err := json.Marshal(j)
	if err != nil {
		return s, err
	}
	limit := time.Duration(float64(time.Minute) * max(1, p.scale))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), envChild+"=1"), bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return s, errors.Join(fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String())), context.Cause(ctx))
	}
	return s, json.Unmarshal(output, &s)
}

// verify checks what a child has left on the broker, and empties the queues.
func verify(ctx context.Context, ch *amqp.Channel, j job, t task) error {
	for _, q := range j.Queues {
		want := 0
		if t.sends {
			want = j.Count
		}
		if err := expect(ctx, ch, q, want); err != nil {
			return err
		}
		if t.parks {
			if err := expect(ctx, ch, parkingQueue(q), j.Count); err != nil {
				return err
			}
		}
	}
	return nil
}

// expect counts a queue once its consumers have gone, as unacked messages show
// only then.
func expect(ctx context.Context, ch *amqp.Channel, queue string, want int) error {
	for ctx.Err() == nil {
		state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		switch {
		case err != nil:
			return err
		case state.Consumers > 0:
			time.Sleep(5 * time.Millisecond)
			continue
		case state.Messages != want:
			return fmt.Errorf("queue %s ends with %d messages, not %d", queue, state.Messages, want)
		case want > 0:
			_, err = ch.QueuePurge(queue, false)
		}
		return err
	}
	return ctx.Err()
}

// remove uses a channel of its own, as a failure may have closed the other.
func (p *parent) remove(queues []string) error {
	ch, err := p.conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	for _, q := range queues {
		for _, name := range []string{q, parkingQueue(q), retryQueue(q)} {
			if _, err := ch.QueueDelete(name, false, false, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parent) writeProfile() error {
	if p.cpuProfile == "" {
		return nil
	}
	merged, err := profile.Merge(p.profiles)
	if err != nil {
		return fmt.Errorf("-cpuprofile needs a run of %s: %w", us, err)
	}
	var data bytes.Buffer
	if err := merged.Write(&data); err != nil {
		return err
	}
	return os.WriteFile(p.cpuProfile, data.Bytes(), 0o644)
}
