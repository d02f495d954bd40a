package examples_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/springhare/springhare/internal/rig"
)

func helloWorld(t *testing.T, s stage) {
	out := s.run(t, "hello")
	out.prints(t, "sending:  Hello, 世界！你好，RabbitMQ。", "received: Hello, 世界！你好，RabbitMQ。")
	out.warnsOnly(t)
	s.holds(t, "hello", 0)
}

// dispatch runs its parts in turn, as they share work.queue.
func dispatch(t *testing.T, s stage) {
	for _, mode := range []string{"auto", "none"} {
		t.Run("acknowledge-mode "+mode, func(t *testing.T) {
			out := s.run(t, "demo", "SPRING_RABBITMQ_LISTENER_SIMPLE_ACKNOWLEDGE_MODE="+mode)
			out.warnsOnly(t)
			s.holds(t, "work.queue", 0)
			first, second, _ := strings.Cut(out.text, "Fair dispatch")

			fast, slow := split(t, first)
			if len(fast) != 25 || slices.ContainsFunc(fast, func(n int) bool { return n%2 != fast[0]%2 }) {
				t.Errorf("round robin gave fast %v and slow %v, want every other one", fast, slow)
			}
			if got := out.find(`■ 25, the (odd|even) ones$`); len(got) != 2 || got[0] == got[1] {
				t.Errorf("the chart names the halves %q", got)
			}
			if mode == "none" {
				return // fair dispatch is promised only where the ack follows the call
			}

			// An idle machine gives 45 to 5; the bound leaves room for a loaded one.
			if fast, slow = split(t, second); len(slow) < 1 || len(slow) > 15 {
				t.Errorf("fair dispatch gave fast %d and slow %d, want about 45 and 5", len(fast), len(slow))
			}
			out.matching(t, `^  (?:fast|slow)  ■+ (\d+)`, "25", "25", strconv.Itoa(len(fast)), strconv.Itoa(len(slow)))
			if bars := out.find(`^  time  (■+)`); len(bars) != 2 || len(bars[1]) >= len(bars[0]) {
				t.Errorf("fair dispatch did not end sooner: %q", bars)
			}
		})
	}
	t.Run("Ctrl-C", func(t *testing.T) { interruptDemo(t, s) })
	t.Run("it leaves a queue with messages alone", func(t *testing.T) {
		before := s.broker.Depth(t, "work.queue")
		if out, err := s.command(t, "demo").CombinedOutput(); err == nil || !strings.Contains(string(out), "needs it empty") {
			t.Errorf("%v\n%s", err, out)
		}
		s.holds(t, "work.queue", before)
	})
}

// split returns what each handler got in a round, which must be 1 to 50 once each.
func split(t *testing.T, round string) (fast, slow []int) {
	t.Helper()
	numbers := func(name string) (got []int) {
		for _, digits := range (output{text: round}).find(name + ` handled (\d+)$`) {
			n, _ := strconv.Atoi(digits)
			got = append(got, n)
		}
		return got
	}
	fast, slow = numbers("fast"), numbers("slow")
	all := slices.Sorted(slices.Values(slices.Concat(fast, slow)))
	if len(all) != 50 || all[0] != 1 || all[49] != 50 || len(slices.Compact(all)) != 50 {
		t.Fatalf("fast got %v and slow %v, want 1 to 50 once each", fast, slow)
	}
	return fast, slow
}

func interruptDemo(t *testing.T, s stage) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process an interrupt")
	}
	var log strings.Builder
	cmd := s.command(t, "demo")
	cmd.Stderr = &log
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	r := bufio.NewReader(stdout)
	for line := ""; !strings.Contains(line, "slow handled") && err == nil; {
		line, err = r.ReadString('\n')
	}
	_ = cmd.Process.Signal(os.Interrupt) // if it has ended, the checks below say how
	rest, _ := io.ReadAll(r)
	if err := cmd.Wait(); err != nil || !strings.Contains(string(rest), "Interrupted") {
		t.Fatalf("the demo ended with %v:\n%s%s", err, rest, &log)
	}
	output{log: log.String()}.warnsOnly(t)
	rig.Eventually(t, "the unhandled messages to go back", func() bool { return s.broker.Depth(t, "work.queue") > 0 })
}

func workerDies(t *testing.T, s stage) {
	out := s.run(t, "crash")
	if runtime.GOOS != "windows" {
		out.matching(t, `gone \((.*)\)`, "signal: killed")
	}
	held := slices.Sorted(slices.Values(out.find(`^slow holds (task \d)$`)))
	again := slices.Sorted(slices.Values(out.find(`^fast acked (task \d) \(redelivered\)$`)))
	if len(held) != 3 || !slices.Equal(again, held) {
		t.Errorf("the slow worker died with %q, and the fast one then got %q", held, again)
	}
	for n := 1; n <= 8; n++ {
		task := fmt.Sprint("fast acked task ", n)
		out.matching(t, task, task)
	}
	out.warnsOnly(t)
	s.holds(t, "tasks", 0)
}

func forgottenAck(t *testing.T, s stage) {
	out := s.run(t, "forgotten-ack")
	invoices := []string{"invoice 1", "invoice 2", "invoice 3"}
	out.matching(t, `^handled, but not acked: (.*)`, invoices...)
	out.matching(t, `^stopping with (\d+) unacked`, "3")
	out.matching(t, `^back in the queue: (.*)`, invoices...)
	if !regexp.MustCompile(`WRN .*left deliveries unsettled.* listener=forgetful .*count=3`).MatchString(out.log) {
		t.Error("the log does not name the handler and its count")
	}
}

func springBootFile(t *testing.T, s stage) {
	out := s.run(t, "spring-boot")
	out.prints(t, "user hmall, password ******, virtual host /hmall, prefetch 1", "received: hello, spring amqp!")
	out.warnsOnly(t)
}

func administration(t *testing.T, s stage) {
	out := s.run(t, "admin")
	out.matching(t, `^(?:declared|inspected|purged|deleted|that is ErrNotFound): +(.*)`,
		"{Name:reports Messages:0 Consumers:0}", "{Name:reports Messages:3 Consumers:0}", "3 messages", "reports", "true")
	for attempt, refusal := range map[string]string{
		"declare it with other arguments":              `"reports".*x-max-length`,
		"declare a reserved name":                      `"amq.reports".*reserves`,
		"delete it if empty":                           `"reports".*not empty`,
		"delete its exchange if unused":                `"reporting".*in use`,
		"bind it to a missing exchange":                `not found.*"nowhere"`,
		"delete it if unused, while it has a consumer": `"reports".*in use`,
		"purge it now":                                 `"reports".*not found`,
		"inspect it now":                               `"reports".*not found`,
	} {
		if len(out.find("^try to "+attempt+":\n.*"+refusal)) != 1 {
			t.Errorf("trying to %s gave no error like %s", attempt, refusal)
		}
	}
	s.holds(t, "reports", -1)
}
