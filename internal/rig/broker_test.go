package rig

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"
)

func TestEndpointSurvivesTheEnvironment(t *testing.T) {
	want := Endpoint{
		Host: "::1", Port: 1, Username: "a@b", Password: "p:/@ %#?", VHost: "/v h",
		TLS: TLS{Port: 2, CAFile: "ca"}, ctl: control{Path: "ctl"},
	}
	for _, variable := range want.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		t.Setenv(key, value)
	}
	if got := Broker(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	t.Setenv(EnvBroker, "amqp://localhost")
	want = Endpoint{Host: "localhost", Port: 5672, Username: "guest", Password: "guest", VHost: "/"}
	if got := Broker(t); !reflect.DeepEqual(got, want) {
		t.Errorf("another broker: got %+v, want %+v", got, want)
	}
}

func TestBadURLDoesNotShowThePassword(t *testing.T) {
	for _, url := range []string{"amqp://u:hunter2%@localhost", "u:hunter2@localhost:5672", "amqps://u:hunter2@localhost"} {
		t.Setenv(EnvBroker, url)
		if _, err := FromEnv(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestNoBrokerSkipsUnlessRequired(t *testing.T) {
	for require, want := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestQueuesAreCountedAndDeleted$")
		cmd.Env = append(os.Environ(), EnvBroker+"=", envRequire+"="+require)
		out, _ := cmd.CombinedOutput()
		if !strings.Contains(string(out), want) || !strings.Contains(string(out), noBroker) {
			t.Errorf("with %s=%s, want %q and the reason in:\n%s", envRequire, require, want, out)
		}
	}
}

func TestLogCountsWholeRecords(t *testing.T) {
	log := NewLog(t)
	var wg sync.WaitGroup
	for i := range 10 {
		wg.Go(func() { log.Logger().Debug("seen", "odd", i%2 == 1) })
	}
	wg.Wait()
	if log.Count("seen", "odd=true") != 5 || log.Has("odd=true", "odd=false") {
		t.Errorf("miscounted:\n%s", log)
	}
}
