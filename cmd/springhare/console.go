package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/term"
)

// console is a command's streams. Results go to stdout, and all else to stderr.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	json           bool
}

// report writes each line of text to stderr after a label.
func (c *console) report(label, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(c.stderr, "%s: %s\n", label, escape(line))
	}
}

// print writes a result to stdout: v under --json, and else text.
func (c *console) print(v any, text string) error {
	if c.json {
		return c.printJSON(v)
	}
	_, err := io.WriteString(c.stdout, text)
	return err
}

// printJSON writes v to stdout as one line. JSON lets DEL, the C1 controls and
// bidirectional marks stand as they are, so they are escaped here.
func (c *console) printJSON(v any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	out := bufio.NewWriter(c.stdout)
	for _, r := range text.String() {
		if r == '\n' || strconv.IsPrint(r) {
			_, _ = out.WriteRune(r) // Flush returns the error.
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}

// confirm asks a question. Anything but a yes, the end of input too, is a no.
func (c *console) confirm(ctx context.Context, question string) bool {
	fmt.Fprintf(c.stderr, "%s [y/N] ", escape(question))
	answer, _ := interruptibly(ctx, func() ([]byte, error) { return bufio.NewReader(c.stdin).ReadSlice('\n') })
	if len(answer) == 0 || !isTerminal(c.stdin) { // no Enter was echoed
		fmt.Fprintln(c.stderr)
	}
	word := strings.ToLower(strings.TrimSpace(string(answer)))
	return word == "y" || word == "yes"
}

// interruptibly leaves a read behind when ctx ends, as standard input has no
// portable deadline.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil { // else the writer may have died of the same signal, mid-line
			return data, err
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// escape spells out the characters that a terminal would act on or hide.
func escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// count returns "1 message" or "2 messages".
func count(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprint(n, " messages")
}
