package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// ownTool is the decision on a call that Toolwicket answers itself.
var ownTool = policy.Decision{Verdict: policy.Runs, Reason: policy.OwnTool}

var getResultTool = struct{ Name, JSON string }{approval.GetResult, fmt.Sprintf(`{"name":%q,`+
	`"description":"Waits for a call that is pending or running, and returns its result. It never runs the call again.",`+
	`"inputSchema":{"type":"object","properties":{"id":{"type":"string","description":"The id that the pending call returned."}},"required":["id"]},`+
	`"annotations":{"readOnlyHint":true}}`, approval.GetResult)}

// callOwnTool makes a call whose name is one of Toolwicket's that the caller has.
func (d *Dispatcher) callOwnTool(ctx context.Context, c *Call) (_ Reply, ours bool) {
	if c.Name == approval.GetResult {
		return d.getResult(ctx, c), true
	}
	if b := d.builtin(c.Name); b != nil {
		return d.callBuiltin(ctx, c, b), true
	}
	if provider, ok := d.indexTool(&c.Caller, c.Name, catalog.CallSuffix); ok {
		return d.callThroughIndex(ctx, c, provider), true
	}
	if provider, ok := d.indexTool(&c.Caller, c.Name, catalog.LoadSuffix); ok {
		return d.loadTools(c, provider), true
	}
	return Reply{}, false
}

// indexTool reports whether name is one of the caller's index tools of a kind, and whose.
func (d *Dispatcher) indexTool(caller *snapshot.Caller, name, suffix string) (provider string, ok bool) {
	if provider, ok = strings.CutSuffix(name, suffix); ok {
		_, ok = slices.BinarySearch(d.View(caller).Indexed, provider)
	}
	return provider, ok
}

// ExplainOwn decides a call whose name is one of Toolwicket's that the caller
// has, without making it. A call through the index gets the decision on the
// call inside, unless members is nil.
func (d *Dispatcher) ExplainOwn(caller *snapshot.Caller, name string, members mcp.Object) (_ policy.Resolution, ours bool) {
	provider, calls := d.indexTool(caller, name, catalog.CallSuffix)
	if !calls || members == nil {
		_, loads := d.indexTool(caller, name, catalog.LoadSuffix)
		return policy.Resolution{Decision: ownTool}, calls || loads || name == approval.GetResult || d.builtin(name) != nil
	}
	c := &Call{Name: name, Members: members}
	if f := c.unwrap(); f != nil {
		return policy.Resolution{Decision: explainedRefusal(f)}, true
	}
	return policy.Resolve(caller.Policy(), caller.Workspace.Table.Route(c.Name).Within(provider), c.Arguments, c.Members), true
}
