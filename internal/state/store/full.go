package store

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

const postgresDiskFull = "53100"

var errFull = fault.New(fault.Unavailable, "Nothing was saved, because the database's disk is full.").Then("An operator must make room there.")

// explainFull replaces the error of a full disk with one that people may see.
func explainFull(err error) error {
	lite, isLite := errors.AsType[*sqlite.Error](err)
	postgres, isPostgres := errors.AsType[*pgconn.PgError](err)
	if isLite && lite.Code() == sqlite3.SQLITE_FULL || isPostgres && postgres.Code == postgresDiskFull {
		return errFull
	}
	return err
}
