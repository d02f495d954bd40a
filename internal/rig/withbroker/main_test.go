//go:build unix

package main

import (
	"testing"

	"github.com/springhare/springhare/internal/rig"
)

func TestRunWithAnExistingBroker(t *testing.T) {
	// Nothing connects: the runner only passes the address on.
	t.Setenv(rig.EnvBroker, "amqp://me:p%40ss@127.0.0.1:1/%2Fv")
	t.Setenv("SPRING_RABBITMQ_ADDRESSES", "")
	for _, tc := range []struct {
		spring bool
		script string
		want   int
	}{
		{false, "exit 7", 7},
		{false, "kill -9 $$", 137},
		{false, `test -z "$SPRING_RABBITMQ_ADDRESSES"`, 0},
		{true, `test "$SPRING_RABBITMQ_USERNAME $SPRING_RABBITMQ_PASSWORD $SPRING_RABBITMQ_ADDRESSES $SPRING_RABBITMQ_VIRTUAL_HOST" = "me p@ss 127.0.0.1:1 /v"`, 0},
	} {
		if got, err := run(tc.spring, []string{"sh", "-c", tc.script}); got != tc.want || err != nil {
			t.Errorf("%s: exit code %d, %v; want %d", tc.script, got, err, tc.want)
		}
	}
	if got, err := run(false, []string{"no-such-program"}); got != exitNotFound || err == nil {
		t.Errorf("a missing program: exit code %d, %v", got, err)
	}
}
