package store

import (
	"context"
	"errors"
	"net/url"

	"github.com/jmoiron/sqlx"
)

// An Inspection is what a store says of itself, whatever its format.
type Inspection struct {
	// Format is 0 for an empty database.
	Format int
	// Keyring is nil before the first start, and in a format that we do not know.
	Keyring []byte
}

// InspectSQLite reads a database's file, and neither creates nor migrates it.
func InspectSQLite(ctx context.Context, path string) (_ *Inspection, err error) {
	// With mode=ro, SQLite would leave its journals behind.
	db, err := sqlx.Open("sqlite", "file:"+url.PathEscape(path)+"?mode=rw&_pragma=busy_timeout(10000)&_pragma=query_only(1)")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return Queries{db}.Inspect(ctx)
}

// InspectPostgres is [InspectSQLite] for a postgres:// address.
func InspectPostgres(ctx context.Context, address string) (_ *Inspection, err error) {
	s, err := connectPostgres(address)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	found, err := Queries{s.readers}.Inspect(ctx)
	return found, explainSetUp(err)
}

// Inspect reads the store's format and keyring.
func (q Queries) Inspect(ctx context.Context) (*Inspection, error) {
	exists := "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ?)"
	if q.db.DriverName() == postgresDriver {
		exists = "SELECT to_regclass(?) IS NOT NULL"
	}
	found := new(Inspection)
	begun, err := value[bool](ctx, q, exists, versionTable)
	if begun {
		found.Format, err = value[int](ctx, q, "SELECT COALESCE(MAX(version_id), 0) FROM "+versionTable)
	}
	if found.Format > 0 && found.Format <= Format() {
		found.Keyring, err = q.Keyring(ctx)
	}
	return found, err
}

// Clock returns the time on PostgreSQL's machine.
func (s *Store) Clock(ctx context.Context) (Time, error) {
	return value[Time](ctx, s.Queries, "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)")
}
