// Receive polls a queue until it is empty. A message is acked only after its
// function has returned nil.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/template"
)

func main() {
	cfg, err := config.Load("examples/receive/config.yaml")
	if err != nil {
		log.Fatal(err)
	}
	t, err := template.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	if err := errors.Join(run(ctx, t), t.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

var errJam = errors.New("paper jam")

func run(ctx context.Context, t *template.Template) error {
	if err := template.SendAll(ctx, t, "", "print-jobs", []string{"letter", "poster"}); err != nil {
		return err
	}
	jammed := true
	printJob := func(_ context.Context, job string) error {
		if jammed {
			jammed = false
			return fmt.Errorf("%s: %w", job, errJam)
		}
		fmt.Println("printed", job)
		return nil
	}
	for {
		found, err := template.Receive(ctx, t, "print-jobs", printJob)
		switch {
		case errors.Is(err, errJam):
			fmt.Println("requeued", err)
		case err != nil:
			return err
		case !found:
			fmt.Println("the queue is empty")
			return nil
		}
	}
}
