package followups_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/followup"
)

func (g gateway) state(connector string) string {
	g.T.Helper()
	var f followup.Followup
	g.JSON(&f, "followup", "show", connector, latency)
	return f.State
}

func TestACategorySaysWhatItGrants(t *testing.T) {
	t.Parallel()
	g, m := serve(t), newMonitor(t, "", mcptest.Options{})
	g.Fails("invalid", "connector", "add", m.URL, "--name", "Typo", "--category", "errors", "--yes")
	g.Connect("plain", m.URL)
	g.Fails("not_found", "followup", "start", "plain", latency, "--window", "1h")
	if out := g.Must("connector", "add", m.URL, "--name", "Sentry EU", "--category", "error-monitoring", "--yes"); !strings.Contains(out, "No new errors (Sentry EU)") {
		t.Errorf("adding printed %s", out)
	}
	if out := g.Must("connector", "set", "plain", "--category", "deploys"); !strings.Contains(out, "Verify deploy health (plain)") {
		t.Errorf("setting printed %s", out)
	}
	var granted []struct{ Name string }
	g.JSON(&granted, "followup", "list")
	want := []struct{ Name string }{{"Verify deploy health (plain)"}, {"Reduce error rate (Sentry EU)"}, {"No new errors (Sentry EU)"}, {"No regression (Sentry EU)"}}
	if !slices.Equal(granted, want) {
		t.Errorf("got %v, want %v", granted, want)
	}
	g.Fails("conflict", "followup", "start", "plain", "verify-deploy-health", "--set", "release=1", "--window", "1h")
	g.Fails("invalid", "followup", "bind", "plain", "verify-deploy-health", "--tool", "echo", "--value", "result.healthy", "--yes")
}

func TestFromProposalToCopy(t *testing.T) {
	t.Parallel()
	tools := []string{mcptest.Tool("delete_dashboard", false), `{"name":"query_latency","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object",
		"properties":{"service":{"type":"string"},"from":{"type":"integer"},"to":{"type":"integer"},"verbose":{"type":"boolean"}},"required":["service"]}}`}
	g, m := serve(t), newMonitor(t, `{"latency":{"p50":20,"p95":80}}`, mcptest.Options{Tools: tools})
	g.Connect("eu", m.URL, "--category", "observability", "--provider", "metrics")
	g.Connect("us", m.URL, "--category", "observability", "--provider", "metrics")
	g.Connect("other", m.URL, "--category", "observability")

	var proposals []followup.Proposal
	g.JSON(&proposals, "followup", "propose", "eu", latency)
	best := proposals[0]
	if best.Tool != "query_latency" || !best.Likely || proposals[1].Likely || best.Arguments != `{"service":"{{service}}","from":"{{start_unix}}","to":"{{end_unix}}"}` {
		t.Fatalf("got the proposals %+v", proposals)
	}
	if out := g.Must("followup", "preview", "eu", latency, "--tool", "delete_dashboard"); !strings.Contains(out, "does not claim to be read-only") || len(m.Calls()) > 0 {
		t.Errorf("a preview of a tool that may write printed %s, and made %d calls", out, len(m.Calls()))
	}
	var preview followup.Preview
	g.JSON(&preview, "followup", "preview", "eu", latency, "--tool", best.Tool, "--args", best.Arguments, "--set", `service=a","admin":"true`)
	var sent map[string]any
	if err := json.Unmarshal(m.Calls()[0].Params.Arguments, &sent); err != nil || len(sent) != 3 || sent["service"] != `a","admin":"true` {
		t.Errorf("the server got %s, want the parameter as one value", m.Calls()[0].Params.Arguments)
	}
	if len(preview.Offers) != 2 || preview.Offers[1].Expression != "result.latency.p95" || string(preview.Offers[1].Value) != "80" {
		t.Fatalf("got the preview %+v", preview)
	}
	bind := []string{"followup", "bind", "eu", latency, "--tool", best.Tool, "--args", best.Arguments, "--value", preview.Offers[1].Expression}
	g.Fails("needs_confirmation", bind...)
	g.Must(append(bind, "--yes")...)
	g.Fails("invalid", "followup", "copy", "eu", latency, "other")
	g.Must("followup", "copy", "eu", latency, "us")
	g.Fails("invalid", "followup", "start", "us", latency, "--set", "budget=200", "--window", "1s")
	r := g.gate("passed", "was 80 at most", "start", "us", latency, "--set", "budget=200", "--set", "service=shop", "--window", "1s", "--wait")

	for want, args := range map[string][]string{
		"Verdict: passed. Latency stayed under": {"show", r.ID},
		r.ID:                                    {"runs", "us", "--verdict", "passed"},
		"--set budget=… --set service=… --window": {"show", "us", latency},
		"Arguments: " + best.Arguments:            {"propose", "us", latency},
		"result.latency.p50":                      {"preview", "us", latency, "--tool", best.Tool},
	} {
		out := g.Must(append([]string{"followup"}, args...)...)
		if !strings.Contains(out, want) {
			t.Errorf("followup %s printed %s, want %q in it", args[0], out, want)
		}
	}
}

func TestABindingLapsesAsAMarkDoes(t *testing.T) {
	t.Parallel()
	g, m := serve(t), newMonitor(t, `{"p95":80}`, mcptest.Options{Announces: true})
	g.bindLatency("metrics", m)
	start := []string{"start", "metrics", latency, "--set", "budget=200", "--window", "1s", "--wait"}

	// The probe before a pass is automatic, and finds another tool new.
	m.SetTools(mcptest.Tool("echo", true), mcptest.Tool("other", true))
	g.gate("passed", "", start...)
	g.Must("connector", "reprobe", "metrics")
	if out := g.Must("connector", "list"); g.state("metrics") != followup.Lapsed {
		t.Fatalf("a person's probe left the binding %s: %s", g.state("metrics"), out)
	}
	g.Fails("mark_lapsed", append([]string{"followup"}, start...)...)
	g.Must("connector", "confirm-marks", "metrics", "--yes")
	g.gate("passed", "", start...)

	m.SetTools(changedEcho)
	testenv.Eventually(t, "a stream for notices", func() bool { return m.Streams() > 0 })
	m.Announce()
	testenv.Eventually(t, "the lapse", func() bool { return g.state("metrics") == followup.Lapsed })
	g.Fails("conflict", "followup", "bind", "metrics", latency, "--tool", "echo", "--value", "result.p95", "--yes")
}

func TestAnAgentHasOnlyWhatItMayUse(t *testing.T) {
	t.Parallel()
	g, m := serve(t), newMonitor(t, `{"p95":80}`, mcptest.Options{})
	client := func(name, allow string) *mcptest.Client {
		return mcptest.NewClient(t, g.URL+"/mcp", g.AddAgent(name, "--allow", allow), mcptest.Modern)
	}
	g.Connect("metrics", m.URL, "--category", "observability")
	g.Connect("plain", m.URL)
	bot, outsider := client("bot", "metrics_*"), client("outsider", "plain_*")
	if names := bot.ToolNames(); !slices.Equal(names, []string{"metrics_echo"}) {
		t.Errorf("with nothing bound, the agent has %v", names)
	}
	g.Must("followup", "bind", "metrics", latency, "--tool", "echo", "--value", "result.p95", "--yes")
	if mine, others := bot.ToolNames(), outsider.ToolNames(); len(mine) != 4 || !slices.Equal(others, []string{"plain_echo"}) {
		t.Errorf("once bound, the agent has %v, and the outsider %v", mine, others)
	}

	const start = `{"connector":"metrics","kind":"hold-latency-budget","parameters":{"budget":200},"window":"1s","wait_for_ship":true}`
	var r followup.Run
	if text := bot.Call("toolwicket_start_followup", start).Text(); json.Unmarshal([]byte(text), &r) != nil || r.State != followup.Waiting {
		t.Fatalf("starting gave %s", text)
	}
	for _, call := range [][2]string{{"start", start}, {"start", `{"shipped":"` + r.ID + `"}`}, {"get", `{"id":"` + r.ID + `"}`}} {
		if got := outsider.Call("toolwicket_"+call[0]+"_followup", call[1]); got.Code() != "not_found" {
			t.Errorf("the outsider's %v gave %s", call, got.Text())
		}
	}
	if got := outsider.Call("toolwicket_list_followups", `{}`).Text(); got != `{"followups":[],"runs":[]}` {
		t.Errorf("the outsider's list is %s", got)
	}
	g.Must("agent", "set", "bot", "--allow", "plain_*")
	g.ship(r.ID, "inconclusive", "not on the agent's tools allowlist")
	if got := bot.Call("toolwicket_get_followup", `{"id":"`+r.ID+`"}`).Text(); !strings.Contains(got, `"verdict":"inconclusive"`) || len(m.Calls()) != 1 {
		t.Errorf("after %d calls, the agent reads %s", len(m.Calls()), got)
	}
}
