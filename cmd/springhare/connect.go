package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/template"
)

// grace is how long a command that is ending still waits for the broker.
const grace = 2 * time.Second

// configFlag is shared by the commands that connect.
type configFlag struct {
	Config string `short:"c" default:"config.yaml" placeholder:"FILE" help:"The worker's YAML file (default: ${default})."`
}

// client is a connected template with its configuration.
type client struct {
	*template.Template
	cfg config.Config
}

// connect fails at once if the broker is away, where a worker would wait.
func (f configFlag) connect(ctx context.Context, con *console, mayDeclare bool) (*client, error) {
	cfg, err := config.Load(f.Config)
	for _, warning := range cfg.Warnings {
		con.report("warning", warning)
	}
	if err != nil {
		return nil, err
	}
	cfg.Dynamic = cfg.Dynamic && mayDeclare
	cfg.ConnectionName = "springhare" // not to be taken for the worker
	t, err := template.New(cfg, template.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	c := &client{t, cfg}
	if err := t.Ping(ctx); err != nil {
		c.close()
		return nil, fmt.Errorf("cannot use the broker: %w", err)
	}
	return c, nil
}

func (c *client) close() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = c.Close(ctx) // Each command reports its own unconfirmed sends.
}

// inspect returns those of the queues that exist, and their ready messages in all.
func (c *client) inspect(ctx context.Context, queues []string) (existing []string, ready int, err error) {
	existing = []string{}
	for _, name := range queues {
		info, err := c.Admin().InspectQueue(ctx, name)
		if errors.Is(err, template.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, 0, err
		}
		existing, ready = append(existing, name), ready+info.Messages
	}
	return existing, ready, nil
}
