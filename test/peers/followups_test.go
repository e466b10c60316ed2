package peers_test

import (
	"slices"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/followup"
)

func TestClientsListStartAndReadAFollowup(t *testing.T) {
	t.Parallel()
	url, operator := startGateway(t)
	server := mcptest.NewServer(t, mcptest.Options{Call: func(*mcptest.Request) string { return mcptest.Text(`["saved","shared"]`) }})
	operator.Connect("analytics", server.URL, "--category", "product-analytics")
	operator.Must("followup", "bind", "analytics", "verify-event-tracking", "--tool", "echo", "--value", "result", "--yes")
	token := operator.AddAgent("bot", "--allow", "*")
	for _, kind := range clients {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			c := kind.start(t)
			connect(t, c, url, token)
			call := func(name string, arguments object) any {
				return testenv.Must(c.call(name, arguments, 0))(t).Result["structuredContent"]
			}
			if tools := listTools(t, c); !slices.ContainsFunc(tools, func(tool object) bool { return tool["name"] == "toolwicket_start_followup" }) {
				t.Fatalf("got the tools %v", tools)
			}
			listed := convert[struct{ Followups []followup.Followup }](t, call("toolwicket_list_followups", object{})).Followups
			if len(listed) != 1 || listed[0].Name != "Verify event tracking (analytics)" || listed[0].Binding != nil {
				t.Fatalf("got the follow-ups %+v, want the bound one", listed)
			}
			run := convert[followup.Run](t, call("toolwicket_start_followup", object{
				"connector": listed[0].Connector, "kind": listed[0].Kind, "parameters": object{"events": []string{"saved", "shared"}}, "window": "1s", "wait_for_ship": true,
			}))
			call("toolwicket_start_followup", object{"shipped": run.ID})
			testenv.Eventually(t, "the verdict", func() bool {
				run = convert[followup.Run](t, call("toolwicket_get_followup", object{"id": run.ID}))
				return run.State != followup.Sampling
			})
			if run.Verdict != "passed" || len(run.Samples) != 1 || run.StartedBy != "agent:bot" {
				t.Errorf("got the run %+v", run)
			}
		})
	}
}
