package console_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

const queryLatency = `{"name":"query_latency","description":"Returns a service's latency percentiles.","annotations":{"readOnlyHint":true},
	"inputSchema":{"type":"object","properties":{"service":{"type":"string"},"from":{"type":"string"},"to":{"type":"string"}},"required":["service"]}}`

func TestAFollowupFromItsCategoryToItsChart(t *testing.T) {
	t.Parallel()
	// It says 120 until the change ships, and then these in turn. 0 is an error.
	afterShipping := []int{130, 110, 0, 150, 170, 240}
	var shipped atomic.Bool
	var samples atomic.Int32
	server := mcptest.NewServer(t, mcptest.Options{Tools: []string{mcptest.Tool("save", false), queryLatency}, Call: func(*mcptest.Request) string {
		p95 := 120
		if shipped.Load() {
			p95 = afterShipping[int(samples.Add(1)-1)%len(afterShipping)]
		}
		if p95 == 0 {
			return `{"content":[{"type":"text","text":"<b>Busy</b>"}],"isError":true}`
		}
		return mcptest.Text(fmt.Sprintf(`{"latency":{"p50":41,"p95":%d},"unit":"ms"}`, p95))
	}})
	s := serve(t)
	b := s.signedIn(home + "/followups")
	b.see("A connector's category grants them")

	b.open(home + "/add")
	b.fill(pasteBox, server.URL)
	b.click("Continue")
	b.fill("Name", "Metrics")
	b.click("Check")
	b.click("Is it a monitoring tool? A category grants follow-ups")
	b.click("Observability Grants Hold latency budget, No new alerts.")
	b.inspect("add-category")
	b.click("Add Metrics")
	b.click("Hold latency budget")

	if tool, arguments := b.value("Tool"), b.value("Arguments"); tool != "query_latency" || !strings.Contains(arguments, `"from": "{{start}}"`) {
		t.Errorf("the form proposes %s with %s", tool, arguments)
	}
	b.choose("Tool", "save")
	b.see("though it does not claim to be read-only")
	b.choose("Tool", "query_latency")
	b.see("latency percentiles")
	b.click("Preview")
	b.fill("Service", "shop")
	b.click("Preview")
	b.see(`"p95": 120`)
	b.fill("Value", "result.latency.")
	b.see("The expression is wrong")
	b.fill("Value", "result.latency.p50 * 2.0")
	b.see("The value is 82")
	b.click("Use result.latency.p95")
	b.see("The value is 120")
	b.inspect("bind")
	b.click("Bind")

	b.fill("Task (optional)", "Cache the cart")
	b.fill("Budget", "fast")
	b.in(".card").fill("Service", "shop")
	b.fill("Window", "3s")
	b.fill("Every (optional)", "400ms")
	b.click("Start")
	b.see("budget takes a number above 0")
	b.fill("Budget", "200")
	b.inspect("start")
	b.click("Start")
	b.see("Waits for the change", "Baseline 120", "Threshold 200")
	b.inspect("run-waiting")
	shipped.Store(true)
	b.click("It has shipped")
	b.see("Failed. Latency reached 240, which is not under the budget of 200.", "<b>Busy</b>")
	b.until(`document.querySelectorAll(".chart circle").length === 5 && document.querySelectorAll(".chart > svg .gap").length === 1`)
	b.inspect("run")

	b.in(".side").click("Follow-ups")
	b.see("No new alerts (Metrics)", "Cache the cart", "Failed")
	b.inspect("followups")
	b.choose("Verdict", "Passed")
	b.see("Nothing matches")

	b.open(home + "/connectors/metrics")
	b.click("Category Observability")
	b.click("Deploys and infrastructure Grants Verify deploy health.")
	b.click("Save the category")
	b.in("#health").see("Verify deploy health")
}
