// Package followups_test takes follow-ups from binding to verdict, through the built binary.
package followups_test

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/followup"
)

const latency = "hold-latency-budget"

type gateway struct {
	*testenv.Child
	nodetest.Operator
}

func serve(t *testing.T) gateway {
	t.Helper()
	return launch(t, testenv.NewChild(t))
}

func launch(t *testing.T, child *testenv.Child) gateway {
	t.Helper()
	child.Start()
	g := gateway{child, nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}}
	g.Must("host", "allow", "127.0.0.1")
	return g
}

// in returns the gateway for a subtest's use.
func (g gateway) in(t *testing.T) gateway {
	g.T = t
	return g
}

// A monitor is a server whose tools all give the result that it was last set to.
type monitor struct {
	*mcptest.Server
	result atomic.Pointer[string]
}

func newMonitor(t *testing.T, text string, o mcptest.Options) *monitor {
	m := new(monitor)
	m.says(text)
	if o.Call == nil {
		o.Call = func(*mcptest.Request) string { return *m.result.Load() }
	}
	m.Server = mcptest.NewServer(t, o)
	return m
}

func (m *monitor) says(text string)      { m.answers(mcptest.Text(text)) }
func (m *monitor) answers(result string) { m.result.Store(&result) }

// bindLatency adds a connector whose latency is read from its tool echo.
func (g gateway) bindLatency(name string, m *monitor, flags ...string) {
	g.T.Helper()
	g.Connect(name, m.URL, "--category", "observability")
	g.Must(append([]string{"followup", "bind", name, latency, "--tool", "echo", "--value", "result.p95", "--yes"}, flags...)...)
}

func (g gateway) run(args ...string) (r followup.Run) {
	g.T.Helper()
	g.JSON(&r, append([]string{"followup"}, args...)...)
	return r
}

// plan starts a run of three samples that waits for its change.
func (g gateway) plan(args ...string) string {
	g.T.Helper()
	return g.run(append(append([]string{"start"}, args...), "--window", "1s", "--every", "400ms", "--wait-for-ship")...).ID
}

func (g gateway) awaitSamples(id string, n int) {
	g.T.Helper()
	testenv.Eventually(g.T, "samples", func() bool { return g.run("show", id).Taken >= n })
}

var exitCodes = map[string]int{"passed": 0, "failed": 2, "inconclusive": 3}

// gate runs a command that waits, as a pipeline would, and checks its verdict, exit code and reason.
func (g gateway) gate(want, why string, args ...string) (r followup.Run) {
	g.T.Helper()
	cmd := testenv.Toolwicket(g.T, append([]string{"--data", g.Child.Dir, "--json", "followup"}, args...)...)
	output, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || json.Unmarshal(output, &r) != nil {
		g.T.Fatalf("%v: %s", err, output)
	}
	if code := cmd.ProcessState.ExitCode(); string(r.Verdict) != want || code != exitCodes[want] || !strings.Contains(r.Why, why) {
		g.T.Fatalf("got exit code %d and %s, want %s because %q", code, output, want, why)
	}
	return r
}

func (g gateway) ship(id, want, why string) followup.Run {
	g.T.Helper()
	return g.gate(want, why, "ship", id, "--wait")
}
