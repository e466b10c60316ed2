package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

var forPostgres = strings.NewReplacer(" INTEGER", " BIGINT", " BLOB", " BYTEA", " WITHOUT ROWID", "")

func (s *Store) migrate(ctx context.Context) error {
	migrations, err := s.migrations()
	if err != nil {
		return err
	}
	dialect := goose.DialectSQLite3
	options := []goose.ProviderOption{goose.WithGoMigrations(migrations...), goose.WithTableName("migrations")}
	if s.Shared() {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		dialect, options = goose.DialectPostgres, append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(dialect, s.writer.DB, nil, options...)
	if err != nil {
		return err
	}
	// Unlike Up, which first looks without the lock, this makes the table of
	// versions safely when several nodes start on an empty database.
	version, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if known := int64(len(migrations)); version > known {
		return fault.New(fault.Conflict, "The store has format %d, and this Toolwicket knows formats up to %d.", version, known).
			Then("Run the newer Toolwicket that wrote it.")
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) migrations() ([]*goose.Migration, error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	migrations := make([]*goose.Migration, len(names))
	for i, name := range names {
		text, err := migrationFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		script := string(text)
		if s.Shared() {
			script = forPostgres.Replace(script)
		}
		migrations[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, script)
			return err
		}}, nil)
	}
	return migrations, nil
}
