// Package chaos holds the tests that break the network, the broker and the
// worker, and check that no confirmed message is lost. They run small under
// `make test`, and at full size under `make chaos`, which sets the chaos build
// tag. Their figures are the log lines that start with "result:".
package chaos
