package followups_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const datedArguments = `{"run":"{{name}}","to":"{{end_ms}}"}`

func (m *monitor) checkNoRepeats(t *testing.T, want int) {
	t.Helper()
	asked := map[string]bool{}
	for _, call := range m.Calls() {
		asked[string(call.Params.Arguments)] = true
	}
	if len(asked) != want || len(m.Calls()) != want {
		t.Errorf("the server got %d calls, %d of them distinct, want %d", len(m.Calls()), len(asked), want)
	}
}

func TestARestartLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	var notices atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"followup.ended"`) && strings.Contains(string(body), `"verdict":"passed"`) {
			notices.Add(1)
		}
	}))
	t.Cleanup(hook.Close)
	g, m := serve(t), newMonitor(t, `{"p95":80}`, mcptest.Options{})
	g.Must("notice", "add", "team", hook.URL)
	g.bindLatency("metrics", m, "--args", datedArguments)
	id := g.run("start", "metrics", latency, "--set", "budget=200", "--set", "name=a", "--window", "3s", "--every", "300ms", "--wait-for-ship").ID
	g.Restart()
	g.run("ship", id)
	g.awaitSamples(id, 2)
	g.Signal(syscall.SIGTERM)
	g.Wait()
	g.Start()

	g.gate("passed", "in 10 samples", "wait", id)
	m.checkNoRepeats(t, 11)
	testenv.Eventually(t, "the notice", func() bool { return notices.Load() == 1 })
	audited := 0
	for _, e := range g.Audit() {
		if e.Tool == "metrics_echo" && e.Reason == "followup_binding" && e.Actor == "operator" {
			audited++
		}
	}
	if audited != 11 {
		t.Errorf("the audit log has %d samples, want 11", audited)
	}
}

func TestASampleCutOffByACrashIsRetakenOnlyIfReadOnly(t *testing.T) {
	t.Parallel()
	tests := []struct {
		readOnly     bool
		verdict, why string
		calls        int
	}{{true, "passed", "in 3 samples", 5}, {false, "inconclusive", "not sent again", 4}}
	for _, tt := range tests {
		t.Run(tt.verdict, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			g, m := serve(t), newMonitor(t, "", mcptest.Options{Tools: []string{mcptest.Tool("echo", tt.readOnly)}, Call: func(r *mcptest.Request) string {
				if calls.Add(1) == 2 {
					<-r.HTTP.Context().Done()
				}
				return mcptest.Text(`{"p95":80}`)
			}})
			g.bindLatency("metrics", m, "--args", datedArguments)
			id := g.run("ship", g.plan("metrics", latency, "--set", "budget=200", "--set", "name=a")).ID
			testenv.Eventually(t, "the first sample's call", func() bool { return calls.Load() == 2 })
			g.Restart()
			if g.gate(tt.verdict, tt.why, "wait", id); len(m.Calls()) != tt.calls {
				t.Errorf("the server got %d calls, want %d", len(m.Calls()), tt.calls)
			}
		})
	}
}

func TestTwoNodesShareTheRuns(t *testing.T) {
	t.Parallel()
	database, key := storetest.PostgresURL(t), vault.NewKey()
	var nodes [2]gateway
	for i := range nodes {
		child := testenv.NewChild(t, "--database", database)
		child.Env = []string{"TOOLWICKET_KEY=" + key.Reveal()}
		nodes[i] = launch(t, child)
	}
	m := newMonitor(t, `{"p95":80}`, mcptest.Options{})
	nodes[1].bindLatency("metrics", m, "--args", datedArguments)
	testenv.Eventually(t, "the binding on the other node", func() bool { return strings.Contains(nodes[0].Must("followup", "list"), "ready") })
	var ids [6]string
	for i := range ids {
		ids[i] = nodes[i%2].run("start", "metrics", latency, "--set", "budget=200", "--set", fmt.Sprint("name=run", i), "--window", "3s", "--every", "300ms").ID
	}
	nodes[1].awaitSamples(ids[5], 3)
	nodes[0].Signal(syscall.SIGTERM)
	for _, id := range ids {
		nodes[1].gate("passed", "in 10 samples", "wait", id)
	}
	m.checkNoRepeats(t, len(ids)*11)

	waiting := nodes[1].plan("metrics", latency, "--set", "budget=200", "--set", "name=last")
	nodes[1].Must("connector", "set", "metrics", "--category", "deploys")
	nodes[1].gate("inconclusive", "category was changed", "wait", waiting)
}
