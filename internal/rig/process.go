package rig

import (
	"bytes"
	"io"
	"os/exec"
	"sync"
	"time"
)

// tether runs its arguments, and kills their process group once standard input
// ends. The kernel ends it however this program dies, so nothing outlives us.
const tether = `exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-`

// process is a program in a process group of its own, out of Ctrl-C's reach.
type process struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	output buffer
	done   chan struct{}
}

func startTethered(dir string, env []string, argv ...string) (*process, error) {
	return startShell(dir, env, tether, argv...)
}

func startShell(dir string, env []string, script string, args ...string) (*process, error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	p := &process{cmd: cmd, done: make(chan struct{})}
	// With output through a pipe, Wait also waits for the program's children.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, env, &p.output, &p.output, 10*time.Second
	cmd.SysProcAttr = ownGroup()
	var err error
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // most end by a signal; output says why any other did
	}()
	return p, nil
}

// release ends the process's standard input, and waits until it has gone.
func (p *process) release() {
	p.stdin.Close()
	<-p.done
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// buffer is text that one goroutine may read while others write.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
