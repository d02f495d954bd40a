// Package containertest runs the real container and template on a broker in
// memory, so that a test covers its handlers together with their YAML, decoding
// and retry policy. Under testing/synctest, delays take no time.
//
// Make a [Broker] with [New]. Add [Broker.Module] to an fx application, or use
// [Broker.Template] and [Broker.Start] without fx. Then [Broker.Deliver] a
// message, and check its [Result], what was [Broker.Sent] and what is
// [Broker.Parked].
//
// The broker behaves as one node of RabbitMQ 4.2 with no policies or plugins. It
// opens no socket and keeps nothing. A queue argument or an exchange type that it
// does not model fails the test.
package containertest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/container"
	"github.com/springhare/springhare/internal/broker"
	"github.com/springhare/springhare/internal/memory"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// peerName tells the test's own connections from the application's.
const peerName = "containertest peer"

// Broker is a broker for one test. Its methods fail the test rather than return
// an error, so call them from the test's goroutine.
type Broker struct {
	// Patience bounds each wait for an outcome. New sets it to 10 seconds, or
	// under synctest to 24 hours of the bubble's clock.
	Patience time.Duration

	t      testing.TB
	memory *memory.Broker
	peer   *template.Template

	// mu is taken under the in-memory broker's lock, so never call that with it.
	mu        sync.Mutex
	templates []*template.Template
	sent      []template.Outgoing
	messages  map[identity]*Message
}

// New returns an empty broker. When the test ends it stops the containers and
// closes the templates that use it. Under synctest, call it inside the bubble.
func New(t testing.TB) *Broker {
	t.Helper()
	b := &Broker{Patience: 10 * time.Second, t: t, messages: map[identity]*Message{}}
	if time.Now().Year() < 2020 { // a bubble's clock starts in 2000
		b.Patience = 24 * time.Hour
	}
	b.memory = memory.New(t, b.observe)
	cfg := config.Default()
	cfg.ConnectionName = peerName
	b.peer = b.newTemplate(cfg, template.WithLogger(slog.New(slog.DiscardHandler)),
		template.WithConverter(appConverter{b}), template.WithMiddleware(b.follow))
	b.adopt(b.newTemplate(cfg))
	return b
}

// Module puts an application's container.Module on this broker, whatever address
// its configuration has.
func (b *Broker) Module() fx.Option {
	type parts struct {
		fx.In
		Template  *template.Template
		Container *container.Container
	}
	return fx.Options(
		// A decorator runs before anything can send.
		fx.Decorate(func(t *template.Template) (*template.Template, error) { return b.adopt(t), b.connect(t) }),
		container.Configure(func(p parts) ([]container.Option, error) {
			b.atEnd(p.Container.Stop)
			return []container.Option{container.WithSettleHook(b.settled)}, nil
		}),
	)
}

// Template is template.New on this broker, for a program without fx. It logs to
// the test's output, unless opts give it a logger.
func (b *Broker) Template(cfg config.Config, opts ...template.Option) *template.Template {
	b.t.Helper()
	log := template.WithLogger(slog.New(slog.NewTextHandler(b.t.Output(), nil)))
	return b.adopt(b.newTemplate(cfg, append([]template.Option{log}, opts...)...))
}

// Start is container.New and Start, for a template from Template and with its
// configuration.
func (b *Broker) Start(t *template.Template, listeners []listener.Listener, opts ...container.Option) *container.Container {
	b.t.Helper()
	b.mu.Lock()
	ours := slices.Contains(b.templates, t)
	b.mu.Unlock()
	if !ours {
		b.must(errors.New("the template given to Start must come from the same Broker's Template"))
	}
	c, err := container.New(*(*broker.Client)(t).Config(), t, listeners, container.Options(opts...), container.WithSettleHook(b.settled))
	b.must(err)
	b.atEnd(c.Stop)
	b.must(c.Start(context.Background()))
	return c
}

// Declare creates queues and exchanges that another service owns. Call it before
// the application starts.
func (b *Broker) Declare(topology config.Topology) {
	b.t.Helper()
	cfg := config.Default()
	cfg.Topology = topology
	b.must(cfg.Validate())
	s, err := (*broker.Client)(b.peer).Shared().Session(context.Background())
	b.must(err)
	defer s.Return()
	b.must(s.Declare(context.Background(), topology))
}

// Peer returns the template of another service on this broker, for making
// requests, receiving and administration. It has the default configuration and
// the application's converter, and what it sends is not in Sent.
func (b *Broker) Peer() *template.Template { return b.peer }

func (b *Broker) newTemplate(cfg config.Config, opts ...template.Option) *template.Template {
	b.t.Helper()
	t, err := template.New(cfg, opts...)
	b.must(err)
	b.must(b.connect(t))
	return t
}

func (b *Broker) connect(t *template.Template) error {
	b.atEnd(t.Close)
	return (*broker.Client)(t).Configure(func(o *broker.Options) { o.Dial = b.memory.Dial })
}

// adopt makes t one of the application's templates.
func (b *Broker) adopt(t *template.Template) *template.Template {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.templates = append(b.templates, t)
	return t
}

// app returns the application's latest template, or one with the defaults.
func (b *Broker) app() *broker.Client {
	b.mu.Lock()
	defer b.mu.Unlock()
	return (*broker.Client)(b.templates[len(b.templates)-1])
}

func (b *Broker) atEnd(stop func(context.Context) error) {
	b.t.Cleanup(func() {
		if err := stop(context.Background()); err != nil {
			b.t.Errorf("containertest: %v", err)
		}
	})
}

func (b *Broker) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("containertest: %v", err)
	}
}

// appConverter looks up the application's converter on use, as fx settles it late.
type appConverter struct{ b *Broker }

func (c appConverter) ToMessage(ctx context.Context, value any) (message.Message, error) {
	return c.b.app().Converter().ToMessage(ctx, value)
}

func (c appConverter) FromMessage(ctx context.Context, m message.Message, target any) error {
	return c.b.app().Converter().FromMessage(ctx, m, target)
}
