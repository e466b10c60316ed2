package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/work/approval"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

const (
	maxCards    = 50
	maxRecent   = 30
	maxTroubled = 3
)

func (q *request) approvalsPage() error {
	pending, pendingErr := q.Approvals.List(q.ctx, q.scope, approval.Pending, maxCards)
	recent, recentErr := q.Approvals.List(q.ctx, q.scope, approval.Any, maxRecent)
	connectors, listErr := q.Connectors.List(q.ctx, q.scope)
	f, err := q.frame("approvals", "Needs you")
	if err := errors.Join(pendingErr, recentErr, listErr, err); err != nil {
		return err
	}
	recent = slices.DeleteFunc(recent, func(a *approval.Approval) bool { return a.State == approval.Pending })
	troubled := slices.DeleteFunc(connectors, func(c connector.Summary) bool { return c.Status == connector.OK || c.Status == connector.Disabled })
	return q.page(f, approvalsPage(f, pending, recent, troubled))
}

func (q *request) approvalPage() error {
	call, callErr := q.Approvals.Show(q.ctx, q.scope, q.id())
	f, err := q.frame("approvals", "A call that asks")
	if err := errors.Join(callErr, err); err != nil {
		return err
	}
	return q.page(f, approvalPage(f, call))
}

// approvalUpdates brings an open page up to date without moving anything on it:
// answers change in place, and new calls go below the others.
func (q *request) approvalUpdates() error {
	pending, err := q.Approvals.List(q.ctx, q.scope, approval.Pending, maxCards)
	if err != nil {
		return err
	}
	var changed []*approval.Approval
	for _, id := range q.r.Form["open"] {
		if slices.ContainsFunc(pending, func(a *approval.Approval) bool { return a.ID == id }) || len(changed) > maxCards {
			continue
		}
		if call, err := q.Approvals.Show(q.ctx, q.scope, id); err == nil && call.State != approval.Pending {
			changed = append(changed, call)
		}
	}
	news := slices.DeleteFunc(pending, func(a *approval.Approval) bool { return !q.checked("more") || slices.Contains(q.r.Form["shown"], a.ID) })
	return q.part(approvalUpdates(q.scope.Workspace, news, changed))
}

// couldRun reports whether setting the tool to Runs would spare such calls the asking.
func couldRun(a *approval.Approval) bool {
	return !a.Unattended && a.Why == policy.Decision{Reason: policy.ModeAsks}.Sentence()
}

func (q *request) answer() (err error) {
	var call *approval.Approval
	switch q.form("answer") {
	case "deny":
		call, err = q.Approvals.Deny(q.ctx, q.scope, q.id(), q.form("reason"))
	case "approve", "always":
		call, err = q.Approvals.Approve(q.ctx, q.scope, q.id(), "")
	default:
		err = fault.New(fault.Invalid, "No answer was given.").Then("Press Approve or Deny.")
	}
	// A call that failed unsent was for a tool that is not what the person saw any more.
	if err == nil && q.form("answer") == "always" && call.State != approval.Failed {
		_, err = q.Connectors.SetTools(q.ctx, q.scope, call.Connector, connector.ToolEdit{Tools: []string{call.OwnName}, Mode: catalog.Runs})
	}
	switch {
	case err != nil:
		return err
	case !q.fromHTMX():
		return q.goTo(q.at("approvals", call.ID), "")
	}
	return q.part(answerArea(q.scope.Workspace, call, true))
}

// An argument is one member of a call's arguments, ready to read.
type argument struct {
	Name, Value string
	IsText      bool
}

func readableArguments(raw []byte) []argument {
	members, err := mcp.ParseObject(raw)
	if err != nil {
		return []argument{{Value: indented(raw)}}
	}
	list := make([]argument, len(members))
	for i, m := range members {
		text, isText := mcp.String(m.Value)
		if list[i] = (argument{shown(string(m.Name)), shown(text), true}); !isText || text == "" {
			list[i].Value, list[i].IsText = indented(m.Value), false
		}
	}
	return list
}

// live streams the number of calls that wait, whenever a record changes.
func (q *request) live() error {
	wake, unsubscribe := q.Approvals.Changes.Bus.Wakeups(approval.Topic(q.scope.Workspace))
	defer unsubscribe()
	for started := false; ; started = true {
		// The stream must not outlast the session or the role.
		actor, err := q.signedIn()
		if actor == nil || err != nil {
			return nil
		}
		q.scope.Actor = *actor
		count, newest, err := q.Approvals.Waiting(q.ctx, q.scope)
		if err != nil {
			return either(started, nil, err)
		}
		status := map[string]any{"count": count}
		if newest != nil {
			status["id"], status["text"], status["path"] = newest.ID, newest.Agent+" wants to call "+newest.Tool, q.at("approvals", newest.ID)
		}
		data, err := json.Marshal(status)
		if err != nil {
			return err
		}
		q.w.Header().Set("Content-Type", "text/event-stream")
		q.w.Header().Set("X-Accel-Buffering", "no")
		if _, err := fmt.Fprintf(q.w, "data: %s\n\n", data); err != nil || http.NewResponseController(q.w).Flush() != nil {
			return nil //nolint:nilerr // The browser has gone.
		}
		select {
		case <-q.ctx.Done():
			return nil
		case <-q.Approvals.Stopping:
			return nil
		case <-time.After(20 * time.Second):
		case <-wake:
			time.Sleep(50 * time.Millisecond) // One update serves a burst.
		}
	}
}
