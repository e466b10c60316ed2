// Package dispatch is the one path that every call takes.
//
// It routes a name, asks policy, records the call and forwards it. All of that
// reads one snapshot, so a call that runs makes no database query.
package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// A Dispatcher lists tools and makes calls for agents.
type Dispatcher struct {
	Snapshots *snapshot.Source
	Store     *store.Store
	Audit     *audit.Log
	Servers   *upstream.Pool
	Approvals *approval.Desk
	Log       *slog.Logger
	// Builtins are set before the first call.
	Builtins []Builtin

	lists          lists
	limiters       limiters
	sampleLimiters limiters
}

// A Call is an agent's request to use a tool. Its raw parts must have passed a
// strict parse.
type Call struct {
	Caller   snapshot.Caller
	Received time.Time
	// Revision is the one that the reply must suit.
	Revision mcp.Revision

	Name      string
	Arguments []byte     // an object
	Members   mcp.Object // those of Arguments
	// Params and Meta are what else the caller sent that belongs to no one hop.
	Params, Meta mcp.Object
	// Headers, if set, gives the request's headers, which must mirror the arguments.
	Headers func(name string) []string

	// NoHold has a call that asks answer at once that it is pending.
	NoHold bool
	// OnProgress, if set, gets the params of progress notifications.
	OnProgress func(params mcp.Object)
	// Connection ends when nobody would read the reply. That alone cancels nothing.
	Connection context.Context //nolint:containedctx // A Call is one request.

	// viaIndex is the provider whose index the call came through, if any.
	viaIndex string
	entry    store.AuditEntry
	allowed  approval.Call
}

// Call makes a call, which ends early if ctx does. The reply must be closed.
func (d *Dispatcher) Call(ctx context.Context, c *Call) (reply Reply) {
	c.entry = newEntry(&c.Caller, c.Name)
	if f := d.limiters.admit(&c.Caller); f != nil {
		reply = d.invalid(c, f)
	} else {
		reply = d.route(ctx, c)
	}
	reply.suit(c.Revision)
	return reply
}

func newEntry(caller *snapshot.Caller, name string) store.AuditEntry {
	return store.AuditEntry{Workspace: caller.Workspace.ID, Action: audit.ActionCall, Actor: caller.Agent.Actor, Token: caller.TokenID, Target: name}
}

// route is kept apart from decide, whose large frame would otherwise double
// the stack of every call in flight.
func (d *Dispatcher) route(ctx context.Context, c *Call) Reply {
	reply := d.decide(ctx, c)
	if c.allowed.Tool != nil {
		req := upstream.Request{Params: c.Params, Meta: c.Meta, OnProgress: c.OnProgress}
		reply, _ = d.forward(ctx, &c.allowed, &req, c.allowed.Connector.Limits, &c.entry, audit.Detail{}, c.Received)
	}
	return reply
}

// decide returns the reply to a call that is not to be forwarded now, or else sets c.allowed.
func (d *Dispatcher) decide(ctx context.Context, c *Call) Reply {
	w := c.Caller.Workspace
	route := w.Table.Route(c.Name)
	if route == nil && c.viaIndex == "" {
		if reply, ours := d.callOwnTool(ctx, c); ours {
			return reply
		}
	}
	if c.viaIndex != "" {
		route = route.Within(c.viaIndex)
	}
	r := policy.Resolve(c.Caller.Policy(), route, c.Arguments, c.Members)
	if r.Tool != nil {
		c.entry.Connector = r.Tool.Account.ID
	}
	switch {
	case r.Reason == policy.MarkLapsed:
		return d.refuse(c, r.Decision, failureReply(fault.New(fault.MarkLapsed, "The server has changed since %s was marked for unattended use, so the call did not run.", c.Name).
			Then("An admin must review the connector and confirm its marks.")))
	case r.Verdict == policy.Hidden:
		return d.refuse(c, r.Decision, unknownTool(c))
	case r.Verdict == policy.Refused:
		return d.refuse(c, r.Decision, failureReply(fault.New(fault.Refused, "The call was refused, and did not run.").Then("%s", r.Detail)))
	}
	call := &approval.Call{Caller: &c.Caller, Connector: w.ConnectorOf(r.Tool), Tool: r.Tool, Arguments: r.Arguments, Decision: r.Decision}
	if reason, reply := unfit(c, call); reason != "" {
		return d.refuse(c, policy.Decision{Verdict: policy.Refused, Reason: reason}, reply)
	}
	if f := d.Servers.SignIns.Lacking(call.Connector, &c.Caller); f != nil {
		return d.invalid(c, f)
	}
	if r.Verdict == policy.Asks {
		return d.ask(ctx, c, call)
	}
	if reply, joined := d.joinIfWaiting(ctx, c, call); joined {
		return reply
	}
	c.entry.Decision, c.entry.Reason = string(r.Verdict), string(r.Reason)
	c.allowed = *call
	return Reply{}
}

// unfit returns the reply to a call that policy allows but that cannot be made.
func unfit(c *Call, call *approval.Call) (policy.Reason, Reply) {
	if c.Headers != nil {
		if err := call.Tool.Reviewed.CheckParamHeaders(c.Arguments, c.Headers); err != nil {
			return "header_mismatch", Reply{Error: mcp.Error{Code: mcp.CodeHeaderMismatch, Message: err.Error()}.JSON(), BadRequest: true}
		}
	}
	if f := unsendable(c.Name, call.Connector, call.Tool, call.Arguments); f != nil {
		return policy.Reason(f.Code), failureReply(f)
	}
	return "", Reply{}
}

// unsendable says why no request can be made of a call, by whatever route it came.
func unsendable(name string, connector *snapshot.Connector, t *catalog.Tool, arguments []byte) *fault.Failure {
	switch limit := connector.Limits.MaxRequest; {
	case int64(len(arguments)) > limit:
		return settings.Exceeded(fault.TooLarge, "The arguments are larger than", "max-request", settings.Size(limit))
	case t.Reviewed.NeedsTask:
		return fault.New(fault.Unsupported, "%s can only be called as a task, and Toolwicket does not relay tasks.", name).Then("Use another tool.")
	}
	return nil
}

// Foresee returns the decision that a call ends with, given policy's.
func Foresee(w *snapshot.Workspace, r policy.Resolution) policy.Decision {
	if r.Tool == nil || r.Verdict == policy.Hidden || r.Verdict == policy.Refused {
		return r.Decision
	}
	if f := unsendable(w.Table.ListedName(r.Tool), w.ConnectorOf(r.Tool), r.Tool, r.Arguments); f != nil {
		return explainedRefusal(f)
	}
	return r.Decision
}

// unknownTool answers a hidden tool and one that does not exist alike.
func unknownTool(c *Call) Reply {
	name := store.Text(c.Name, maxAuditedName)
	if c.viaIndex != "" {
		return failureReply(fault.New(fault.NotFound, "Unknown tool: %s", name).Then("- Find the right name with %s.", loadName(c.viaIndex)))
	}
	return Reply{Error: mcp.Error{Code: mcp.CodeInvalidParams, Message: "Unknown tool: " + name}.JSON(), Unknown: true}
}

// forward records a call, sends it, and records and returns its outcome.
func (d *Dispatcher) forward(ctx context.Context, call *approval.Call, req *upstream.Request, limits *settings.Settings,
	entry *store.AuditEntry, detail audit.Detail, started time.Time,
) (_ Reply, outcome string) {
	err := d.describe(call.Caller, entry, detail, call.Arguments)
	if err == nil {
		err = d.Audit.Begin(entry, started)
	}
	if err != nil {
		return d.errorReply(err)
	}
	req.Method, req.Tool, req.Arguments = mcp.CallTool, call.Tool.Reviewed, call.Arguments
	var reply Reply
	server, err := d.Servers.ServerFor(call.Connector, call.Caller)
	if err == nil {
		reply.answer, err = server.Do(ctx, call.Caller.Agent.UID, req, limits)
	}
	if err == nil {
		reply, outcome = answerReply(reply.answer)
	} else {
		reply, outcome = d.errorReply(err)
	}
	d.Audit.End(entry, outcome, time.Since(started))
	return reply, outcome
}

var errStopped = fault.New(fault.OutcomeUnknown, "Toolwicket was stopped before the call's answer came.").Then("It may have run: look before repeating it.")

func (d *Dispatcher) errorReply(err error) (_ Reply, outcome string) {
	if errors.Is(err, context.Canceled) {
		select {
		case <-d.Approvals.Stopping:
			err = errStopped
		default:
			return Reply{Cancelled: true}, audit.Cancelled
		}
	}
	f := fault.From(err)
	if f.Code == fault.Internal {
		d.Log.Error("A call failed", "error", err)
	}
	return failureReply(f), string(f.Code)
}
