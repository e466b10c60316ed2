package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// spanBits makes a span about two minutes. Stored spans depend on it.
const spanBits = 27

// A spanKey is a kind of finished entry in one span. Transactions that may run
// together have different writers, so none waits for another's row.
type spanKey struct {
	workspace    string
	span, writer int64
	values       [5]string
}

// An extent is the times of the first and the last of some entries.
type extent struct {
	First int64 `db:"first_at"`
	Last  int64 `db:"last_at"`
}

type spans map[spanKey]extent

// spanColumns are the columns that filters name, the most selective first.
var spanColumns = [5]string{"target", "connector", "outcome", "actor", "action"}

// spanValue is short enough for PostgreSQL's indexes. Of a URI it keeps only
// the origin, or each read of another resource would need a row.
func spanValue(s string) string {
	if scheme, rest, isURI := strings.Cut(s, "://"); isURI {
		host, _, _ := strings.Cut(rest, "/")
		s = s[:len(scheme)+len("://")+len(host)]
	}
	return Text(s, 128)
}

// add notes entries like e within one span. Unfinished ones have an index of their own.
func (s spans) add(e *AuditEntry, writer int64, x extent) {
	if e.Outcome == "" {
		return
	}
	key := spanKey{e.Workspace, x.First >> spanBits, writer, [5]string{e.Target, e.Connector, e.Outcome, e.Actor, e.Action}}
	for i, v := range key.values {
		key.values[i] = spanValue(v)
	}
	if known, ok := s[key]; ok {
		x = extent{min(x.First, known.First), max(x.Last, known.Last)}
	}
	s[key] = x
}

func (t *Tx) saveSpans(ctx context.Context, s spans) error {
	const row = "(?,?,?,?,?,?,?,?,?,?)"
	key := "workspace_id, span, writer, " + strings.Join(spanColumns[:], ", ")
	for batch := range slices.Chunk(slices.Collect(maps.Keys(s)), auditBatch) {
		var args []any
		for _, k := range batch {
			args = append(args, k.workspace, k.span, k.writer, k.values[0], k.values[1], k.values[2], k.values[3], k.values[4], s[k].First, s[k].Last)
		}
		if err := t.exec(ctx, "INSERT INTO audit_spans AS s ("+key+", first_at, last_at) VALUES "+row+strings.Repeat(","+row, len(batch)-1)+
			" ON CONFLICT ("+key+`) DO UPDATE SET
			first_at = CASE WHEN s.first_at < excluded.first_at THEN s.first_at ELSE excluded.first_at END,
			last_at = CASE WHEN s.last_at > excluded.last_at THEN s.last_at ELSE excluded.last_at END`, args...); err != nil {
			return err
		}
	}
	return nil
}

// auditExtents returns where a's entries may lie, in the first few spans within x
// that have any, in a's order. One statement reads both indexes, so that a call
// which ends meanwhile is in one of them.
func (q Queries) auditExtents(ctx context.Context, a *AuditQuery, x extent) ([]extent, error) {
	finished, args := "workspace_id = ? AND span BETWEEN ? AND ?", []any{a.Workspace, x.First >> spanBits, x.Last >> spanBits}
	var seek string
	for i, v := range [5]string{a.Target, a.Connector, a.Outcome, a.Actor, a.Action} {
		if v != "" {
			finished, args = finished+" AND "+spanColumns[i]+" = ?", append(args, spanValue(v))
			seek = cmp.Or(seek, spanColumns[i])
		}
	}
	unfinished, more := a.where(x)
	return list[extent](ctx, q, fmt.Sprintf(`SELECT MIN(first_at) AS first_at, MAX(last_at) AS last_at FROM (
		SELECT * FROM (SELECT span, MIN(first_at) AS first_at, MAX(last_at) AS last_at FROM audit_spans %[5]s WHERE %[1]s %[2]s) AS finished
		UNION ALL SELECT at >> %[3]d, at, at FROM audit %[6]s WHERE outcome = '' AND %[4]s) AS either %[2]s`,
		finished, "GROUP BY span ORDER BY span"+a.direction()+" LIMIT 16", spanBits, unfinished,
		q.indexedBy("audit_spans_by_"+seek), q.indexedBy("audit_unfinished")), append(args, more...)...)
}

// indexedBy names an index to SQLite, which has no statistics to choose by.
func (q Queries) indexedBy(index string) string {
	if q.db.DriverName() == postgresDriver {
		return ""
	}
	return "INDEXED BY " + index
}
