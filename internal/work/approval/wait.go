package approval

import (
	"context"
	"fmt"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// GetResult is the name of the tool that joins a record by its id.
const GetResult = "toolwicket_get_result"

const (
	// longestWait answers a held call before clients give up, at 60 s.
	longestWait = 54 * time.Second
	lookEvery   = 5 * time.Second
)

// A Waiter is one request that waits on a record.
type Waiter struct {
	Caller   *snapshot.Caller
	Received time.Time
	// Gone is closed when nobody would read the response. That is no cancellation.
	Gone <-chan struct{}
	// Progress, if set, tells the caller what is going on.
	Progress func(message string)
}

// A Response is what a waiter is to be told.
type Response struct {
	// State is the record's.
	State  string
	Result mcp.Object
	Error  []byte
	// Finish, if set, must be told whether the response reached the caller.
	Finish func(delivered bool)
}

// Wait holds a request until its record is final or the hold ends. If ctx ends
// first and nobody else waits, a call that is still pending is withdrawn.
func (d *Desk) Wait(ctx context.Context, id string, w Waiter) (*Response, error) {
	wake, unsubscribe := d.Changes.Bus.Wakeups(recordTopic(id))
	defer unsubscribe()
	lasting := context.WithoutCancel(ctx)
	holdEnds := w.Received.Add(min(w.Caller.Workspace.Settings.ApprovalHold, longestWait))
	r, err := d.step(lasting, id, func(_ *store.Tx, r *store.Approval) (bool, error) {
		if r.HeldUntil < store.Now() {
			r.Waiters = 0 // Any still counted died with their node.
		}
		r.Waiters, r.HeldUntil = r.Waiters+1, max(r.HeldUntil, store.At(holdEnds))
		return r.State == Pending, nil
	})
	if err != nil {
		return nil, err
	}
	for !final(r.State) {
		deadline := holdEnds
		if r.State != Pending {
			deadline = w.Received.Add(longestWait)
		}
		if w.Progress != nil {
			w.Progress(d.unfinished(r).Message)
		}
		waiting := false
		select {
		case <-wake:
			waiting = true
		case <-time.After(min(time.Until(deadline), lookEvery)):
			waiting = time.Now().Before(deadline)
		case <-ctx.Done():
		case <-w.Gone:
		case <-d.Stopping:
		}
		if !waiting {
			return d.leave(ctx, r, w)
		}
		// If the database is away, the hold goes on and ends as pending.
		if fresh, err := d.Changes.Store.Approval(ctx, id); err == nil && fresh != nil {
			r = fresh
		}
	}
	return d.deliver(lasting, r, w)
}

func (d *Desk) leave(ctx context.Context, last *store.Approval, w Waiter) (*Response, error) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	r, err := d.step(lasting, last.ID, func(tx *store.Tx, r *store.Approval) (bool, error) {
		if r.State != Pending {
			return false, nil
		}
		if r.Waiters = max(r.Waiters-1, 0); r.Waiters > 0 || ctx.Err() == nil {
			return true, nil
		}
		d.end(r, Withdrawn)
		r.Open = false
		scope := change.Scope{Actor: change.Actor{Name: w.Caller.Agent.Actor}, Workspace: r.Workspace}
		return true, d.Changes.Record(lasting, tx, scope, action("approval.withdraw", r), "")
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		r = last
	case final(r.State):
		return d.deliver(context.WithoutCancel(ctx), r, w)
	}
	return d.failure(r, d.unfinished(r)), nil
}

func action(name string, r *store.Approval) change.Action {
	return change.Action{Name: name, Connector: r.Connector, Target: r.Tool, Approval: r.ID}
}

// unfinished never says how to approve by command: an agent may have a shell.
func (d *Desk) unfinished(r *store.Approval) *fault.Failure {
	f := fault.New(fault.Running, "The call was approved and is still running (id %s). A person can follow it at %s", r.ID, d.link(r))
	if r.State == Pending {
		f = fault.New(fault.Pending, "The call has not run: it is pending until a person says yes (id %s). They can answer at %s", r.ID, d.link(r))
	}
	return f.Then(`- To resume, repeat the same call, or call %s with {"id":%q}. Neither runs it twice.`, GetResult, r.ID)
}

func (d *Desk) failure(r *store.Approval, f *fault.Failure) *Response {
	return &Response{State: r.State, Result: mcp.FailureResult(f,
		mcp.NewMember("toolwicket/approval", mcp.AppendString(nil, r.ID)), mcp.NewMember("toolwicket/link", mcp.AppendString(nil, d.link(r))))}
}

// deliver hands over a final record. It stays open until the response has been
// written, so a result is not lost with a node or a connection.
func (d *Desk) deliver(ctx context.Context, r *store.Approval, w Waiter) (*Response, error) {
	if _, valid := d.Changes.Snapshots.Current().Caller(r.AgentUID, r.Token, r.Unattended, time.Now()); !valid {
		return nil, fault.New(fault.Unauthenticated, "The token that made this call has been revoked or has expired.").Then("Ask an admin for a new one.")
	}
	response, err := d.response(ctx, r, store.At(w.Received) > r.FinishedAt)
	if err != nil || !r.Open {
		return response, err
	}
	mark := func(f func(*store.Approval)) error {
		_, err := d.step(ctx, r.ID, func(_ *store.Tx, r *store.Approval) (bool, error) { f(r); return true, nil })
		return err
	}
	if err := mark(func(r *store.Approval) { r.DeliveringAt = store.Now() }); err != nil {
		return nil, err
	}
	response.Finish = func(delivered bool) {
		// If this is lost, the same call collects the result once more.
		_ = mark(func(r *store.Approval) { r.Open, r.DeliveringAt = r.Open && !delivered, 0 })
	}
	return response, nil
}

func (d *Desk) response(ctx context.Context, r *store.Approval, late bool) (*Response, error) {
	if r.State != Done {
		return d.failure(r, ending(r)), nil
	}
	stored, err := d.part(ctx, r.ID, partResponse, anySize)
	if err != nil {
		return nil, err
	}
	var m mcp.Message
	if m.Parse(stored) != nil {
		return d.failure(r, fault.New(fault.Expired, "The call ran at %s, and its result is not kept any longer.", stamp(r.FinishedAt))), nil
	}
	if late && m.Error == nil {
		m.Result = mcp.WithText(m.Result, fmt.Sprintf("This call ran at %s, after a person approved it.", stamp(r.FinishedAt)))
	}
	return &Response{State: r.State, Result: m.Result, Error: m.Error}, nil
}

func stamp(t store.Time) string { return t.Std().Format(time.RFC3339) }

// ending says why a final record has no result.
func ending(r *store.Approval) *fault.Failure {
	switch r.State {
	case Denied:
		f := fault.New(fault.Denied, "A person denied this call, and it did not run.")
		if r.Note != "" {
			return f.Then("Their reason: %s", r.Note)
		}
		return f.Then("Do not repeat it unless they ask you to.")
	case Expired:
		return fault.New(fault.Expired, "Nobody answered this call in time, and it did not run.").Then("Making it again asks again.")
	case Withdrawn:
		return fault.New(fault.NotRun, "This call was cancelled while it waited, and it did not run.").Then("Making it again asks again.")
	case Failed:
		return fault.New(fault.NotRun, "This call did not run. %s", r.Note).Then("Make it again if it is still wanted.")
	}
	return fault.New(fault.OutcomeUnknown, "The call was approved and started, and then Toolwicket stopped before its answer came.").
		Then("It may have run: look before repeating it.")
}
