package store

import (
	"context"
	"math"
	"time"
)

// A RemovedWorkspace is an id that has been in use. Calls in flight may write
// audit entries under it after its removal, so those are told apart by time.
type RemovedWorkspace struct {
	ID string `db:"id"`
	// Before is the Unix microsecond before which entries belong to no workspace.
	Before int64 `db:"before_at"`
}

// RemovedWorkspaces returns them all, those whose id is in use again too.
func (q Queries) RemovedWorkspaces(ctx context.Context) ([]RemovedWorkspace, error) {
	return list[RemovedWorkspace](ctx, q, "SELECT * FROM removed_workspaces")
}

// AddWorkspace adds a workspace, whose audit log and sums of usage start now.
func (t *Tx) AddWorkspace(ctx context.Context, id string) error {
	if err := t.exec(ctx, "UPDATE removed_workspaces SET before_at = ? WHERE id = ?", time.Now().UnixMicro(), id); err != nil {
		return err
	}
	if err := t.PruneUsage(ctx, id, math.MaxInt64); err != nil {
		return err
	}
	return t.SaveWorkspace(ctx, Workspace{ID: id})
}

// DeleteWorkspace removes a workspace with all that is in it. Its audit entries
// can no longer be read, and are left for pruning.
func (t *Tx) DeleteWorkspace(ctx context.Context, id string) error {
	// Approvals and runs are written outside changes, and lock their own row before
	// the workspace's. A cascade would take the two in the other order, and deadlock.
	for _, table := range []string{"approvals", "runs", "hosts"} {
		if err := t.exec(ctx, "DELETE FROM "+table+" WHERE workspace_id = ?", id); err != nil {
			return err
		}
	}
	if err := t.exec(ctx, "DELETE FROM workspaces WHERE id = ?", id); err != nil {
		return err
	}
	return save(ctx, t, "removed_workspaces", "id", RemovedWorkspace{id, time.Now().UnixMicro()})
}
