package store

import (
	"cmp"
	"context"
	"math"
	"strconv"
)

// An AuditEntry is one call or one action of a person.
type AuditEntry struct {
	Workspace string `db:"workspace_id"`
	At        int64  `db:"at"` // Unix microseconds
	Run       int64  `db:"run"`
	Action    string `db:"action"`
	Actor     string `db:"actor"`
	Token     string `db:"token"`
	Connector string `db:"connector"`
	Target    string `db:"target"`
	Decision  string `db:"decision"`
	Reason    string `db:"reason"`
	Outcome   string `db:"outcome"`
	Duration  int64  `db:"duration"` // microseconds
	Detail    string `db:"detail"`
}

// An AuditQuery selects entries. Empty fields select all.
type AuditQuery struct {
	Workspace                                 string
	Action, Actor, Connector, Target, Outcome string
	Since, Until                              int64
	// Live are the runs whose unfinished calls are still running.
	Live []int64
	// After is the last entry of the previous page.
	After       *AuditEntry
	NewestFirst bool
	Limit       int
}

// Audit returns one page of entries.
func (q Queries) Audit(ctx context.Context, a AuditQuery) ([]AuditEntry, error) {
	query, args := "SELECT * FROM audit WHERE workspace_id = ?", []any{a.Workspace}
	where := func(applies bool, condition string, values ...any) {
		if applies {
			query, args = query+" AND "+condition, append(args, values...)
		}
	}
	// SQLite seeks by one bound at each end and scans for any others, so they are merged.
	since, until, order := a.Since, cmp.Or(a.Until, math.MaxInt64), " ORDER BY at, run"
	if a.NewestFirst {
		order = " ORDER BY at DESC, run DESC"
	}
	switch {
	case a.After == nil:
	case a.NewestFirst:
		until = min(until-1, a.After.At) + 1
		where(true, "(at <> ? OR run < ?)", a.After.At, a.After.Run)
	default:
		since = max(since, a.After.At)
		where(true, "(at <> ? OR run > ?)", a.After.At, a.After.Run)
	}
	where(true, "at >= COALESCE((SELECT before_at FROM removed_workspaces WHERE id = ? AND before_at > ?), ?)", a.Workspace, since, since)
	where(true, "at < ?", until)
	where(a.Action != "", "action = ?", a.Action)
	where(a.Actor != "", "actor = ?", a.Actor)
	where(a.Connector != "", "connector = ?", a.Connector)
	where(a.Target != "", "target = ?", a.Target)
	live := "-1"
	for _, run := range a.Live {
		live += "," + strconv.FormatInt(run, 10)
	}
	where(a.Outcome != "", "CASE WHEN outcome <> '' THEN outcome WHEN run IN ("+live+") THEN 'running' ELSE 'outcome_unknown' END = ?", a.Outcome)
	return list[AuditEntry](ctx, q, query+order+" LIMIT ?", append(args, a.Limit)...)
}

// AuditHorizon returns the time of the entry that lies n before a moment, or zero.
func (q Queries) AuditHorizon(ctx context.Context, workspace string, before int64, n int) (int64, error) {
	at, err := get[int64](ctx, q, "SELECT at FROM audit WHERE workspace_id = ? AND at < ? ORDER BY at DESC LIMIT 1 OFFSET ?", workspace, before, n)
	if at == nil {
		return 0, err
	}
	return *at, nil
}

// PruneAudit removes some of a workspace's entries from before a moment, few
// enough not to hold up other writers, and reports whether it found any.
func (t *Tx) PruneAudit(ctx context.Context, workspace string, before int64) (bool, error) {
	return t.affect(ctx, `DELETE FROM audit WHERE workspace_id = ? AND at <= (
		SELECT MAX(at) FROM (SELECT at FROM audit WHERE workspace_id = ? AND at < ? ORDER BY at LIMIT 5000) AS oldest)`,
		workspace, workspace, before)
}
