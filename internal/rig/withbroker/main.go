// Withbroker runs a command beside a throwaway RabbitMQ node, and exits with
// the command's code:
//
//	withbroker [-spring] COMMAND [ARG...]
//
// The command finds the node's URL in SPRINGHARE_BROKER. If that is set
// already, no node is started. SPRINGHARE_RABBITMQ_VERSION picks one of
// conda-forge's builds.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/springhare/springhare/internal/rig"
)

// The shell's exit codes.
const (
	exitUsage    = 2
	exitNotFound = 127
	exitSignal   = 128 // plus the signal's number
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

func main() {
	spring := flag.Bool("spring", false, "also export SPRING_RABBITMQ_*, which overrides the broker in a config file")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: withbroker [-spring] COMMAND [ARG...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(exitUsage)
	}
	code, err := run(*spring, flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "withbroker:", err)
	}
	os.Exit(code)
}

func run(spring bool, argv []string) (int, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	if cmd.Err != nil {
		return exitNotFound, cmd.Err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, os.Environ()
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	defer stop()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals...)

	if os.Getenv(rig.EnvBroker) != "" {
		broker, err := rig.FromEnv()
		if err != nil {
			return exitUsage, err
		}
		if spring {
			cmd.Env = append(cmd.Env, springAddress(broker), "SPRING_RABBITMQ_USERNAME="+broker.Username,
				"SPRING_RABBITMQ_PASSWORD="+broker.Password, "SPRING_RABBITMQ_VIRTUAL_HOST="+broker.VHost)
		}
		return supervise(cmd, signals)
	}

	fmt.Fprintln(os.Stderr, "Starting a throwaway RabbitMQ...")
	began := time.Now()
	cluster, err := rig.Launch(ctx, os.Stderr, 1)
	if err != nil {
		if ctx.Err() != nil {
			return exitSignal + int((<-signals).(syscall.Signal)), nil
		}
		return 1, err
	}
	defer cluster.Close()
	node := cluster.Nodes[0]
	fmt.Fprintf(os.Stderr, "RabbitMQ is ready on %s after %.0f s.\n", node.Addr(), time.Since(began).Seconds())
	cmd.Env = append(cmd.Env, node.Environ()...)
	if spring {
		// The file's own account stands: the node has both that the examples use.
		cmd.Env = append(cmd.Env, springAddress(node.Endpoint))
	}
	return supervise(cmd, signals)
}

func springAddress(broker rig.Endpoint) string { return "SPRING_RABBITMQ_ADDRESSES=" + broker.Addr() }

// supervise runs cmd to its end, so that it still has a broker while it stops.
func supervise(cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	if err := cmd.Start(); err != nil {
		return exitNotFound, err
	}
	go func() {
		for sig := range signals {
			// A terminal sends Ctrl-C to cmd too, and a second one would hurry it.
			if sig != os.Interrupt || !hasTerminal() {
				_ = cmd.Process.Signal(sig) // it may have just ended
			}
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 1, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitSignal + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	tty.Close()
	return true
}
