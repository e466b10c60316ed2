package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// ownTool is the decision on a call that Toolwicket answers itself.
var ownTool = policy.Decision{Verdict: policy.Runs, Reason: "own_tool"}

var getResultTool = struct{ Name, JSON string }{approval.GetResult, fmt.Sprintf(`{"name":%q,`+
	`"description":"Waits for a call that is pending or running, and returns its result. It never runs the call again.",`+
	`"inputSchema":{"type":"object","properties":{"id":{"type":"string","description":"The id that the pending call returned."}},"required":["id"]},`+
	`"annotations":{"readOnlyHint":true}}`, approval.GetResult)}

// callOwnTool makes a call whose name is one of Toolwicket's that the caller has.
func (d *Dispatcher) callOwnTool(ctx context.Context, c *Call) (_ Reply, ours bool) {
	if c.Name == approval.GetResult {
		return d.getResult(ctx, c), true
	}
	indexed := func(suffix string) (string, bool) {
		provider, ok := strings.CutSuffix(c.Name, suffix)
		if ok {
			_, ok = slices.BinarySearch(d.View(&c.Caller).Indexed, provider)
		}
		return provider, ok
	}
	if provider, ok := indexed(catalog.CallSuffix); ok {
		return d.callThroughIndex(ctx, c, provider), true
	}
	if provider, ok := indexed(catalog.LoadSuffix); ok {
		return d.loadTools(c, provider), true
	}
	return Reply{}, false
}
