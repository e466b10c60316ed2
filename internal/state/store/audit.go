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
func (q Queries) Audit(ctx context.Context, a AuditQuery) (page []AuditEntry, err error) {
	// SQLite seeks by one bound at each end and scans for any others, so they are merged.
	left := extent{a.Since, cmp.Or(a.Until, math.MaxInt64) - 1}
	switch {
	case a.After == nil:
	case a.NewestFirst:
		left.Last = min(left.Last, a.After.At)
	default:
		left.First = max(left.First, a.After.At)
	}
	read := func(x extent) error {
		where, args := a.where(x)
		found, err := list[AuditEntry](ctx, q, "SELECT * FROM audit WHERE "+where+" ORDER BY at"+a.direction()+", run"+a.direction()+" LIMIT ?", append(args, a.Limit-len(page))...)
		page = append(page, found...)
		return err
	}
	if cmp.Or(a.Action, a.Actor, a.Connector, a.Target, a.Outcome) == "" {
		err = read(left)
		return page, err
	}
	for {
		extents, err := q.auditExtents(ctx, &a, left)
		if err != nil || len(extents) == 0 {
			return page, err
		}
		for _, x := range extents {
			if err := read(extent{max(x.First, left.First), min(x.Last, left.Last)}); err != nil || len(page) == a.Limit {
				return page, err
			}
			if span := x.First >> spanBits; a.NewestFirst {
				left.Last = span<<spanBits - 1
			} else {
				left.First = (span + 1) << spanBits
			}
		}
	}
}

func (a *AuditQuery) direction() string {
	if a.NewestFirst {
		return " DESC"
	}
	return ""
}

// where returns the condition for a's entries within x.
func (a *AuditQuery) where(x extent) (where string, args []any) {
	where = "workspace_id = ? AND at >= COALESCE((SELECT before_at FROM removed_workspaces WHERE id = ? AND before_at > ?), ?) AND at <= ?"
	args = []any{a.Workspace, a.Workspace, x.First, x.First, x.Last}
	and := func(applies bool, condition string, values ...any) {
		if applies {
			where, args = where+" AND "+condition, append(args, values...)
		}
	}
	if a.After != nil {
		and(a.NewestFirst, "(at <> ? OR run < ?)", a.After.At, a.After.Run)
		and(!a.NewestFirst, "(at <> ? OR run > ?)", a.After.At, a.After.Run)
	}
	and(a.Action != "", "action = ?", a.Action)
	and(a.Actor != "", "actor = ?", a.Actor)
	and(a.Connector != "", "connector = ?", a.Connector)
	and(a.Target != "", "target = ?", a.Target)
	live := "-1"
	for _, run := range a.Live {
		live += "," + strconv.FormatInt(run, 10)
	}
	and(a.Outcome != "", "CASE WHEN outcome <> '' THEN outcome WHEN run IN ("+live+") THEN 'running' ELSE 'outcome_unknown' END = ?", a.Outcome)
	return where, args
}

// PruneAudit removes some of a workspace's entries from before a moment, few
// enough not to hold up other writers, and reports whether it found any.
func (t *Tx) PruneAudit(ctx context.Context, workspace string, before int64) (bool, error) {
	last, err := value[*int64](ctx, t.Queries, "SELECT MAX(at) FROM (SELECT at FROM audit WHERE workspace_id = ? AND at < ? ORDER BY at LIMIT 5000) AS oldest", workspace, before)
	if err != nil || last == nil {
		return false, err
	}
	// Spans go first, so that an entry which arrives in between is not left without one.
	if err := t.exec(ctx, "DELETE FROM audit_spans WHERE workspace_id = ? AND span <= ? AND last_at <= ?", workspace, *last>>spanBits, *last); err != nil {
		return false, err
	}
	return t.affect(ctx, "DELETE FROM audit WHERE workspace_id = ? AND at <= ?", workspace, *last)
}
