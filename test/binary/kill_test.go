package binary_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestEveryCallIsAuditedOnceDespiteKills(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, g gateway) {
		const kills, callers, callsPerRound = 4, 8, 25
		var hung atomic.Int64
		server := mcptest.NewServer(t, mcptest.Options{
			Tools: []string{mcptest.Tool("echo", true), mcptest.Tool("hang", true)},
			Intercept: func(_ http.ResponseWriter, r *mcptest.Request) bool {
				if r.Params.Name == "hang" {
					hung.Add(1)
					<-r.HTTP.Context().Done()
				}
				return r.Params.Name == "hang"
			},
		})
		token := g.connect(server.URL)
		g.operator.Must("setting", "set", "audit-arguments", "on")

		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		answered := make([]atomic.Int64, callers)
		for i := range callers {
			client := g.client(token, revisions[i%2]) // Its one session must outlive every kill.
			load.Go(func() {
				for n := 0; ctx.Err() == nil; n++ {
					arguments := fmt.Sprintf(`{"caller":%d,"n":%d}`, i, n)
					switch r, err := client.Try(t.Context(), client.CallMessage("fake_echo", arguments)); {
					case err != nil: // The gateway is down.
						time.Sleep(10 * time.Millisecond)
					case r.Text() != arguments:
						t.Errorf("call %s: %d %s", arguments, r.Status, r.Body)
						return
					default:
						answered[i].Add(1)
					}
				}
			})
		}
		awaitRound := func() {
			for i := range answered {
				goal := answered[i].Load() + callsPerRound
				testenv.Eventually(t, "answers to every caller", func() bool { return answered[i].Load() >= goal || t.Failed() })
			}
		}
		stuck := g.client(token, mcptest.Legacy)
		for round := range int64(kills) {
			awaitRound()
			load.Go(func() { _, _ = stuck.Try(ctx, stuck.CallMessage("fake_hang", fmt.Sprintf(`{"round":%d}`, round))) })
			testenv.Eventually(t, "a call that the kill will cut off", func() bool { return hung.Load() > round })
			g.Restart()
		}
		awaitRound()
		stop()
		load.Wait()

		seen, audited := map[string]int{}, map[string][]string{}
		for _, e := range g.operator.Audit("--action", "call") {
			audited[string(e.Arguments)] = append(audited[string(e.Arguments)], e.Outcome)
		}
		for _, call := range server.Calls() {
			arguments := string(call.Params.Arguments)
			seen[arguments]++
			if outcomes := audited[arguments]; seen[arguments] > 1 || len(outcomes) != 1 {
				t.Errorf("the server saw %s %d times, and the audit log has it as %v", arguments, seen[arguments], outcomes)
			} else if call.Params.Name == "hang" && outcomes[0] != "outcome_unknown" {
				t.Errorf("the call %s was cut off, and is audited as %s", arguments, outcomes[0])
			}
		}
		for arguments, outcomes := range audited {
			if seen[arguments] == 0 && (len(outcomes) != 1 || outcomes[0] != "outcome_unknown") {
				t.Errorf("the server never saw %s, and the audit log has it as %v", arguments, outcomes)
			}
		}
	})
}
