// Async starts several sends without waiting, and collects their confirms later.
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
	cfg, err := config.Load("examples/async/config.yaml")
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

func run(ctx context.Context, t *template.Template) error {
	queues := []string{"emails", "e-mails", "emails"} // the second does not exist
	var confirmations []*template.Confirmation
	for _, queue := range queues {
		confirmations = append(confirmations, t.ConvertAndSendAsync(ctx, "", queue, "welcome"))
	}
	fmt.Println(len(confirmations), "sends are under way")

	for i, c := range confirmations {
		switch err := c.Wait(ctx); {
		case err == nil:
			fmt.Printf("send %d to %s: confirmed\n", i+1, queues[i])
		case errors.Is(err, template.ErrUnroutable):
			fmt.Printf("send %d to %s: no queue took it\n", i+1, queues[i])
		default:
			return err
		}
	}
	return nil
}
