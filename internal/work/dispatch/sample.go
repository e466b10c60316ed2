package dispatch

import (
	"context"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// A Sample is a call that a follow-up makes. Nobody waits for it, so it cannot ask.
type Sample struct {
	Snapshot  *snapshot.Snapshot
	Connector *snapshot.Connector
	// Starter is nil unless an agent started the run.
	Starter *snapshot.Caller
	// Actor and Purpose are what the audit log says of it.
	Actor, Purpose string

	Tool      string // the server's name for it
	Binding   catalog.Mark
	Arguments []byte
}

// Sample makes a follow-up's call and returns the tool's result. The error is a
// [fault.Failure], or that of ctx.
func (d *Dispatcher) Sample(ctx context.Context, s Sample) ([]byte, error) {
	// Samples have sessions of their own, so nothing that an agent left in its own can sway them.
	sampler := &snapshot.Agent{Agent: store.Agent{UID: "follow-ups"}, Actor: s.Actor}
	var limits *policy.Agent
	var token string
	if s.Starter != nil {
		sampler.UID, limits, token = sampler.UID+"/"+s.Starter.Agent.UID, s.Starter.Agent.Policy, s.Starter.TokenID
	}
	w, tool := s.Snapshot.Workspaces[s.Connector.Workspace], s.Connector.Tool(s.Tool)
	c := &Call{Caller: snapshot.Caller{Snapshot: s.Snapshot, Workspace: w, Agent: sampler, Unattended: true}, Received: time.Now(), Name: s.Tool, Arguments: s.Arguments}
	if tool != nil {
		c.Name = w.Table.ListedName(tool)
	}
	c.entry = newEntry(&c.Caller, c.Name)
	c.entry.Connector, c.entry.Token = s.Connector.ID, token
	detail := audit.Detail{Text: s.Purpose}

	call := &approval.Call{Caller: &c.Caller, Connector: s.Connector, Tool: tool, Arguments: s.Arguments, Decision: policy.DecideSample(limits, tool, s.Binding, s.Arguments)}
	if call.Decision.Verdict != policy.Runs {
		d.record(c, call.Decision, audit.NotSent, detail)
		return nil, fault.New(fault.Refused, "%s", call.Decision.Sentence())
	}
	if s.Starter != nil {
		// Counted apart from the agent's own calls, so that a busy agent spoils no evidence.
		if f := d.sampleLimiters.admit(s.Starter); f != nil {
			d.record(c, refusal(f.Code), audit.NotSent, detail)
			return nil, f
		}
	}
	reason, reply := unfit(c, call)
	if reason == "" {
		c.entry.Decision, c.entry.Reason = string(call.Decision.Verdict), string(call.Decision.Reason)
		reply, _ = d.forward(ctx, call, new(upstream.Request), s.Connector.Limits, &c.entry, detail, c.Received)
	} else {
		d.record(c, policy.Decision{Verdict: policy.Refused, Reason: reason}, audit.NotSent, detail)
	}
	defer reply.Close(true)
	switch {
	case reply.Cancelled:
		return nil, context.Canceled
	case reply.failure != nil:
		return nil, reply.failure
	case reply.Error != nil:
		e := mcp.ParseError(reply.Error)
		return nil, fault.New(audit.ServerError, "The server answered with error %d (%.200q).", e.Code, e.Message)
	}
	return reply.Result.Append(nil), nil
}
