package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
)

// The types of column, whose values are int64, string, []byte and bool, or nil.
const (
	Integer = "INTEGER"
	String  = "TEXT"
	Bytes   = "BLOB"
	Boolean = "BOOLEAN"
)

// A Column is one of a [Table].
type Column struct {
	Name string `db:"name"`
	Type string `db:"type"`
}

// A Table is one that the migrations make.
type Table struct {
	Name    string
	Columns []Column

	key, parents []string
}

// ColumnNames lists the table's columns, in order.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

func quoted(names ...string) string { return `"` + strings.Join(names, `", "`) + `"` }

// Schema returns every table of a format, each after those that it refers to.
// It learns them by running the migrations in memory, so it misses none, and
// says the same whichever database is in use.
func Schema(ctx context.Context, format int) (_ []Table, err error) {
	db, err := sqlx.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1) // Each connection would have a database of its own.
	if _, err := db.ExecContext(ctx, strings.Join(scripts(false)[:format], ";\n")); err != nil {
		return nil, err
	}
	q := Queries{db}
	names, err := list[string](ctx, q, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name")
	if err != nil {
		return nil, err
	}
	tables := make([]Table, len(names))
	for i, name := range names {
		if tables[i], err = describe(ctx, q, name); err != nil {
			return nil, err
		}
	}
	return parentsFirst(tables)
}

func describe(ctx context.Context, q Queries, name string) (t Table, err error) {
	t.Name = name
	if t.Columns, err = list[Column](ctx, q, "SELECT name, type FROM pragma_table_info(?) ORDER BY cid", name); err != nil {
		return t, err
	}
	for _, c := range t.Columns {
		if !slices.Contains([]string{Integer, String, Bytes, Boolean}, c.Type) {
			return t, fmt.Errorf("%s.%s has the type %q, which a backup cannot hold", name, c.Name, c.Type)
		}
	}
	if t.key, err = list[string](ctx, q, "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", name); err != nil {
		return t, err
	}
	t.parents, err = list[string](ctx, q, `SELECT "table" FROM pragma_foreign_key_list(?)`, name)
	return t, err
}

func parentsFirst(tables []Table) (ordered []Table, err error) {
	waiting := func(name string) bool {
		return slices.ContainsFunc(tables, func(t Table) bool { return t.Name == name })
	}
	for len(tables) > 0 {
		i := slices.IndexFunc(tables, func(t Table) bool { return !slices.ContainsFunc(t.parents, waiting) })
		if i < 0 {
			return nil, fmt.Errorf("the references of %s go in a circle, so no order restores its rows", tables[0].Name)
		}
		ordered = append(ordered, tables[i])
		tables = slices.Delete(tables, i, i+1)
	}
	return ordered, nil
}
