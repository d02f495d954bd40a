package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/template"
)

type queuesCmd struct {
	configFlag
	Names []string `arg:"" optional:"" name:"queue" help:"Show these instead, such as one that only the code names."`
}

type queueRow struct {
	Name string `json:"name"`
	// State is ok, missing, or exclusive: the broker tells only the owner its numbers.
	State            string   `json:"state"`
	Ready            int      `json:"ready"`
	Consumers        int      `json:"consumers"`
	Retrying         int      `json:"retrying"`
	Parked           int      `json:"parked"`
	DeadLetterQueues []string `json:"dead_letter_queues"`
}

func (cmd *queuesCmd) Run(ctx context.Context, con *console) error {
	c, err := cmd.connect(ctx, con, false)
	if err != nil {
		return err
	}
	defer c.close()
	known := catalogOf(c.cfg)
	names := cmd.Names
	if len(names) == 0 {
		names = known.queues
	}
	if len(names) == 0 {
		return fmt.Errorf("%s names no queue; give the names as arguments", cmd.Config)
	}
	var rows []queueRow
	var missing []error
	for _, name := range names {
		row, err := c.describe(ctx, known, name)
		if err != nil {
			return err
		}
		// The file's queues are missing until a worker first starts, which is no fault.
		if rows = append(rows, row); row.State == "missing" && len(cmd.Names) > 0 {
			missing = append(missing, fmt.Errorf("the queue %q does not exist", name))
		}
	}
	return errors.Join(append(missing, con.print(map[string][]queueRow{"queues": rows}, table(rows)))...)
}

func (c *client) describe(ctx context.Context, known catalog, name string) (queueRow, error) {
	info, err := c.Admin().InspectQueue(ctx, name)
	row := queueRow{Name: name, State: "ok", Ready: info.Messages, Consumers: info.Consumers}
	switch {
	case errors.Is(err, template.ErrNotFound):
		row.State = "missing"
	case broker.Code(err) == broker.ResourceLocked:
		row.State = "exclusive"
	case err != nil:
		return row, err
	}
	retry, deadLetter := known.companions(name)
	if _, row.Retrying, err = c.inspect(ctx, retry); err == nil {
		row.DeadLetterQueues, row.Parked, err = c.inspect(ctx, deadLetter)
	}
	return row, err
}

func table(rows []queueRow) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "QUEUE\tREADY\tCONSUMERS\tRETRYING\tPARKED\tDEAD-LETTER QUEUE")
	for _, r := range rows {
		numbers, parkedIn := r.State+"\t-", "-"
		if r.State == "ok" {
			numbers = fmt.Sprintf("%d\t%d", r.Ready, r.Consumers)
		}
		if len(r.DeadLetterQueues) > 0 {
			parkedIn = strings.Join(r.DeadLetterQueues, ", ")
		}
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\n", escape(r.Name), numbers, r.Retrying, r.Parked, escape(parkedIn))
	}
	_ = w.Flush() // A strings.Builder takes every write.
	return text.String()
}
