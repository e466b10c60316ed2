// Package proc runs a server as a child process that does not outlive the
// benchmark, and reads what it costs from Linux's /proc.
package proc

import (
	"bytes"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

const (
	stopTimeout = 15 * time.Second
	outputTail  = 2 << 10
)

// A Process is a running server.
type Process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

// Start starts cmd and collects its output.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = time.Second // An orphaned worker would hold the output open.
	tether(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Stop reports an exit that nobody asked for.
		close(p.exited)
	}()
	return p, nil
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop ends the process and its descendants, with SIGTERM if that is enough.
// It is an error if it was not, or if the process had already ended.
func (p *Process) Stop() error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		p.kill()
		return fmt.Errorf("%s ended early: %s", p.cmd.Path, p.cmd.ProcessState)
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		p.kill()
		return fmt.Errorf("%s ignored SIGTERM for %s", p.cmd.Path, stopTimeout)
	}
}

func (p *Process) kill() {
	killGroup(p.cmd.Process)
	<-p.exited
}

// Output waits for the process to end and returns the last of what it printed.
func (p *Process) Output() []byte {
	<-p.exited
	out := bytes.TrimSpace(p.output.Bytes())
	return out[max(len(out)-outputTail, 0):]
}
