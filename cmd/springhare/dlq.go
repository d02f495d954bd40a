package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/springhare/springhare/template"
)

// dlqArgs is how every dlq command is told its queue.
type dlqArgs struct {
	configFlag
	Queue string `arg:"" help:"A work queue, for its parked messages, or a dead-letter queue, for all in it."`
	Exact bool   `help:"Take <queue> as a dead-letter queue, even if the file does not show it to be one."`
}

// parking is the existing dead-letter queues that a name stands for.
type parking struct {
	*client
	queues []string
	// ready counts all their messages, other queues' too.
	ready int
	// source is the work queue whose messages are meant, or "" for all.
	source string
}

func (a dlqArgs) open(ctx context.Context, con *console) (*parking, error) {
	c, err := a.connect(ctx, con, false)
	if err != nil {
		return nil, err
	}
	p, candidates := &parking{client: c}, []string{a.Queue}
	if known := catalogOf(c.cfg); !a.Exact && !known.isDeadLetterQueue(a.Queue) {
		p.source = a.Queue
		_, candidates = known.companions(a.Queue)
	}
	if p.queues, p.ready, err = c.inspect(ctx, candidates); err == nil && len(p.queues) == 0 {
		// Ours is made by the first message parked, so only a wrong name is an error.
		if _, err = c.Admin().InspectQueue(ctx, a.Queue); err == nil {
			con.report("note", fmt.Sprintf("%q has no dead-letter queue yet (%s); if it is one itself, add --exact", a.Queue, strings.Join(candidates, ", ")))
		} else if errors.Is(err, template.ErrNotFound) {
			err = fmt.Errorf("the queue %q does not exist in the virtual host %q", a.Queue, c.cfg.VirtualHost)
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return p, nil
}

func (p *parking) means(m template.Parked) bool { return p.source == "" || m.Queue == p.source }

type replayCmd struct {
	dlqArgs
	Limit uint32 `short:"n" placeholder:"N" help:"Move at most this many (default: all)."`
}

func (cmd *replayCmd) Run(ctx context.Context, con *console) error {
	p, err := cmd.open(ctx, con)
	if err != nil {
		return err
	}
	defer p.close()
	most := p.ready
	if cmd.Limit > 0 {
		most = min(most, int(cmd.Limit))
	}
	progress, done := con.progress(most)
	moved := 0
	for i := 0; i < len(p.queues) && moved < most && err == nil; i++ {
		var n int
		n, err = p.Admin().Replay(ctx, p.queues[i], template.ReplayOptions{
			Limit: most - moved, Match: p.means, Progress: func(n int) { progress(moved + n) },
		})
		moved += n
	}
	done()
	if err != nil {
		err = fmt.Errorf("%w; the rest are still parked", err)
	}
	return errors.Join(err, con.print(map[string]int{"replayed": moved}, "replayed "+count(moved)+"\n"))
}

// progress draws a bar on stderr, if that is a terminal, until done is called.
func (c *console) progress(total int) (set func(int), done func()) {
	if total == 0 || !isTerminal(c.stderr) {
		return func(int) {}, func() {}
	}
	bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(c.stderr), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true))
	// A bar that cannot be drawn is no reason to stop.
	return func(n int) { _ = bar.Set(n) }, func() { _ = bar.Clear() }
}

type purgeCmd struct {
	dlqArgs
	Yes bool `short:"y" help:"Do not ask."`
}

func (cmd *purgeCmd) Run(ctx context.Context, con *console) error {
	p, err := cmd.open(ctx, con)
	if err != nil {
		return err
	}
	defer p.close()
	if err := p.refuseShared(); err != nil {
		return err
	}
	purged := 0
	if p.ready > 0 {
		question := fmt.Sprintf("Delete %s from %s (%s, virtual host %s) for good?",
			count(p.ready), strings.Join(p.queues, " and "), strings.Join(p.cfg.Endpoints(), ", "), p.cfg.VirtualHost)
		if !cmd.Yes && !con.confirm(ctx, question) {
			return errors.New("nothing was purged; answer y, or pass --yes")
		}
		for i := 0; i < len(p.queues) && err == nil; i++ {
			var n int
			n, err = p.Admin().PurgeQueue(ctx, p.queues[i])
			purged += n
		}
	}
	return errors.Join(err, con.print(map[string]int{"purged": purged}, "purged "+count(purged)+"\n"))
}

// refuseShared keeps a purge by one work queue's name from taking the messages
// of others: the broker can only empty a queue whole.
func (p *parking) refuseShared() error {
	known := catalogOf(p.cfg)
	for _, queue := range p.queues {
		others := slices.ContainsFunc(known.sources(queue), func(source string) bool { return source != p.source })
		if p.source != "" && (others || queue == p.cfg.Listener.Simple.DeadLetterQueue) {
			return fmt.Errorf("%q shares the dead-letter queue %q with other queues; to purge the messages of them all, give that name", p.source, queue)
		}
	}
	return nil
}
