// Command springhare is the operator's tool for a springhare configuration and
// the broker that it names.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitOK = iota
	exitFailure
	exitUsage
)

// cli is the command line. A command is a field whose type has the method
// Run(context.Context, *console) error; it may leave out either parameter.
type cli struct {
	JSON    bool             `help:"Print the result as JSON."`
	Version kong.VersionFlag `help:"Print the version."`

	Check checkCmd `cmd:"" help:"Validate a configuration file without connecting, and print its effective settings."`
}

// console is a command's streams. Results go to stdout, and all else to stderr.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	json           bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is slow to stop.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run carries out one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var line cli
	answered := false // by --help or --version
	parser := kong.Must(&line,
		kong.Name("springhare"),
		kong.Description("Works with a springhare configuration file and the RabbitMQ that it names."),
		kong.Vars{"version": "springhare " + version()},
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	con := &console{stdin: stdin, stdout: stdout, stderr: stderr, json: line.JSON}
	if err != nil {
		con.report("error", err.Error()+"; see springhare --help")
		return exitUsage
	}
	if err := command.Run(con); err != nil {
		con.report("error", err.Error())
		return exitFailure
	}
	return exitOK
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// report writes each line of text to stderr after a label.
func (c *console) report(label, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		_, _ = fmt.Fprintf(c.stderr, "%s: %s\n", label, escape(line))
	}
}

// printJSON writes v to stdout as one line.
func (c *console) printJSON(v any) error {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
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
