package approval

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/change"
)

// Waiting counts a workspace's pending calls, and returns the newest of them, if any.
func (d *Desk) Waiting(ctx context.Context, scope change.Scope) (count int, newest *Approval, err error) {
	if _, err := d.Changes.Read(scope, change.Admin); err != nil {
		return 0, nil, err
	}
	count, r, err := d.Changes.Store.NewestApproval(ctx, scope.Workspace, Pending)
	if r != nil {
		newest = d.view(r)
	}
	return count, newest, err
}
