package containertest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/container/containertest"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// application is the program under test. Its file has three attempts, an hour apart.
var application = fx.Options(
	container.Module("testdata/config.yaml"),
	container.Register(func(sender template.Sender) []listener.Listener {
		return []listener.Listener{listener.Func("greeter", func(ctx context.Context, name string) error {
			if name == "" {
				return errors.New("no name")
			}
			return sender.ConvertAndSend(ctx, "", "greetings", "Hello, "+name)
		})}
	}),
)

func testGreeter(t *testing.T) {
	b := containertest.New(t)
	defer fxtest.New(t, application, b.Module()).RequireStart().RequireStop()

	if got := b.Deliver("names", "world"); got.Outcome != container.Acked {
		t.Errorf("got %+v", got)
	}
	if sent := containertest.SentTo[string](b, "", "greetings"); !slices.Equal(sent, []string{"Hello, world"}) {
		t.Errorf("sent %q", sent)
	}

	if got := b.Deliver("names", ""); got.Outcome != container.Parked || got.Attempts != 3 {
		t.Errorf("got %+v", got)
	}
	if parked := b.Parked("names.dlq"); len(parked) != 1 || parked[0].Cause != "no name" {
		t.Errorf("parked %+v", parked)
	}
}

// One option puts the real application on the broker, and under synctest its two
// hours of retries take no time.
func Example() {
	var t *testing.T // the argument of your test
	synctest.Test(t, testGreeter)
}
