//go:build unix

package binary_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestSIGTERMDrainsCalls(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name, drain string
		// then runs once the gateway has stopped listening.
		then     func(g gateway, release func())
		answered bool
		exit     int
		outcome  string
	}{
		{"calls that end in time are answered", "1m", func(_ gateway, release func()) { release() }, true, 0, "ok"},
		{"calls that outlast the drain are given up", "50ms", func(gateway, func()) {}, false, 0, "outcome_unknown"},
		{"no drain is not the default one", "0s", func(gateway, func()) {}, false, 0, "outcome_unknown"},
		{"a second signal ends it at once", "1m", insist, false, -1, "outcome_unknown"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			released := make(chan struct{})
			server := mcptest.NewServer(t, mcptest.Options{Call: func(r *mcptest.Request) string {
				select {
				case <-released:
				case <-r.HTTP.Context().Done():
				}
				return mcptest.Text("done")
			}})
			g := serve(t, "--drain", tt.drain)
			token := g.connect(server.URL)
			// An open notification stream must not hold up the end.
			stream, err := g.client(token, mcptest.Legacy).Open(t.Context(), http.MethodGet, "")
			testenv.Check(t, err)
			defer stream.Body.Close()
			var calls sync.WaitGroup
			var answers atomic.Int64
			for _, revision := range revisions {
				client := g.client(token, revision)
				calls.Go(func() {
					if r, err := client.Try(t.Context(), client.CallMessage("fake_echo", "{}")); err == nil && r.Text() == "done" {
						answers.Add(1)
					}
				})
			}
			testenv.Eventually(t, "calls in flight", func() bool { return len(server.Calls()) == len(revisions) })

			g.Signal(syscall.SIGTERM)
			testenv.Eventually(t, "the gateway to take no more work", func() bool { return !healthy(g) })
			tt.then(g, func() { close(released) })

			if exit := g.Wait(); exit != tt.exit {
				t.Errorf("exit code %d, want %d", exit, tt.exit)
			}
			if calls.Wait(); tt.answered && int(answers.Load()) != len(revisions) || !tt.answered && answers.Load() != 0 {
				t.Errorf("%d calls were answered", answers.Load())
			}
			testenv.Lacks(t, g.Output(), "drain=25s")
			g.Start()
			entries := g.operator.Audit("--action", "call")
			if len(entries) != len(revisions) || entries[0].Outcome != tt.outcome || entries[1].Outcome != tt.outcome {
				t.Errorf("the audit log has %+v, want each call as %s", entries, tt.outcome)
			}
		})
	}
}

// insist repeats the signal, since one that comes in the same instant as the first counts as that.
func insist(g gateway, _ func()) {
	testenv.Eventually(g.operator.T, "the end", func() bool {
		g.Signal(syscall.SIGTERM)
		return g.Ended()
	})
}

func healthy(g gateway) bool {
	resp, err := http.Get(g.URL + "/healthz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
