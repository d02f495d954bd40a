package template_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/template"
)

func ExampleTemplate_ConvertAndSend() {
	ctx := context.Background()
	t, err := template.New(config.Default())
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close(ctx)

	switch err := t.ConvertAndSend(ctx, "orders", "order.placed", map[string]int{"id": 7}); {
	case err == nil:
		fmt.Println("in a queue, and confirmed")
	case errors.Is(err, template.ErrOutcomeUnknown):
		fmt.Println("it may have arrived; sending it again may duplicate it")
	default:
		fmt.Println(err)
	}
}

func ExampleSendAll() {
	ctx := context.Background()
	t, err := template.New(config.Default())
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close(ctx)

	readings := []float64{20.5, 20.7, 21.0}
	err = template.SendAll(ctx, t, "", "readings", readings, template.Packed(100))
	if some, ok := errors.AsType[*template.SendAllError](err); ok {
		for i, err := range some.Failed {
			fmt.Println(readings[i], err)
		}
	}
}
