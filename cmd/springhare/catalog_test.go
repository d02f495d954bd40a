package main

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/springhare/springhare/config"
)

func TestCatalog(t *testing.T) {
	cfg, err := config.LoadFS(fstest.MapFS{"c.yaml": {Data: []byte(`
rabbitmq:
  listener.handlers:
    one: {queues: [two-handlers], dead-letter-queue: failures}
    other: {queues: [two-handlers]}
    handled: {}
  topology:
    exchanges:
      - {name: direct}
      - {name: topic, type: topic}
      - {name: outer, type: fanout, bindings: [{exchange: inner}]}
      - {name: inner, type: fanout, bindings: [{exchange: outer}]}
    queues:
      - {name: by-key, dead-letter-exchange: direct, dead-letter-routing-key: a}
      - {name: own-key, dead-letter-exchange: direct, bindings: [{exchange: amq.direct, key: b}]}
      - {name: any-key, arguments: {x-dead-letter-exchange: direct}}
      - {name: by-topic, dead-letter-exchange: topic, dead-letter-routing-key: dead.x}
      - {name: two-hops, dead-letter-exchange: outer}
      - {name: by-default, dead-letter-exchange: "", dead-letter-routing-key: a}
      - {name: a, bindings: [{exchange: direct, key: a}, {exchange: topic, key: "#.dead.*.#"}]}
      - {name: b, bindings: [{exchange: direct, key: b}, {exchange: topic, key: "*"}, {exchange: inner, key: z}]}
      - {name: delay, message-ttl: 1s, dead-letter-exchange: "", dead-letter-routing-key: work}
      - {name: work}
      - {name: looping, dead-letter-exchange: "", dead-letter-routing-key: wait}
      - {name: wait, message-ttl: 1s, dead-letter-exchange: "", dead-letter-routing-key: looping}
      - {name: overflow, dead-letter-exchange: "", dead-letter-routing-key: handled}
`)}}, "c.yaml")
	must(t, err)
	known := catalogOf(cfg)
	for queue, want := range map[string]string{
		"two-handlers": "failures two-handlers.dlq", "in-code": "in-code.dlq",
		"by-key": "a by-key.dlq", "own-key": "b own-key.dlq", "any-key": "a any-key.dlq b",
		"by-topic": "a by-topic.dlq", "two-hops": "b two-hops.dlq", "by-default": "a by-default.dlq",
		"delay": "delay.dlq", "looping": "looping.dlq", "wait": "wait.dlq", "overflow": "overflow.dlq",
		"work": "work.dlq", "handled": "handled.dlq",
	} {
		_, got := known.companions(queue)
		if strings.Join(got, " ") != want || known.isDeadLetterQueue(queue) {
			t.Errorf("%s has the dead-letter queues %q, want %q; or it counts as one", queue, got, want)
		}
		for _, name := range got {
			if !known.isDeadLetterQueue(name) {
				t.Errorf("%s is not known by its own name", name)
			}
		}
	}
}
