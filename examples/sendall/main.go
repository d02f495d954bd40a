// Sendall sends many values in one call: packed and compressed, and then to a
// queue that has room for only some.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/template"
)

func main() {
	cfg, err := config.Load("examples/sendall/config.yaml")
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

type reading struct {
	Sensor  int     `json:"sensor"`
	Celsius float64 `json:"celsius"`
}

func run(ctx context.Context, t *template.Template) error {
	readings := make([]reading, 1000)
	for i := range readings {
		readings[i] = reading{Sensor: i, Celsius: 21.5}
	}
	if err := template.SendAll(ctx, t, "", "readings", readings, template.Packed(250), template.Gzip()); err != nil {
		return err
	}
	info, err := t.Admin().InspectQueue(ctx, "readings")
	if err != nil {
		return err
	}
	fmt.Println("sent", len(readings), "readings in", info.Messages, "broker messages")

	// Receive, like any listener, inflates and unpacks by itself.
	var received []reading
	for range info.Messages {
		_, err := template.Receive(ctx, t, "readings", func(_ context.Context, r reading) error {
			received = append(received, r)
			return nil
		})
		if err != nil {
			return err
		}
	}
	fmt.Println("received", len(received), "readings; same and in order:", slices.Equal(received, readings))

	err = template.SendAll(ctx, t, "", "readings.small", readings[:5])
	partial, ok := errors.AsType[*template.SendAllError](err)
	if !ok {
		return err
	}
	fmt.Println("of 5 sent to a queue with room for 3, these failed:", slices.Sorted(maps.Keys(partial.Failed)))
	fmt.Println("that is ErrNacked:", errors.Is(err, template.ErrNacked))
	_, err = t.Admin().PurgeQueue(ctx, "readings.small")
	return err
}
