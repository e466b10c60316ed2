package agent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/work/dispatch"
)

// A CallRequest is a call that a person makes as an agent.
type CallRequest struct {
	Tool       string          `json:"tool" doc:"As agents name it."`
	Arguments  json.RawMessage `json:"arguments,omitzero"`
	Unattended bool            `json:"unattended,omitzero"`
	NoHold     bool            `json:"no_hold,omitzero" doc:"A call that asks answers at once that it is pending."`
}

// Call makes a call on the path that the agent's own take, and returns the
// tool's result. If ctx ends, the call is cancelled.
func (s *Service) Call(ctx context.Context, scope change.Scope, name string, r CallRequest) (json.RawMessage, error) {
	caller, err := s.read(scope, name)
	if err == nil {
		err = s.Changes.Snapshots.Ready()
	}
	if err != nil {
		return nil, err
	}
	*caller, _ = caller.Snapshot.Caller(caller.Agent.UID, snapshot.PersonPrefix+scope.Actor.Name, r.Unattended, time.Now()) // The role has been checked.
	call := &dispatch.Call{Caller: *caller, Received: time.Now(), Revision: mcp.LatestSession, Method: mcp.CallTool, Name: r.Tool, Connection: ctx, NoHold: r.NoHold}
	if call.Arguments, call.Members, err = mcp.TypedArguments(r.Arguments); err != nil {
		return nil, err
	}
	reply := s.Dispatcher.Call(ctx, call)
	defer reply.Close(ctx.Err() == nil)
	switch e := mcp.ParseError(reply.Error); {
	case reply.Cancelled:
		return nil, ctx.Err()
	case reply.Error == nil:
		return reply.Result.Append(nil), nil
	case reply.Unknown:
		return nil, s.lacks(scope, name, r)
	default:
		return nil, fault.New("server_error", "The server answered with error %d: %.2000q.", e.Code, e.Message).Then("Check the arguments with toolwicket tool try.")
	}
}

// lacks tells an admin what an agent is never told: why it has no such tool.
func (s *Service) lacks(scope change.Scope, name string, r CallRequest) error {
	f := fault.New(fault.NotFound, "%s has no tool named %.80q.", name, r.Tool)
	why, _ := s.Explain(scope, name, Question{Tool: r.Tool, Unattended: r.Unattended}) // Without one, the failure is still true.
	switch {
	case len(why) == 0 || r.Tool == "" || why[0].Reason == policy.UnknownTool:
		return f.Then("See its tools with: toolwicket tool list --agent %s", name)
	case why[0].Reason == policy.NotAllowed:
		return f.Then("%s To add it, run: toolwicket agent allow %s %s", why[0].Because, name, why[0].Tool)
	case why[0].Verdict != policy.Hidden:
		return f.Then("Agents see it as %s.", why[0].Tool)
	}
	return f.Then("%s", why[0].Because)
}
