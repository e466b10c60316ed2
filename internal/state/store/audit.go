package store

import (
	"cmp"
	"context"
	"math"
	"strings"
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

const auditBatch = 64

// insertAudit lets a call's end overwrite its start, and never the reverse, so
// entries may be inserted again and in any order.
func insertAudit(rows int) string {
	const row = "(?,?,?,?,?,?,?,?,?,?,?,?,?)"
	return `INSERT INTO audit (workspace_id, at, run, action, actor, token, connector, target, decision, reason, outcome, duration, detail)
		VALUES ` + row + strings.Repeat(","+row, rows-1) + `
		ON CONFLICT (workspace_id, at, run) DO UPDATE SET outcome = excluded.outcome, duration = excluded.duration
		WHERE excluded.outcome <> ''`
}

func (e *AuditEntry) appendArgs(args []any) []any {
	return append(args, e.Workspace, e.At, e.Run, e.Action, e.Actor, e.Token, e.Connector, e.Target, e.Decision, e.Reason, e.Outcome, e.Duration, e.Detail)
}

// SaveAuditEntry adds one entry, with the rest of the transaction.
func (t *Tx) SaveAuditEntry(ctx context.Context, e *AuditEntry) error {
	return t.exec(ctx, insertAudit(1), e.appendArgs(nil)...)
}

// SaveAudit adds entries, whose keys must differ, and adds to the sums of usage.
func (s *Store) SaveAudit(ctx context.Context, entries []AuditEntry, sums ...*Usage) error {
	return s.Write(ctx, func(t *Tx) error {
		for _, sum := range sums {
			if err := t.AddUsage(ctx, sum); err != nil {
				return err
			}
		}
		full := t.tx.StmtContext(ctx, s.auditInsert)
		defer full.Close()
		var args []any
		for len(entries) > 0 {
			n := min(len(entries), auditBatch)
			args = args[:0]
			for i := range n {
				args = entries[i].appendArgs(args)
			}
			entries = entries[n:]
			if n < auditBatch {
				return t.exec(ctx, insertAudit(n), args...)
			}
			if _, err := full.ExecContext(ctx, args...); err != nil {
				return err
			}
		}
		return nil
	})
}

// An AuditQuery selects entries. Empty fields select all.
type AuditQuery struct {
	Workspace                                 string
	Action, Actor, Connector, Target, Outcome string
	Since, Until                              int64
	// Run is the reader's own, whose unfinished calls are still running.
	Run int64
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
	where(a.Outcome != "", "CASE WHEN outcome <> '' THEN outcome WHEN run = ? THEN 'running' ELSE 'outcome_unknown' END = ?", a.Run, a.Outcome)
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
