package approval

import (
	"context"
	"slices"
	"time"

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
	// leaveTime is what the database gets, past longestWait, to note a waiter's leaving.
	leaveTime = time.Second
	// waiterLife is longer than any hold, and ends the count of a waiter that could not note its leaving.
	waiterLife = time.Minute
	lookEvery  = 5 * time.Second
)

// A Waiter is one request that waits on a record.
type Waiter struct {
	Caller   *snapshot.Caller
	Received time.Time
	// Gone is closed when nobody would read the response. That is no cancellation.
	Gone <-chan struct{}
	// NoHold has it told at once that the call is pending.
	NoHold bool
	// Attendant, if set, is the mailbox at which it takes the kinds of question in Can.
	Attendant string
	Can       mcp.Capabilities
	// Progress, if set, tells the caller what is going on.
	Progress func(message string)
}

func (w Waiter) gone() bool {
	select {
	case <-w.Gone:
		return true
	default:
		return false
	}
}

// deadline is when the waiter must be told that a record is still in a state.
func (w Waiter) deadline(state string) time.Time {
	switch {
	case state == Pending && w.NoHold:
		return w.Received
	case state == Pending:
		return w.Received.Add(min(w.Caller.Workspace.Settings.ApprovalHold, longestWait))
	}
	return w.Received.Add(longestWait)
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
// first and nobody else waits, a call that is still pending is withdrawn. A
// waiter that has cancelled or gone gets [context.Canceled], and uses up no result.
func (d *Desk) Wait(ctx context.Context, id string, w Waiter) (*Response, error) {
	wake, unsubscribe := d.Changes.Bus.Wakeups(recordTopic(id))
	defer unsubscribe()
	lasting := context.WithoutCancel(ctx)
	place := store.Waiter{Node: d.Changes.Store.Node(), Until: store.At(w.Received).Add(waiterLife)}
	r, err := d.step(lasting, id, func(_ *store.Tx, r *store.Approval) (bool, error) {
		r.Waiters.V = append(slices.DeleteFunc(r.Waiters.V, overdue), place)
		r.Attendant, r.Can = w.Attendant, w.Can
		return r.State == Pending, nil
	})
	if err != nil {
		return nil, err
	}
	r = d.await(ctx, r, w, wake)
	cancelled := ctx.Err() != nil
	r = d.leave(lasting, r, w, &place, cancelled)
	switch {
	case cancelled:
		return nil, context.Canceled
	case w.gone():
		// Some clients hang up first, and then say that they cancel.
		if w.Gone, w.Progress = nil, nil; r.State == Pending {
			if r = d.await(ctx, r, w, wake); ctx.Err() != nil {
				d.leave(lasting, r, w, nil, true)
			}
		}
		return nil, context.Canceled
	case final(r.State):
		return d.deliver(lasting, r, w)
	}
	return d.failure(r, d.unfinished(r)), nil
}

// await returns a record as last seen once it is final, or the wait is over.
func (d *Desk) await(ctx context.Context, r *store.Approval, w Waiter, wake <-chan struct{}) *store.Approval {
	ctx, cancel := context.WithDeadline(ctx, w.deadline(Running))
	defer cancel()
	for !final(r.State) {
		if w.Progress != nil {
			w.Progress(d.unfinished(r).Message)
		}
		select {
		case <-wake:
		case <-time.After(min(time.Until(w.deadline(r.State)), lookEvery)):
		case <-ctx.Done():
			return r
		case <-w.Gone:
			return r
		case <-d.Stopping:
			return r
		}
		// If the database is away, the hold goes on and ends as pending.
		if fresh, err := d.Changes.Store.Approval(ctx, r.ID); err == nil && fresh != nil {
			r = fresh
		}
		if !time.Now().Before(w.deadline(r.State)) {
			break
		}
	}
	return r
}

func overdue(w store.Waiter) bool { return w.Until < store.Now() }

// leave gives up a waiter's place, if it has one, at a pending record, and withdraws
// the call if the last one has cancelled. It returns the record as last seen.
func (d *Desk) leave(ctx context.Context, last *store.Approval, w Waiter, place *store.Waiter, cancelled bool) *store.Approval {
	if last.State != Pending {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(w.deadline(Running)), 0)+leaveTime)
	defer cancel()
	absent := overdue
	if cancelled {
		if live, err := d.Changes.Store.LiveNodes(ctx); err == nil {
			absent = func(w store.Waiter) bool { return overdue(w) || !slices.Contains(live, w.Node) }
		}
	}
	r, err := d.step(ctx, last.ID, func(tx *store.Tx, r *store.Approval) (bool, error) {
		if r.State != Pending {
			return false, nil
		}
		if r.Attendant == w.Attendant {
			r.Attendant, r.Can = "", 0
		}
		if i := slices.IndexFunc(r.Waiters.V, func(w store.Waiter) bool { return place != nil && w == *place }); i >= 0 {
			r.Waiters.V = slices.Delete(r.Waiters.V, i, i+1)
		}
		if r.Waiters.V = slices.DeleteFunc(r.Waiters.V, absent); len(r.Waiters.V) > 0 || !cancelled {
			return true, nil
		}
		d.end(r, Withdrawn)
		r.Open = false
		scope := change.Scope{Actor: change.Actor{Name: w.Caller.Agent.Actor}, Workspace: r.Workspace}
		return true, d.Changes.Record(ctx, tx, scope, action("approval.withdraw", r), "")
	})
	if err != nil {
		return last
	}
	return r
}
