package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// checkFile runs check on a file that holds text.
func checkFile(t *testing.T, text string, flags ...string) (status int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	status = run(t.Context(), append([]string{"check", path}, flags...), nil, &out, &errs)
	return status, out.String(), errs.String()
}

func TestCheck(t *testing.T) {
	const good = "rabbitmq: {host: mq, password: 0123, own: 1}"
	for _, c := range []struct {
		name, text     string
		flags          []string
		status         int
		stdout, stderr string
	}{
		{"masked", good, nil, exitOK, "\npassword = ******\n", "warning: "},
		{"secrets", good, []string{"--show-secrets"}, exitOK, "\npassword = 0123\n", "rabbitmq.own"},
		{"missing PEM file", "rabbitmq.ssl.ca-file: absent.pem", nil, exitOK, "\naddresses = localhost:5671\n", "warning: ssl.ca-file"},
		{"escapes", `rabbitmq: {username: "\e[2J", ssl.ca-file: "\e[2J"}`, nil, exitOK, `username = "\x1b[2J"`, `\x1b[2J`},
		{"invalid", "rabbitmq: {port: x, own: 1}", nil, exitFailure, "", "ignored\nerror: "},
		{"usage", good, []string{"--nonsense"}, exitUsage, "", "--nonsense"},
		{"help", good, []string{"--help"}, exitOK, "--show-secrets", ""},
		{"version", good, []string{"--version"}, exitOK, "springhare ", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			status, stdout, stderr := checkFile(t, c.text, c.flags...)
			has := func(got, want string) bool {
				return strings.Contains(got, want) && (want != "" || got == "") && !strings.Contains(got, "\x1b")
			}
			if status != c.status || !has(stdout, c.stdout) || !has(stderr, c.stderr) {
				t.Errorf("status %d\nstdout:\n%s\nstderr:\n%s", status, stdout, stderr)
			}
		})
	}
}

func TestCheckSortsItsLines(t *testing.T) {
	_, stdout, _ := checkFile(t, "rabbitmq.listener.handlers: {b: , a: }")
	if lines := slices.Collect(strings.Lines(stdout)); len(lines) == 0 || !slices.IsSorted(lines) {
		t.Errorf("not sorted:\n%s", stdout)
	}
}

func TestCheckJSON(t *testing.T) {
	decode := func(text string) (status int, result checkResult) {
		status, stdout, _ := checkFile(t, text, "--json")
		if err := json.Unmarshal([]byte(stdout), &result); err != nil {
			t.Fatal(err)
		}
		return status, result
	}
	if status, got := decode("rabbitmq.port: 1"); status != exitOK || got.Settings["addresses"] != "localhost:1" {
		t.Errorf("status %d, %+v", status, got)
	}
	if status, got := decode("rabbitmq: {port: x, dynamic: x, own: 1}"); status != exitFailure || len(got.Errors) != 2 || len(got.Warnings) != 1 {
		t.Errorf("status %d, %+v", status, got)
	}
}
