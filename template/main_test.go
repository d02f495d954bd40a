package template_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, cfg config.Config, opts ...template.Option) *template.Template {
	t.Helper()
	tp, err := template.New(cfg, append([]template.Option{template.WithLogger(rig.NewLog(t).Logger())}, opts...)...)
	must(t, err)
	t.Cleanup(func() { must(t, tp.Close(context.Background())) })
	return tp
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err is want, if not nil, and has each of texts.
func wantError(t *testing.T, err, want error, texts ...string) {
	t.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		t.Errorf("got %v, want %v %q", err, want, texts)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

// take removes n messages with a plain client.
func take(t *testing.T, queue string, n int) (got []amqp.Delivery) {
	t.Helper()
	ch := rig.Channel(t)
	rig.Eventually(t, "the messages in "+queue, func() bool {
		for len(got) < n {
			d, found, err := ch.Get(queue, true)
			if must(t, err); !found {
				return false
			}
			got = append(got, d)
		}
		return true
	})
	return got
}

func awaitDepth(t *testing.T, queue string, n int) {
	t.Helper()
	rig.Eventually(t, "the depth of "+queue, func() bool { return rig.Depth(t, queue) == n })
}

var full = amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"}
