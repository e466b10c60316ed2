package testenv

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"
)

// A Child is toolwicket serve as a process of its own, which a test can kill
// and start again. A nodetest.Operator on its Dir drives it.
type Child struct {
	// Process is the latest one.
	*Process

	// URL is where it listens, once started.
	URL string
	// Dir, Flags and Env apply from the next start.
	Dir        string
	Flags, Env []string

	t testing.TB
}

// Serve starts a child on a new data folder and a free port.
func Serve(t testing.TB, flags ...string) *Child {
	t.Helper()
	c := NewChild(t, flags...)
	c.Start()
	return c
}

// NewChild returns a child that is not started yet.
func NewChild(t testing.TB, flags ...string) *Child {
	t.Helper()
	return &Child{Dir: filepath.Join(t.TempDir(), "data"), Flags: flags, t: t}
}

// Start starts the child, on the port that it had before, and waits until it serves.
func (c *Child) Start() {
	c.t.Helper()
	c.Launch()
	c.URL = c.Await(`(?m)^Toolwicket is serving at (\S+)\n`)
}

// Launch is Start without the wait, for a start that should fail.
func (c *Child) Launch() {
	c.t.Helper()
	listen := cmp.Or(strings.TrimPrefix(c.URL, "http://"), "127.0.0.1:0")
	cmd := Toolwicket(c.t, append([]string{"serve", "--data", c.Dir, "--listen", listen}, c.Flags...)...)
	cmd.Env = append(cmd.Env, c.Env...)
	c.Process = Start(c.t, cmd)
}

// Restart kills the child and starts it again.
func (c *Child) Restart() {
	c.t.Helper()
	c.Kill()
	c.Start()
}
