package store

import "context"

// A JobCount sums up the jobs of one kind.
type JobCount struct {
	Kind    string `db:"kind"`
	Total   int    `db:"total"`
	Running int    `db:"running"`
	// Due are those that no node has taken yet, and DueSince is the time of the first.
	Due      int  `db:"due"`
	DueSince Time `db:"due_since"`
}

// JobCounts returns one for each kind that has a job.
func (q Queries) JobCounts(ctx context.Context, now Time) ([]JobCount, error) {
	const due = "FILTER (WHERE leased_until < ? AND run_at <= ?)"
	return list[JobCount](ctx, q, `SELECT kind, COUNT(*) AS total, COUNT(*) FILTER (WHERE leased_until >= ?) AS running,
		COUNT(*) `+due+` AS due, COALESCE(MIN(run_at) `+due+`, 0) AS due_since FROM jobs GROUP BY kind ORDER BY kind`, now, now, now, now, now)
}

// An ApprovalCount sums up a workspace's records in one state.
type ApprovalCount struct {
	Workspace string `db:"id"`
	Count     int    `db:"count"`
	Oldest    Time   `db:"oldest"`
}

// ApprovalCounts returns one for each workspace. It reads no record in another state.
func (q Queries) ApprovalCounts(ctx context.Context, state string) ([]ApprovalCount, error) {
	const from = " FROM approvals WHERE workspace_id = w.id AND state = ?"
	return list[ApprovalCount](ctx, q, "SELECT id, (SELECT COUNT(*)"+from+") AS count, (SELECT COALESCE(MIN(created_at), 0)"+from+") AS oldest FROM workspaces w", state, state)
}
