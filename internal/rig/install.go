package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

const (
	defaultVersion = "4.2.5"
	// debianScripts holds the real scripts. Those on Debian's PATH insist on
	// root, and switch to the system service's user and folders.
	debianScripts = "/usr/lib/rabbitmq/bin"
)

// installation is a RabbitMQ on this machine.
type installation struct {
	scripts string // the folder of rabbitmq-server and rabbitmqctl
	erlang  string // the folder of erl and epmd
}

// findRabbitMQ prefers the system's RabbitMQ to the cached one, unless a
// version was asked for.
func findRabbitMQ() (installation, bool) {
	if os.Getenv(envVersion) == "" {
		server, err := exec.LookPath(filepath.Join(debianScripts, "rabbitmq-server"))
		if err != nil {
			server, err = exec.LookPath("rabbitmq-server")
		}
		if epmd, noErlang := exec.LookPath("epmd"); err == nil && noErlang == nil {
			return installation{filepath.Dir(server), filepath.Dir(epmd)}, true
		}
	}
	prefix, err := condaPrefix()
	if err != nil {
		return installation{}, false
	}
	// The record is written last, so an interrupted install does not count.
	records, _ := filepath.Glob(filepath.Join(prefix, "conda-meta", "rabbitmq-server-*.json"))
	return installation{filepath.Join(prefix, "lib", "rabbitmq", "sbin"), filepath.Join(prefix, "bin")}, len(records) > 0
}

func wantedVersion() string { return cmp.Or(os.Getenv(envVersion), defaultVersion) }

func condaPrefix() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "springhare", "rabbitmq-"+wantedVersion()), err
}

// ensureRabbitMQ finds a RabbitMQ or installs one, telling log what it does.
func ensureRabbitMQ(ctx context.Context, log io.Writer) (installation, error) {
	if runtime.GOOS == "windows" {
		return installation{}, errors.New("throwaway nodes need Linux, macOS or WSL; set " + EnvBroker + " to use a running broker")
	}
	if found, ok := findRabbitMQ(); ok {
		return found, nil
	}
	if err := install(ctx, log); err != nil {
		return installation{}, fmt.Errorf("installing RabbitMQ: %w", err)
	}
	found, ok := findRabbitMQ()
	if !ok {
		return installation{}, errors.New("RabbitMQ was installed, but rabbitmq-server or epmd is still missing")
	}
	return found, nil
}

func install(ctx context.Context, log io.Writer) error {
	run := func(argv ...string) error {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = log, log
		return cmd.Run()
	}
	switch {
	case onPath("micromamba"):
		prefix, err := condaPrefix()
		if err != nil {
			return err
		}
		fmt.Fprintf(log, "rabbitmq-server is not installed: installing conda-forge's %s into %s\n", wantedVersion(), prefix)
		return run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "-c", "conda-forge", "rabbitmq-server="+wantedVersion())
	case os.Getenv(envVersion) != "":
		return fmt.Errorf("%s=%s needs micromamba on PATH", envVersion, wantedVersion())
	case onPath("apt-get"):
		fmt.Fprintln(log, "rabbitmq-server is not installed: installing Debian's package, with its system service turned off")
		argv := []string{"sh", "-ec", `export DEBIAN_FRONTEND=noninteractive
			apt-get update -qq
			apt-get install -qq --no-install-recommends rabbitmq-server
			systemctl disable --now rabbitmq-server 2>/dev/null || true`}
		if os.Geteuid() != 0 {
			argv = append([]string{"sudo"}, argv...)
		}
		return run(argv...)
	}
	return errors.New("found neither micromamba nor apt-get. Put rabbitmq-server on PATH (on macOS: brew install rabbitmq), " +
		"or set " + EnvBroker + " to the amqp:// URL of a running broker")
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
