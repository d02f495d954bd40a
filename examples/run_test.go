package examples_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/springhare/springhare/internal/rig"
)

// stage is the built examples, and the broker that they run on.
type stage struct {
	bin    string
	broker rig.Endpoint
}

// newStage makes a virtual host, so that the examples' plain queue names collide
// with no other test or run.
func newStage(t *testing.T, folders []string) stage {
	s := stage{bin: t.TempDir(), broker: rig.OwnBroker(t)}
	s.broker.VHost = "examples-" + rand.Text()
	ctl := func(args ...string) {
		if _, err := s.broker.Ctl(args...); err != nil {
			t.Fatal(err)
		}
	}
	ctl("add_vhost", s.broker.VHost)
	t.Cleanup(func() { ctl("delete_vhost", s.broker.VHost) })
	ctl("set_permissions", "-p", s.broker.VHost, s.broker.Username, ".*", ".*", ".*")

	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", s.bin}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	for _, folder := range folders {
		args = append(args, "./"+folder)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return s
}

// command runs an example as `make example` does, from the repository's root.
func (s stage) command(t *testing.T, name string, env ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, name))
	cmd.Dir, cmd.WaitDelay = "..", 5*time.Second
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPRING_") })
	cmd.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0", "SPRING_RABBITMQ_ADDRESSES=" + s.broker.Addr()}, env)
	if name != "spring-boot" { // whose file's own account is the point
		cmd.Env = append(cmd.Env, "SPRING_RABBITMQ_VIRTUAL_HOST="+s.broker.VHost)
	}
	return cmd
}

// output is what an example printed, and what it logged.
type output struct{ text, log string }

func (s stage) run(t *testing.T, name string, env ...string) output {
	t.Helper()
	var text, log bytes.Buffer
	cmd := s.command(t, name, env...)
	cmd.Stdout, cmd.Stderr = &text, &log
	err := cmd.Run()
	t.Logf("%s printed:\n%s\nand logged:\n%s", name, &text, &log)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(text.String()+log.String(), "\x1b") {
		t.Error("colour went into a pipe")
	}
	return output{text.String(), log.String()}
}

// prints checks the whole of the output.
func (o output) prints(t *testing.T, lines ...string) {
	t.Helper()
	o.matching(t, `.+`, lines...)
}

// matching checks every match of pattern in the output, in order.
func (o output) matching(t *testing.T, pattern string, want ...string) {
	t.Helper()
	if got := o.find(pattern); !slices.Equal(got, want) {
		t.Errorf("output matching %s:\n got %q\nwant %q", pattern, got, want)
	}
}

// find returns every match of pattern in the output: its last group, if it has any.
func (o output) find(pattern string) (found []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(o.text, -1) {
		found = append(found, match[len(match)-1])
	}
	return found
}

// warnsOnly checks that each warning or error in the log matches one of patterns,
// and that each of those is met.
func (o output) warnsOnly(t *testing.T, patterns ...string) {
	t.Helper()
	warnings := regexp.MustCompile(`(?m)^\S+ (WRN|ERR) .*`).FindAllString(o.log, -1)
	for _, pattern := range patterns {
		before := len(warnings)
		if warnings = slices.DeleteFunc(warnings, regexp.MustCompile(pattern).MatchString); len(warnings) == before {
			t.Errorf("no warning matches %s", pattern)
		}
	}
	for _, warning := range warnings {
		t.Errorf("unexpected: %s", warning)
	}
}

// holds checks how many messages a queue has once its example has ended.
func (s stage) holds(t *testing.T, queue string, want int) {
	t.Helper()
	if got := s.broker.Depth(t, queue); got != want {
		t.Errorf("%s holds %d messages, want %d", queue, got, want)
	}
}
