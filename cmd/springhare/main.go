// Command springhare is the operator's tool for a springhare configuration and
// the broker that it names.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitOK = iota
	exitFailure
	exitUsage
	exitInterrupted = 130
)

// cli is the command line. A command is a field whose type has the method
// Run(context.Context, *console) error; it may leave out either parameter.
type cli struct {
	JSON    bool             `help:"Print the result as JSON."`
	Version kong.VersionFlag `help:"Print the version."`

	Check  checkCmd  `cmd:"" help:"Validate a configuration file without connecting, and print its effective settings."`
	Send   sendCmd   `cmd:"" help:"Send an argument, a file or each line of standard input, and report what was not confirmed."`
	Queues queuesCmd `cmd:"" help:"Show each configured queue's ready, retrying and parked messages, and its consumers."`
	DLQ    struct {
		List   listCmd   `cmd:"" help:"Show parked messages with their cause, and leave them in place."`
		Replay replayCmd `cmd:"" help:"Move parked messages back to the queues where they failed."`
		Purge  purgeCmd  `cmd:"" help:"Delete parked messages, after asking."`
	} `cmd:"" name:"dlq" help:"Work with dead-letter queues."`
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
		if ctx.Err() != nil {
			return exitInterrupted
		}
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
