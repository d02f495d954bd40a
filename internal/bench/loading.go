package main

import (
	"fmt"
	"strings"
	"testing/fstest"

	"github.com/springhare/springhare/config"
)

// loading reads a file with n handlers and n queues from memory.
func loading(n int) task {
	return task{run: func(r *run) error {
		var file strings.Builder
		file.WriteString("rabbitmq:\n  host: localhost\n  listener:\n    simple: {prefetch: 10}\n    handlers:\n")
		for i := range n {
			fmt.Fprintf(&file, "      handler%d:\n        queues: [queue%[1]d]\n        concurrency: 4\n        retry: {enabled: true, initial-interval: 2s}\n", i)
		}
		file.WriteString("  topology:\n    exchanges:\n      - {name: orders, type: topic}\n    queues:\n")
		for i := range n {
			fmt.Fprintf(&file, "      - {name: queue%d, type: quorum, bindings: [{exchange: orders, key: order.%[1]d}]}\n", i)
		}
		files := fstest.MapFS{"config.yaml": {Data: []byte(file.String())}}
		return r.timedCalls(func(int, int) error {
			cfg, err := config.LoadFS(files, "config.yaml")
			if handlers, queues := len(cfg.Listener.Handlers), len(cfg.Topology.Queues); err == nil && (handlers != n || queues != n) {
				return fmt.Errorf("loaded %d handlers and %d queues, not %d", handlers, queues, n)
			}
			return err
		})
	}}
}
