package store

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3/database"
	"github.com/pressly/goose/v3/lock"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/wholefile"
)

// A Filling is the content of a store that is being restored.
type Filling struct {
	Format int
	// Insert adds the rows of that format's tables, which are empty.
	Insert func(*Tx, []Table) error
	// Finish runs once they are migrated to the current format.
	Finish func(*Tx) error
}

// RestoreSQLite makes a store in a file that does not exist. The file appears
// whole or not at all. The caller keeps other processes away.
func RestoreSQLite(ctx context.Context, path string, f Filling) error {
	for _, name := range []string{path, path + "-wal", path + "-journal"} { // SQLite would apply a stray journal.
		if _, err := os.Lstat(name); err == nil {
			return fault.New(fault.Conflict, "The data folder is not empty: there is a store in %s.", name).
				Then("Restore into a new folder, with --data FOLDER.")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	draft := path + ".restoring" // Always the same, so that what a crash leaves does not pile up.
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(draft) //nolint:errcheck // It is gone once renamed.
	// A draft that fails is thrown away, so it needs no journal on disk.
	db, err := sqlx.Open("sqlite", "file:"+url.PathEscape(draft)+"?_pragma=foreign_keys(1)&_pragma=journal_mode(MEMORY)&_pragma=synchronous(FULL)")
	if err != nil {
		return err
	}
	s := &Store{readers: db, writer: db}
	if err := errors.Join(s.Write(ctx, func(t *Tx) error { return s.fill(ctx, t, f) }), s.Close()); err != nil {
		return err
	}
	return wholefile.Rename(draft, path)
}

// RestorePostgres makes a store in a database without tables, in one transaction.
func RestorePostgres(ctx context.Context, address string, f Filling) error {
	s, err := connectPostgres(address)
	if err != nil {
		return err
	}
	err = s.Write(ctx, func(t *Tx) error {
		// The rows may come slowly, and no other node is there to be held up.
		if err := t.exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		// A node that starts meanwhile waits to migrate, as does another restore.
		if err := t.exec(ctx, "SELECT pg_advisory_xact_lock(?)", lock.DefaultLockID); err != nil {
			return err
		}
		table, err := get[string](ctx, t.Queries, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY tablename LIMIT 1")
		if err != nil {
			return err
		}
		if table != nil {
			return fault.New(fault.Conflict, "The database is not empty: it has the table %q.", *table).
				Then("Create a new database, and restore into it before any node starts on it.")
		}
		return s.fill(ctx, t, f)
	})
	return errors.Join(explainSetUp(err), s.Close())
}

// fill migrates by itself, since goose would commit after each step.
func (s *Store) fill(ctx context.Context, t *Tx, f Filling) error {
	tables, err := Schema(ctx, f.Format)
	if err != nil {
		return err
	}
	versions, err := database.NewStore(s.dialect(), versionTable)
	if err != nil {
		return err
	}
	if err := versions.CreateVersionTable(ctx, t.tx); err != nil {
		return err
	}
	if err := versions.Insert(ctx, t.tx, database.InsertRequest{Version: 0}); err != nil {
		return err
	}
	for i, script := range scripts(s.Shared()) {
		if _, err := t.tx.ExecContext(ctx, script); err != nil {
			return err
		}
		if err := versions.Insert(ctx, t.tx, database.InsertRequest{Version: int64(i + 1)}); err != nil {
			return err
		}
		if i+1 != f.Format {
			continue
		}
		for _, table := range slices.Backward(tables) { // Migrations add rows too.
			if err := t.exec(ctx, "DELETE FROM "+quoted(table.Name)); err != nil {
				return err
			}
		}
		if err := f.Insert(t, tables); err != nil {
			return err
		}
	}
	return f.Finish(t)
}
