package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// history holds the script that leads to each format from the one before.
var history = func() (scripts []string) {
	// Embedded files cannot fail to be read.
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql")
	for _, name := range names {
		text, _ := migrationFiles.ReadFile(name)
		scripts = append(scripts, string(text))
	}
	return scripts
}()

// Format returns the newest format of the store, which is the one that is written.
func Format() int { return len(history) }

// CheckFormat refuses a store that a newer Toolwicket has written.
func CheckFormat(format int) error {
	if format > Format() {
		return fault.New(fault.Conflict, "The store has format %d, and this Toolwicket knows formats up to %d.", format, Format()).
			Then("Run the newer Toolwicket that wrote it.")
	}
	return nil
}

const versionTable = "migrations"

var forPostgres = strings.NewReplacer(" INTEGER", " BIGINT", " BLOB", " BYTEA", " WITHOUT ROWID", "")

func scripts(postgres bool) []string {
	scripts := slices.Clone(history)
	for i := 0; postgres && i < len(scripts); i++ {
		scripts[i] = forPostgres.Replace(scripts[i])
	}
	return scripts
}

func (s *Store) migrate(ctx context.Context) error {
	options := []goose.ProviderOption{goose.WithGoMigrations(s.migrations()...), goose.WithTableName(versionTable)}
	if s.Shared() {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(s.dialect(), s.writer.DB, nil, options...)
	if err != nil {
		return err
	}
	// Unlike Up, which first looks without the lock, this makes the table of
	// versions safely when several nodes start on an empty database.
	version, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if err := CheckFormat(int(version)); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) dialect() goose.Dialect {
	if s.Shared() {
		return goose.DialectPostgres
	}
	return goose.DialectSQLite3
}

func (s *Store) migrations() (migrations []*goose.Migration) {
	for i, script := range scripts(s.Shared()) {
		migrations = append(migrations, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, script)
			return err
		}}, nil))
	}
	return migrations
}
