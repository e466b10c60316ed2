package store_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
)

func TestNodesMigrateAnEmptyDatabaseAtOnce(t *testing.T) {
	t.Parallel()
	address := storetest.PostgresURL(t)
	var nodes errgroup.Group
	for range 4 {
		nodes.Go(func() error {
			s, err := store.OpenPostgres(t.Context(), address)
			if err != nil {
				return err
			}
			workspaces, err := s.Workspaces(t.Context())
			if len(workspaces) != 1 {
				t.Errorf("a node starts with the workspaces %v", workspaces)
			}
			return errors.Join(err, s.Close())
		})
	}
	if err := nodes.Wait(); err != nil {
		t.Error(err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	tests := []struct {
		driver  string
		address func(testing.TB) string
		open    func(context.Context, string) (*store.Store, error)
	}{
		{"sqlite", func(t testing.TB) string { return filepath.Join(t.TempDir(), "db") }, store.OpenSQLite},
		{"pgx", storetest.PostgresURL, store.OpenPostgres},
	}
	for _, tt := range tests {
		t.Run(tt.driver, func(t *testing.T) {
			address := tt.address(t)
			reopen := func() error {
				s, err := tt.open(t.Context(), address)
				if err != nil {
					return err
				}
				return s.Close()
			}
			if err := errors.Join(reopen(), reopen()); err != nil {
				t.Fatal(err)
			}
			newer, err := sql.Open(tt.driver, address)
			if err != nil {
				t.Fatal(err)
			}
			_, err = newer.ExecContext(t.Context(), "INSERT INTO migrations (version_id, is_applied) SELECT MAX(version_id) + 1, TRUE FROM migrations")
			if err := errors.Join(err, newer.Close()); err != nil {
				t.Fatal(err)
			}

			if err := reopen(); !fault.Is(err, fault.Conflict) {
				t.Errorf("got %v, want a conflict", err)
			}
		})
	}
}
