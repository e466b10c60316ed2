package store

import (
	"context"
	"database/sql"
	"iter"
	"math"
	"strings"
)

// EachRow calls f with each row of a table, as it arrives. The row's memory is
// used again for the next.
func (q Queries) EachRow(ctx context.Context, t Table, f func(row []any) error) error {
	query := "SELECT " + quoted(t.ColumnNames()...) + " FROM " + quoted(t.Name)
	if t.key != nil {
		query += " ORDER BY " + quoted(t.key...)
	}
	rows, err := q.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close() //nolint:errcheck // Err reports it.
	row, places := make([]any, len(t.Columns)), make([]any, len(t.Columns))
	for i := range row {
		places[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		for i, c := range t.Columns {
			row[i] = asDeclared(row[i], c.Type)
		}
		if err := f(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// asDeclared makes up for SQLite, which keeps a value as it was given, whatever its column.
func asDeclared(value any, columnType string) any {
	switch v := value.(type) {
	case int64:
		if columnType == Boolean {
			return v != 0
		}
	case string:
		if columnType == Bytes {
			return []byte(v)
		}
	case []byte:
		if columnType == String {
			return string(v)
		}
	}
	return value
}

// InsertRows adds rows such as [Queries.EachRow] gives, several to a statement.
func (t *Tx) InsertRows(ctx context.Context, table Table, rows iter.Seq2[[]any, error]) error {
	const batchRows, batchBytes = 64, 1 << 20
	width := len(table.Columns)
	statement := func(rows int) string {
		row := "(?" + strings.Repeat(",?", width-1) + ")"
		return t.db.Rebind("INSERT INTO " + quoted(table.Name) + " (" + quoted(table.ColumnNames()...) + ") VALUES " + row + strings.Repeat(","+row, rows-1))
	}
	var (
		full *sql.Stmt // closed with the transaction
		args []any
		size int
	)
	flush := func() (err error) {
		switch n := len(args) / width; {
		case n == batchRows:
			if full == nil {
				if full, err = t.tx.PrepareContext(ctx, statement(n)); err != nil { //nolint:sqlclosecheck // See above.
					return err
				}
			}
			_, err = full.ExecContext(ctx, args...)
		case n > 0:
			_, err = t.tx.ExecContext(ctx, statement(n), args...)
		}
		clear(args)
		args, size = args[:0], 0
		return err
	}
	postgres := t.db.DriverName() == postgresDriver
	for row, err := range rows {
		if err != nil {
			return err
		}
		for _, value := range row {
			switch v := value.(type) {
			case []byte:
				size += len(v)
			case string:
				if size += len(v); postgres && strings.Contains(v, "\x00") { // Only SQLite takes it.
					value = Text(v, math.MaxInt)
				}
			}
			args = append(args, value)
		}
		if len(args) == batchRows*width || size >= batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
