package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error lacks %q:\n%v", part, err)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestValidateConfigBuiltInCode(t *testing.T) {
	wantError(t, Config{}.Validate(), "config.Default()")
	wantError(t, Config{Host: "mq"}.Validate(), "listener.simple.concurrency")

	c := Default()
	c.Template.Retry, c.Listener.Simple.Retry = Retry{}, Retry{}
	equal(t, c.Validate(), nil)

	c.Port, c.RequestedHeartbeat = 70000, 500*time.Millisecond
	c.Addresses = []string{"amqp://app:hunter2@mq"}
	c.Listener.Simple.Prefetch = -2
	own := c.Listener.Simple
	own.Retry.Enabled = true
	c.Listener.Handlers = map[string]Handler{"a.b": {Settings: &own}}
	err := c.Validate()
	wantError(t, err, "port: 70000", "requested-heartbeat: 500ms", "addresses: entry 1", "listener.simple.prefetch", "listener.handlers.a.b.retry.max-attempts")
	for _, text := range []string{"hunter2", "a.b.prefetch"} {
		if strings.Contains(err.Error(), text) {
			t.Errorf("error has %q:\n%v", text, err)
		}
	}
}

func TestValidateQueueAndExchange(t *testing.T) {
	equal(t, Queue{Exclusive: true}.Validate(), nil)
	wantError(t, Queue{Type: Quorum, AutoDelete: true}.Validate(), "quorum")
	wantError(t, Queue{Transient: true, Arguments: Arguments{"x-queue-type": Quorum}}.Validate(), "quorum")
	wantError(t, Queue{MessageTTL: time.Microsecond}.Validate(), "whole milliseconds")
	wantError(t, Queue{Arguments: Arguments{"x-max-length": 1.5}}.Validate(), "arguments.x-max-length")
	equal(t, Exchange{Name: "later", Type: "x-delayed-message"}.Validate(), nil)
	wantError(t, Exchange{Type: "topics"}.Validate(), "name: is missing", "topics")
}

func TestEndpoints(t *testing.T) {
	equal(t, Default().Endpoints(), []string{"localhost:5672"})
	equal(t, Config{Host: "::1", Port: 9}.Endpoints(), []string{"[::1]:9"})
	tls := Config{Host: "unused", Port: 9, Addresses: []string{"a", "b:1", "[::1]"}, SSL: SSL{Enabled: true}}
	equal(t, tls.Endpoints(), []string{"a:5671", "b:1", "[::1]:5671"})
}

func TestAllArguments(t *testing.T) {
	equal(t, Queue{Name: "plain"}.AllArguments(), Arguments{})
	q := Queue{
		Name: "q", Type: Classic, DeadLetterExchange: new(""), DeadLetterRoutingKey: "dead",
		MessageTTL: time.Minute, MaxLength: 5, MaxPriority: 3, SingleActiveConsumer: true,
		Arguments: Arguments{"x-expires": "9000", "x-delivery-limit": 1e7, "x-consumer-timeout": time.Hour, "own": uint8(7), "text": "12"},
	}
	found, ok := Topology{Queues: []Queue{{Name: "p"}, q}}.Queue("q")
	equal(t, ok, true)
	equal(t, found.AllArguments(), Arguments{
		"x-queue-type": "classic", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead",
		"x-message-ttl": int64(60000), "x-max-length": int64(5), "x-max-priority": int64(3), "x-single-active-consumer": true,
		"x-expires": int64(9000), "x-delivery-limit": int64(1e7), "x-consumer-timeout": int64(3600000), "own": int64(7), "text": "12",
	})
}
