package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// story runs this program in each of its roles, and kills the slow one.
func story() error {
	fast, err := start("fast")
	if err != nil {
		return err
	}
	slow, err := start("slow")
	if err != nil {
		return err
	}
	if err := errors.Join(fast.await("ready", 1), slow.await("ready", 1)); err != nil {
		return err
	}

	const tasks, prefetch = 8, 3
	fmt.Printf("\nSending %d lines.\n", tasks)
	sender, err := start("send")
	if err != nil {
		return err
	}
	for n := range tasks {
		fmt.Fprintln(sender.input, "task", n+1)
	}
	if err := sender.end(); err != nil {
		return err
	}
	if err := errors.Join(slow.await("holds", prefetch), fast.await("acked", tasks-prefetch)); err != nil {
		return err
	}

	if err := slow.Process.Kill(); err != nil {
		return err
	}
	fmt.Printf("\nThe slow worker is gone (%v), and the broker takes its messages back.\n", slow.Wait())
	return errors.Join(fast.await("acked", prefetch), fast.end())
}

type process struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Scanner
}

func start(role string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, role)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{cmd, input, bufio.NewScanner(output)}, cmd.Start()
}

// await reads the output until n lines with word have come, and prints those.
func (p *process) await(word string, n int) error {
	for n > 0 {
		if !p.output.Scan() {
			return fmt.Errorf("the %s worker ended early", p.Args[1])
		}
		if line := p.output.Text(); strings.Contains(line, word) {
			fmt.Println(line)
			n--
		}
	}
	return nil
}

func (p *process) end() error {
	p.input.Close()
	return p.Wait()
}
