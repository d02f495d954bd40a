package container

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/logs"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/template"
)

// Module runs a container for the YAML file at path, and provides config.Config,
// *template.Template, template.Sender and *Container. What the handlers depend on
// starts before them, and stops after them.
//
// The file is read only if nothing stands in for the Config, as fx.Replace does.
// Module logs to the application's *slog.Logger if it has one, else to tint, and
// sends fx's own events there at debug level; an fx.WithLogger after it wins.
func Module(path string, opts ...Option) fx.Option {
	given := gather(opts)
	return fx.Options(
		fx.Provide(
			func(in appLogger) moduleLogger { return moduleLogger{logs.Safe(cmp.Or(given.log, in.Log))} },
			func() (config.Config, error) { return config.Load(path) },
			// The template closes after everything that depends on it has stopped.
			func(lc fx.Lifecycle, cfg config.Config, log moduleLogger) (*template.Template, error) {
				t, err := template.New(cfg, append([]template.Option{template.WithLogger(log.Logger)}, given.forTemplate()...)...)
				if err == nil {
					lc.Append(fx.StopHook(t.Close))
				}
				return t, err
			},
			func(t *template.Template) template.Sender { return t },
			newContainer,
			func() modulePresent { return true },
		),
		fx.WithLogger(func(log moduleLogger) fxevent.Logger {
			events := &fxevent.SlogLogger{Logger: log.Logger}
			events.UseLogLevel(slog.LevelDebug)
			return events
		}),
		fx.Invoke(func(in attachment) error { return in.attach(opts) }),
	)
}

// Listen adds listeners to the application's Module.
func Listen(listeners ...listener.Listener) fx.Option {
	return contribute("Listen", func() registered { return registered{Listeners: listeners} })
}

// Register adds listeners that have dependencies. fx injects D, which may be an
// fx.In struct.
func Register[D any](build func(D) []listener.Listener) fx.Option {
	return contribute("Register", func(deps D) registered { return registered{Listeners: build(deps)} })
}

// Configure adds options that need injected values. They apply after Module's
// own, in the order of the calls to Configure.
func Configure[D any](build func(D) ([]Option, error)) fx.Option {
	order := configureCalls.Add(1)
	return contribute("Configure", func(deps D) (configured, error) {
		opts, err := build(deps)
		return configured{Options: orderedOptions{order, opts}}, err
	})
}

// configureCalls only orders options, as fx shuffles its value groups.
var configureCalls atomic.Int64

type (
	modulePresent bool
	moduleLogger  struct{ *slog.Logger }
	appLogger     struct {
		fx.In
		Log *slog.Logger `optional:"true"`
	}
	registered struct {
		fx.Out
		Listeners []listener.Listener `group:"springhare.listeners,flatten"`
	}
	configured struct {
		fx.Out
		Options orderedOptions `group:"springhare.options"`
	}
	orderedOptions struct {
		order int64
		opts  []Option
	}
)

func contribute(name string, constructor any) fx.Option {
	type presence struct {
		fx.In
		Module modulePresent `optional:"true"`
	}
	return fx.Options(fx.Provide(constructor), fx.Invoke(func(p presence) error {
		if !p.Module {
			return fmt.Errorf(`container.%s needs container.Module("config.yaml") in the same application`, name)
		}
		return nil
	}))
}

// attachment gives the container its listeners only after it exists, so that
// handlers and options may depend on it and on the template.
type attachment struct {
	fx.In
	Lifecycle fx.Lifecycle
	Container *Container
	Listeners []listener.Listener `group:"springhare.listeners"`
	Options   []orderedOptions    `group:"springhare.options"`
}

func (in attachment) attach(given []Option) error {
	slices.SortFunc(in.Options, func(a, b orderedOptions) int { return cmp.Compare(a.order, b.order) })
	var injected []Option
	for _, o := range in.Options {
		injected = append(injected, o.opts...)
	}
	c := in.Container
	if late := gather(injected).forTemplate(); len(late) > 0 {
		err := c.client.Configure(func(o *broker.Options) {
			for _, opt := range late {
				opt(o)
			}
		})
		if err != nil {
			return errors.Join(errors.New("container.Configure came too late for the template: send from an OnStart hook, or put Module first"), err)
		}
	}
	if err := c.attach(in.Listeners, gather(slices.Concat(given, injected))); err != nil {
		return err
	}
	in.Lifecycle.Append(fx.StartStopHook(c.Start, c.Stop))
	return nil
}
