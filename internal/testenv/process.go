package testenv

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// environment is the test's own, less what would point a program at a person's real Toolwicket.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TOOLWICKET_") })
	return append(env, "GORACE=atexit_sleep_ms=0")
}

// A Process is a program that runs beside a test, and is killed when that ends.
type Process struct {
	t     testing.TB
	cmd   *exec.Cmd
	ended chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

// Start starts a command. What it prints, unless that goes elsewhere, is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = (*processOutput)(p)
	}
	cmd.Stderr = (*processOutput)(p)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Wait reports the exit code.
		close(p.ended)
	}()
	t.Cleanup(func() {
		if p.Kill(); strings.Contains(p.Output(), "WARNING: DATA RACE") {
			t.Errorf("%s has a data race", cmd.Path)
		}
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, p.Output())
		}
	})
	return p
}

type processOutput Process

func (p *processOutput) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits until the output matches a pattern, and returns the match's last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	Eventually(p.t, "the output "+pattern, func() bool { return p.Ended() || wanted.MatchString(p.Output()) })
	match := wanted.FindStringSubmatch(p.Output())
	if match == nil {
		p.t.Fatalf("%s ended without printing %s", p.cmd.Path, pattern)
	}
	return match[len(match)-1]
}

// ID returns the process's id.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// Ended reports whether the process is gone.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns its exit code: -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, "the end of "+p.cmd.Path, p.Ended)
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends the process a signal, if it still runs.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
}

// Kill ends the process as kill -9 does, and returns once it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.ended
}
