// Package storetest gives tests an empty database of each kind.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// PostgresURL creates a database that lasts for the test, on the server that
// TOOLWICKET_TEST_POSTGRES names.
func PostgresURL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("TOOLWICKET_TEST_POSTGRES")
	if server == "" {
		testenv.Missing(t, "PostgreSQL", "set TOOLWICKET_TEST_POSTGRES to a postgres:// address")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	exec := func(sql string) {
		conn, err := pgx.Connect(context.Background(), server)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(context.Background()) //nolint:errcheck // The statement's error is the one that counts.
		if _, err := conn.Exec(context.Background(), sql); err != nil {
			t.Fatal(err)
		}
	}
	name := "test_" + strings.ToLower(rand.Text())
	exec("CREATE DATABASE " + name)
	t.Cleanup(func() { exec("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

// Each runs a test once on SQLite and once on PostgreSQL.
func Each(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Helper()
	run := func(name string, open func(*testing.T) (*store.Store, error)) {
		t.Run(name, func(t *testing.T) {
			s, err := open(t)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = s.Close() })
			test(t, s)
		})
	}
	run("sqlite", func(t *testing.T) (*store.Store, error) {
		return store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "toolwicket.db"))
	})
	run("postgres", func(t *testing.T) (*store.Store, error) { return store.OpenPostgres(t.Context(), PostgresURL(t)) })
}

// EachAsFlags runs a test twice in parallel, with the flags that make serve use each database.
func EachAsFlags(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, "--database", PostgresURL(t)) })
}

// AwaitLockWait returns once some session of conn's database waits for a lock.
// conn must be in no transaction, which would keep showing it the same sessions.
func AwaitLockWait(t testing.TB, conn *pgx.Conn) {
	t.Helper()
	testenv.Eventually(t, "a wait for a lock", func() (waits bool) {
		const query = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')"
		return conn.QueryRow(t.Context(), query).Scan(&waits) == nil && waits
	})
}
