package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/notice"
)

// ErrStale means that the configuration has changed since a call was decided.
// The caller must decide it again.
var ErrStale = errors.New("the call was decided under an older configuration")

const (
	// deliveryTime is how long a response that is being written counts as
	// about to be delivered. After that, whoever was writing it has died.
	deliveryTime = 3 * time.Second
	// maxNoticeArguments keeps a notice within what receivers take.
	maxNoticeArguments = 64 << 10
)

// A Call is one that asks, or may be the same as one that did.
type Call struct {
	Caller    *snapshot.Caller
	Connector *snapshot.Connector
	Tool      *catalog.Tool
	Arguments []byte
	Decision  policy.Decision
}

func (d *Desk) callKey(c *Call) (string, error) {
	canonical, err := tooldef.CanonicalArguments(c.Arguments)
	if err != nil {
		return "", fault.New(fault.Invalid, "The arguments cannot be shown to an approver: %v.", err).Then("Send plain, valid JSON.")
	}
	return d.digest("call", c.Caller.Agent.UID, c.Connector.UID, c.Tool.Own, string(canonical)), nil
}

// Find returns the id of the record that a call joins, or "".
func (d *Desk) Find(ctx context.Context, c *Call) (string, error) {
	key, err := d.callKey(c)
	if err != nil {
		return "", nil //nolint:nilerr // No record can have been made for it.
	}
	return d.find(ctx, c.Caller.TokenID, key)
}

func (d *Desk) find(ctx context.Context, token, key string) (string, error) {
	for {
		r, err := d.Changes.Store.OpenApproval(ctx, token, key)
		switch {
		case err != nil || r == nil:
			return "", err
		case final(r.State) && store.Now() >= r.ExpiresAt:
			_, err := d.step(ctx, r.ID, func(_ *store.Tx, r *store.Approval) (bool, error) { r.Open = false; return true, nil })
			return "", err
		case store.Now() >= r.DeliveringAt.Add(deliveryTime):
			return r.ID, nil
		}
		// The caller may already have the result, which makes this a new call.
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Ask returns the id of the record that a call joins, making one if there is none.
func (d *Desk) Ask(ctx context.Context, c *Call) (id string, made bool, err error) {
	key, err := d.callKey(c)
	if err != nil {
		return "", false, err
	}
	if id, err := d.find(ctx, c.Caller.TokenID, key); id != "" || err != nil {
		return id, false, err
	}
	// A caller who leaves must not leave it open whether the record was made.
	ctx = context.WithoutCancel(ctx)
	err = d.Changes.Store.Write(ctx, func(tx *store.Tx) error {
		// Taking turns with changes lets each snapshot know the records made before it.
		if version, err := tx.Advance(ctx, 0); err != nil {
			return err
		} else if version != c.Caller.Snapshot.Version {
			return ErrStale
		}
		if r, err := tx.OpenApproval(ctx, c.Caller.TokenID, key); err != nil {
			return err
		} else if r != nil {
			id = r.ID
			return nil
		}
		id, made = strings.ToLower(rand.Text()[:16]), true
		return d.create(ctx, tx, id, key, c)
	})
	return id, made, err
}

func (d *Desk) create(ctx context.Context, tx *store.Tx, id, key string, c *Call) error {
	caller, limits := c.Caller, c.Caller.Workspace.Settings
	if n, err := tx.CountApprovals(ctx, caller.Agent.UID, Pending); err != nil {
		return err
	} else if n >= limits.MaxPending {
		return settings.Exceeded(fault.TooLarge, "The call was not taken: this agent's calls that wait for a yes have reached", "max-pending", limits.MaxPending)
	}
	now := store.Now()
	r := &store.Approval{
		ID: id, Workspace: caller.Workspace.ID, AgentUID: caller.Agent.UID, Agent: caller.Agent.Name,
		Token: caller.TokenID, Person: caller.PersonName(), Unattended: caller.Unattended, ConnectorUID: c.Connector.UID, Connector: c.Connector.ID,
		Tool: caller.Workspace.Table.ListedName(c.Tool), Own: c.Tool.Own, CallKey: key, TargetKey: d.targetKey(caller, c.Connector, c.Tool),
		Reason: store.Text(c.Decision.Sentence(), 1000), State: Pending, Open: true, CreatedAt: now, ExpiresAt: now.Add(limits.ApprovalExpiry),
	}
	for _, t := range caller.Agent.Tokens {
		if t.ID == r.Token && t.ExpiresAt != 0 { // After that, no yes could run it.
			r.ExpiresAt = min(r.ExpiresAt, t.ExpiresAt)
		}
	}
	data := notice.Data{
		Workspace: r.Workspace, Link: Path(r.Workspace, id), Connector: r.Connector, Approval: id, Agent: r.Agent, Tool: r.Tool,
		Text: fmt.Sprintf("%s wants to call %s (%s), and waits for a yes.", r.Agent, r.Tool, c.Connector.Name),
	}
	switch {
	case !limits.NoticeArguments:
	case len(c.Arguments) > maxNoticeArguments:
		data.Text += " Its arguments are too large for a notice."
	default:
		data.Arguments = c.Arguments
	}
	if err := tx.SaveApproval(ctx, r); err != nil {
		return err
	}
	if err := d.savePart(ctx, tx, id, partArguments, c.Arguments); err != nil {
		return err
	}
	if err := d.savePart(ctx, tx, id, partDefinition, c.Tool.Reviewed.Raw); err != nil {
		return err
	}
	if err := d.Jobs.Schedule(ctx, tx, jobKind, id, nil, r.ExpiresAt); err != nil {
		return err
	}
	if err := d.Notices.Send(ctx, tx, notice.CallWaits, data); err != nil {
		return err
	}
	return d.announce(ctx, tx, r)
}

// Own returns a record that the caller's token made.
func (d *Desk) Own(ctx context.Context, caller *snapshot.Caller, id string) (*store.Approval, error) {
	r, err := d.Changes.Store.Approval(ctx, store.Text(id, 64))
	if err != nil {
		return nil, err
	}
	if r == nil || r.Token != caller.TokenID || r.AgentUID != caller.Agent.UID {
		return nil, notFound(id)
	}
	return r, nil
}
