package container_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

type database struct{ events *journal[string] }

type shouting struct{ message.DefaultConverter }

func (s shouting) ToMessage(ctx context.Context, value any) (message.Message, error) {
	return s.DefaultConverter.ToMessage(ctx, strings.ToUpper(fmt.Sprint(value)))
}

func TestModule(t *testing.T) {
	w := newWorld(t, nil)
	var events journal[string]
	tag := func(name string) container.Option {
		return container.WithMiddleware(func(next listener.Handler) listener.Handler {
			return func(ctx context.Context, ds []listener.Delivery) error { events.add(name); return next(ctx, ds) }
		})
	}
	type deps struct {
		fx.In
		DB        *database
		Container *container.Container
	}
	var sender template.Sender
	app := fxtest.New(t,
		container.Module("never-read.yaml", tag("given")),
		fx.Replace(w.cfg), fx.Supply(w.log.Logger()),
		fx.Module("orders", fx.Provide(func(lc fx.Lifecycle) *database {
			lc.Append(fx.StartStopHook(func() { events.add("open") }, func() { events.add("close") }))
			return &database{&events}
		}), container.Register(func(d deps) []listener.Listener {
			return []listener.Listener{listener.Func(w.queue, func(_ context.Context, text string) error {
				w.await("the stop", func() bool { return !d.Container.Stats()[w.queue].Consuming })
				d.DB.events.add(text)
				return nil
			})}
		})),
		container.Configure(func(template.Sender) ([]container.Option, error) {
			return []container.Option{tag("first"), container.WithConverter(shouting{})}, nil
		}),
		container.Configure(func(*database) ([]container.Option, error) { return []container.Option{tag("second")}, nil }),
		fx.Populate(&sender),
	)
	// The start context ends here, and must take nothing with it.
	ctx, cancel := context.WithCancel(t.Context())
	w.must(app.Start(ctx))
	cancel()
	w.must(sender.ConvertAndSend(t.Context(), "", w.queue, "hello"))
	w.await("the call", func() bool { return len(events.list()) == 4 })
	app.RequireStop()
	events.want(t, "open", "given", "first", "second", "HELLO", "close")
	w.awaitDepth(w.queue, 0)
	if !w.log.Has("level=DEBUG", "OnStart hook") || w.log.Has("level=INFO", "OnStart hook") || !w.log.Has("consuming") {
		t.Error("the application's logger lacks our lines, or has fx's above debug")
	}
}

func TestWiringMistakes(t *testing.T) {
	quiet := fx.Supply(slog.New(slog.DiscardHandler))
	wantError(t, fx.New(fx.NopLogger, container.Listen(idle("a"))).Err(), "container.Listen needs container.Module")
	wantError(t, fx.New(fx.NopLogger, container.Register(func(fx.Lifecycle) []listener.Listener { return nil })).Err(), "container.Register needs")
	wantError(t, fx.New(quiet, container.Module("missing.yaml")).Err(), "missing.yaml")
	wantError(t, fx.New(quiet, container.Module(""), fx.Replace(config.Default()),
		container.Configure(func(fx.Lifecycle) ([]container.Option, error) { return nil, errFailure })).Err(), "failure")
}

func TestBadInputFailsTheStartWithItsCause(t *testing.T) {
	t.Parallel()
	b := rig.Broker(t)
	closed := rig.StartProxy(t, b.Addr())
	closed.Refuse()
	const secret = "s3cr3t-%zz"
	account := func(addr, password, vhost string) string {
		return fmt.Sprintf("rabbitmq:\n  addresses: %s\n  username: %q\n  password: %q\n  virtual-host: %q\n", addr, b.Username, password, vhost)
	}
	good, existing := account(b.Addr(), b.Password, b.VHost), rig.Queue(t, nil)
	for name, c := range map[string]struct {
		yaml  string
		texts []string
	}{
		"login":        {account(b.Addr(), secret, b.VHost), []string{"refused the login", "password"}},
		"virtual host": {account(b.Addr(), b.Password, "nowhere"), []string{"nowhere", "virtual-host"}},
		"unreachable":  {account(closed.Addr(), secret, b.VHost), []string{closed.Addr(), "host and port", "refused"}},
		"no queue":     {good, []string{"does not exist", "topology:"}},
		"arguments":    {good + "  topology.queues: [{name: " + existing + ", max-length: 1}]", []string{existing, "x-max-length", "topology"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, log := filepath.Join(t.TempDir(), "config.yaml"), rig.NewLog(t)
			if err := os.WriteFile(path, []byte(c.yaml), 0o600); err != nil {
				t.Fatal(err)
			}
			limit := time.Minute
			if name == "unreachable" { // the only one that waiting might mend
				limit = 3 * time.Second
			}
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			err := fx.New(fx.Supply(log.Logger()), container.Listen(idle(rig.Name(t))), container.Module(path)).Start(ctx)
			if wantError(t, err, c.texts...); strings.Contains(fmt.Sprint(err, log), secret) {
				t.Error("the password got out")
			}
			if name != "unreachable" && strings.Contains(fmt.Sprint(err), "gave up waiting") {
				t.Errorf("it waited: %v", err)
			}
		})
	}
}
