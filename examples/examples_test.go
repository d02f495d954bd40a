package examples_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// checks has each folder's test.
var checks = map[string]func(*testing.T, stage){
	"hello":         helloWorld,
	"demo":          dispatch,
	"crash":         workerDies,
	"forgotten-ack": forgottenAck,
	"spring-boot":   springBootFile,
	"admin":         administration,

	"ordered": func(t *testing.T, s stage) {
		out := s.run(t, "ordered")
		out.matching(t, `^parcel A: (.*)`, "packed", "the carrier is down, so its later events wait", "shipped", "delivered")
		out.matching(t, `^parcel B: (.*)`, "packed", "shipped", "delivered")
		out.warnsOnly(t, "the carrier is down")
		s.holds(t, "parcels", 0)
	},
	"batch": func(t *testing.T, s stage) {
		out := s.run(t, "batch")
		out.matching(t, `^batch: (.*)`, "[10 20 30 40]", "[50 -60 70 80]", "[90 100]")
		out.matching(t, `^.*because.*`, "parked: -60, because the amount is negative")
		out.warnsOnly(t, "the amount is negative")
		s.holds(t, "rows", 0)
		s.holds(t, "rows.dlq", 1)
	},
	"reply": func(t *testing.T, s stage) {
		s.run(t, "reply").prints(t, "3 × carrot: 120 cents", `1 × turnip: the handler says "we sell no turnip"`)
		s.holds(t, "quotes", 0)
	},
	"switch": func(t *testing.T, s stage) {
		out := s.run(t, "switch")
		out.prints(t, "opened for the shop", "credited with 250 cents", `no case for frozen: {"days":7}`)
		out.warnsOnly(t)
		s.holds(t, "accounts", 0)
	},
	"async": func(t *testing.T, s stage) {
		s.run(t, "async").prints(t, "3 sends are under way",
			"send 1 to emails: confirmed", "send 2 to e-mails: no queue took it", "send 3 to emails: confirmed")
		s.holds(t, "emails", 2)
	},
	"sendall": func(t *testing.T, s stage) {
		s.run(t, "sendall").prints(t, "sent 1000 readings in 4 broker messages", "received 1000 readings; same and in order: true",
			"of 5 sent to a queue with room for 3, these failed: [3 4]", "that is ErrNacked: true")
		s.holds(t, "readings", 0)
	},
	"receive": func(t *testing.T, s stage) {
		s.run(t, "receive").prints(t, "requeued letter: paper jam", "printed letter", "printed poster", "the queue is empty")
		s.holds(t, "print-jobs", 0)
	},
	"retry": func(t *testing.T, s stage) {
		out := s.run(t, "retry")
		out.prints(t, "attempt 1: retried", "attempt 2: retried", "attempt 3: parked",
			`in payments.dlq: "payment 42" from payments, after 3 attempts, because the bank is down`,
			"the bank is back; replaying", "attempt 1: acked", "replayed 1")
		out.warnsOnly(t, "the bank is down")
		s.holds(t, "payments", 0)
		s.holds(t, "payments.dlq", 0)
	},
}

func TestExamples(t *testing.T) {
	folders := slices.Sorted(maps.Keys(checks))
	s := newStage(t, folders)
	for _, folder := range folders {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			checks[folder](t, s)
		})
	}
}

func TestEveryFolderIsListedAndTested(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	programs, _ := filepath.Glob("*/main.go")
	if len(programs) < len(checks) {
		t.Fatalf("found only %q", programs)
	}
	for _, program := range programs {
		folder := filepath.Dir(program)
		if !strings.Contains(string(readme), "]("+folder+")") {
			t.Errorf("README.md does not list %s", folder)
		}
		if own, _ := filepath.Glob(folder + "/*_test.go"); len(own) == 0 && checks[folder] == nil {
			t.Errorf("nothing tests %s", folder)
		}
	}
}
