// Package postgresql_test has its line of go test ./... say "[no tests to run]"
// when the tests that need PostgreSQL are skipped.
package postgresql_test

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestPostgreSQLCreatesDatabases(t *testing.T) {
	testenv.ShowSkip(t)
	storetest.PostgresURL(t)
}
