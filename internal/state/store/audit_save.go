package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// auditBatch is how many entries one statement adds.
const auditBatch = 128

// The conflict clause lets a call's end overwrite its start, and never the
// reverse, so entries may be inserted again and in any order.
const (
	intoAudit     = "INSERT INTO audit (workspace_id, run, action, actor, token, connector, target, decision, reason, outcome, detail, at, duration) "
	auditConflict = " ON CONFLICT (workspace_id, at, run) DO UPDATE SET outcome = excluded.outcome, duration = excluded.duration WHERE excluded.outcome <> ''"
)

func insertAudit(rows int) string {
	const row = "(?,?,?,?,?,?,?,?,?,?,?,?,?)"
	return intoAudit + "VALUES " + row + strings.Repeat(","+row, rows-1) + auditConflict
}

// insertAlike takes what a batch has in common once. Passing values is most of
// what an entry costs, and the calls of a busy node differ in little but their times.
var insertAlike = intoAudit + "SELECT ?,?,?,?,?,?,?,?,?,?,?, column1, column2 FROM (VALUES (CAST(? AS BIGINT), CAST(? AS BIGINT))" +
	strings.Repeat(",(?,?)", auditBatch-1) + ") AS times WHERE true" + auditConflict

func (e *AuditEntry) appendUntimed(args []any) []any {
	return append(args, e.Workspace, e.Run, e.Action, e.Actor, e.Token, e.Connector, e.Target, e.Decision, e.Reason, e.Outcome, e.Detail)
}

func (e *AuditEntry) appendTimes(args []any) []any { return append(args, e.At, e.Duration) }

// SaveAuditEntry adds one entry, with the rest of the transaction.
func (t *Tx) SaveAuditEntry(ctx context.Context, e *AuditEntry) error {
	own := spans{}
	own.add(e, e.At, extent{e.At, e.At})
	if err := t.saveSpans(ctx, own); err != nil {
		return err
	}
	return t.exec(ctx, insertAudit(1), e.appendTimes(e.appendUntimed(nil))...)
}

// SaveAudit adds entries, whose keys must differ, and adds to the sums of usage.
func (s *Store) SaveAudit(ctx context.Context, entries []AuditEntry, sums ...*Usage) error {
	alike, rest, where := batchAlike(entries)
	return s.Write(ctx, func(t *Tx) error {
		if err := t.saveSpans(ctx, where); err != nil {
			return err
		}
		if err := t.addUsageOnce(ctx, entries, sums); err != nil {
			return err
		}
		if err := t.saveBatches(ctx, s.auditAlike, alike, true); err != nil {
			return err
		}
		return t.saveBatches(ctx, s.auditInsert, rest, false)
	})
}

func (t *Tx) saveBatches(ctx context.Context, prepared *sql.Stmt, entries []*AuditEntry, alike bool) error {
	full := t.tx.StmtContext(ctx, prepared)
	defer full.Close()
	var args []any
	for batch := range slices.Chunk(entries, auditBatch) {
		args = args[:0]
		for i, e := range batch {
			if i == 0 || !alike {
				args = e.appendUntimed(args)
			}
			args = e.appendTimes(args)
		}
		if len(batch) < auditBatch {
			return t.exec(ctx, insertAudit(len(batch)), args...)
		}
		if _, err := full.ExecContext(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// batchAlike returns full batches of entries that differ only in their times, one after another,
// the entries left over, and the spans of them all.
func batchAlike(entries []AuditEntry) (alike, rest []*AuditEntry, where spans) {
	type group struct {
		extent

		members []*AuditEntry
	}
	var (
		groups  = map[AuditEntry]*group{}
		last    *group
		lastKey AuditEntry
	)
	for i := range entries {
		key, at := entries[i], entries[i].At
		if key.At, key.Duration = at>>spanBits, 0; last == nil || key != lastKey {
			if last, lastKey = groups[key], key; last == nil {
				last = &group{extent: extent{at, at}}
				groups[key] = last
			}
		}
		last.extent = extent{min(last.First, at), max(last.Last, at)}
		if last.members = append(last.members, &entries[i]); len(last.members) == auditBatch {
			alike, last.members = append(alike, last.members...), last.members[:0]
		}
	}
	where = spans{}
	for key, g := range groups {
		where.add(&key, key.Run, g.extent)
		rest = append(rest, g.members...)
	}
	return alike, rest, where
}
